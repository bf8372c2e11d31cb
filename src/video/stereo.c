#include "kernels/stereo/stereo.h"
#include "job/step.h"

typedef struct {
    int max_disparity;
    bool fill;
} options;

static const hr_option option_table[] = {
    {.name = "max_disparity",
     .help = "disparities are sought from 0 to below this many pixels",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, max_disparity),
     .initial = "128",
     .least = 1,
     .most = HR_MOST_DISPARITIES},
    {.name = "fill",
     .help = "give pixels that are not valid the disparity of their background, in place of NaN",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, fill),
     .initial = "false"},
    {0},
};

enum { DISPARITY, VALID, DEPTH };

static const hr_field_spec writes[] = {
    [DISPARITY] = {.name = "disparity",
                   .type = HR_F32,
                   .unit = "px",
                   .meaning = "how far to the left each left pixel is in the right picture",
                   .pixels = HR_ONE_CHANNEL,
                   .follows_picture = true},
    [VALID] = {.name = "valid",
               .type = HR_U8,
               .unit = "1",
               .meaning = "1 where the disparity was measured and passed the checks",
               .pixels = HR_ONE_CHANNEL,
               .follows_picture = true},
    [DEPTH] = {.name = "depth",
               .type = HR_F32,
               .unit = "m",
               .meaning = "along the left camera's axis; only where calibrated",
               .pixels = HR_ONE_CHANNEL,
               .follows_picture = true},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)given;
    if (!preparation->has_pairs)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it needs a second camera; give the source 'right', or for a bag "
                       "'right_topic'");
    hr_will_write(preparation, writes[DISPARITY]);
    hr_will_write(preparation, writes[VALID]);
    if (preparation->may_be_calibrated)
        hr_will_write(preparation, writes[DEPTH]);
    return HR_OK;
}

static void fit(const void *given, uint32_t height, uint32_t width, hr_field_spec *spec)
{
    (void)given;
    spec->shape[0] = height;
    spec->shape[1] = width;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_stereo_args args = {.disparities = given->max_disparity,
                           .fills = given->fill,
                           .camera = call->camera,
                           .disparity = hr_call_field(call, writes[DISPARITY].name),
                           .valid = hr_call_field(call, writes[VALID].name),
                           .depth = hr_call_field(call, writes[DEPTH].name)};
    return hr_stereo(&call->exec, &call->pictures, &args, error);
}

const hr_step hr_step_stereo = {
    .name = "stereo",
    .summary = "disparity of stereo pairs, and depth in metres where they are calibrated",
    .help = "Semi-global matching of census codes, to a fraction of a pixel. A match is valid if "
            "the right picture agrees with it, and its neighbours do. The pairs must be rectified "
            "already, or the source must have a `calibration`, which `depth` needs too. The fields "
            "take 9 bytes a pixel, so name those that you need in `keep`.",
    .version = 2,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"frames", NULL},
    .sees_pictures = true,
    .sees_pairs = true,
    .options = option_table,
    .options_size = sizeof(options),
    .writes = writes,
    .prepare = prepare,
    .fit = fit,
    .run = run,
};
