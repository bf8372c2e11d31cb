#include "kernels/points/radiometry.h"
#include "kernels/points/features.h"
#include "lidar/neighbourhood.h"

typedef struct {
    int k;
    double radius;
} options;

static const hr_option option_table[] = {HR_NEAREST_OPTIONS(options, "20", 1), {0}};

enum { MEAN, DEVIATION, MULTIPLE_RETURNS };

static const hr_field_spec writes[] = {
    [MEAN] = {.name = "intensity_mean",
              .type = HR_F32,
              .unit = "1",
              .meaning = "mean intensity of the neighbourhood"},
    [DEVIATION] = {.name = "intensity_std",
                   .type = HR_F32,
                   .unit = "1",
                   .meaning = "standard deviation of its intensity, divided by n"},
    [MULTIPLE_RETURNS] = {.name = "multiple_returns",
                          .type = HR_F32,
                          .unit = "1",
                          .meaning = "share of its points whose pulse had more than one return"},
    {0},
};

static double reach(const void *given)
{
    return hr_search_reach(((const options *)given)->radius);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_radiometry_args args = {.k = given->k,
                               .radius = given->radius,
                               .intensities = hr_call_field(call, "intensity"),
                               .returns = hr_call_field(call, "number_of_returns"),
                               .mean = hr_call_field(call, writes[MEAN].name),
                               .deviation = hr_call_field(call, writes[DEVIATION].name),
                               .multiple_returns =
                                   hr_call_field(call, writes[MULTIPLE_RETURNS].name)};
    hr_tree tree;
    HR_TRY(hr_call_index(call, &tree, error));
    HR_TRY(hr_radiometry(&call->exec, &tree, &args, error));
    return hr_blank_noise(call, error);
}

const hr_step hr_step_radiometry = {
    .name = "radiometry",
    .summary = "local mean and deviation of intensity, and the share of multiple returns",
    .help = "Describes the returns of each point's k nearest within the radius, itself included. "
            "Intensity is taken as stored, with no correction for range or angle. Values are NaN "
            "for noise.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"position", "intensity", "number_of_returns", NULL},
    .writes = writes,
    .prepare = hr_prepare_to_ignore_noise,
    .reach = reach,
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_FEATURES_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
