#include "kernels/points/curvature.h"
#include "kernels/points/features.h"
#include "lidar/neighbourhood.h"

typedef struct {
    int k;
    double radius;
    hr_point_option viewpoint;
} options;

static const hr_option option_table[] = {
    HR_NEAREST_OPTIONS(options, "20", HR_QUADRIC_TERMS),
    {.name = "viewpoint",
     .help = "a surface that bulges towards this point, in the input's own coordinates, has "
             "positive curvature; without it, one that bulges upwards",
     .kind = HR_OPTION_POINT,
     .offset = offsetof(options, viewpoint),
     .least = -HR_FARTHEST_POSITION,
     .most = HR_FARTHEST_POSITION},
    {0},
};

enum { MEAN, GAUSSIAN, PRINCIPAL };

static const hr_field_spec writes[] = {
    [MEAN] = {.name = "mean_curvature", .type = HR_F32, .unit = "1/m", .meaning = "(k1 + k2) / 2"},
    [GAUSSIAN] = {.name = "gaussian_curvature",
                  .type = HR_F32,
                  .unit = "1/m^2",
                  .meaning = "k1 k2; negative on a saddle"},
    [PRINCIPAL] = {.name = "principal_curvatures",
                   .type = HR_F32,
                   .shape = {2},
                   .unit = "1/m",
                   .meaning = "k1 >= k2; positive on a hilltop"},
    {0},
};

static double reach(const void *given)
{
    return hr_search_reach(((const options *)given)->radius);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_curvature_args args = {.k = given->k,
                              .radius = given->radius,
                              .has_viewpoint = given->viewpoint.given,
                              .mean = hr_call_field(call, writes[MEAN].name),
                              .gaussian = hr_call_field(call, writes[GAUSSIAN].name),
                              .principal = hr_call_field(call, writes[PRINCIPAL].name)};
    for (int axis = 0; axis < 3 && args.has_viewpoint; axis++)
        args.viewpoint[axis] = given->viewpoint.at[axis] * call->metres_per_unit[axis];
    hr_tree tree;
    HR_TRY(hr_call_index(call, &tree, error));
    HR_TRY(hr_curvature(&call->exec, &tree, &args, error));
    return hr_blank_noise(call, error);
}

const hr_step hr_step_curvature = {
    .name = "curvature",
    .summary = "mean, Gaussian and principal curvature",
    .help = "Fits a quadric to the heights of each point's k nearest above their own plane, and "
            "takes its curvature at the point. Values are NaN where the neighbours do not "
            "determine one, as when they are fewer than 6 or lie on a line, and for noise.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"position", NULL},
    .writes = writes,
    .prepare = hr_prepare_to_ignore_noise,
    .reach = reach,
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_FEATURES_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
