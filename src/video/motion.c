#include <math.h>

#include "job/step.h"
#include "kernels/flow/difference.h"

typedef struct {
    hr_numbers_option region;
    double threshold;
    char *as;
} options;

static const hr_option option_table[] = {
    {.name = "region",
     .help = "[x1, y1, x2, y2] in upright pixels; without it, the whole frame",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, region),
     .least = -1e6,
     .most = 1e6,
     .fewest_items = 4,
     .most_items = 4},
    {.name = "threshold",
     .help = "gives the share of pixels that change by more grey levels than this instead",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, threshold),
     .most = 255,
     .nan_unless_given = true},
    {.name = "as",
     .help = "name of the signal",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, as),
     .initial = "motion"},
    {0},
};

static const hr_field_spec writes[] = {
    {.name = "motion",
     .type = HR_F64,
     .unit = "1",
     .meaning = "mean absolute change in grey level (0 to 255) from the previous frame"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    const options *given = prepared;
    const double *corners = given->region.at;
    if (given->region.count && !(corners[2] - corners[0] >= 1 && corners[3] - corners[1] >= 1))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "'region' is [x1, y1, x2, y2] in pixels, so x2 and y2 must be at least 1 "
                       "more than x1 and y1");
    hr_field_spec spec = writes[0];
    spec.name = given->as;
    if (!isnan(given->threshold))
        spec.meaning = "share of pixels that changed from the previous frame";
    hr_will_write(preparation, spec);
    return HR_OK;
}

static double reach(const void *given)
{
    (void)given;
    return 1;
}

static uint32_t edge_within(double edge, uint32_t length)
{
    return (uint32_t)fmin(fmax(floor(edge + 0.5), 0), length);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    if (call->pictures.count == 0)
        return HR_OK;
    hr_picture frame = call->pictures.each[0];
    hr_difference_args args = {.width = frame.width, .height = frame.height};
    if (given->region.count) {
        args.left = edge_within(given->region.at[0], frame.width);
        args.top = edge_within(given->region.at[1], frame.height);
        args.width = edge_within(given->region.at[2], frame.width) - args.left;
        args.height = edge_within(given->region.at[3], frame.height) - args.top;
        if (args.width == 0 || args.height == 0)
            return HR_FAIL(
                error, HR_BAD_INPUT,
                "the region of '%s' lies outside the frame, which is %u wide and %u high",
                given->as, frame.width, frame.height);
    }
    args.counts_pixels = !isnan(given->threshold);
    if (args.counts_pixels)
        args.threshold = (int32_t)(given->threshold * HR_GREY_STEPS);
    return hr_frame_difference(&call->exec, &call->pictures, args, hr_call_field(call, given->as),
                               error);
}

const hr_step hr_step_motion = {
    .name = "motion",
    .summary = "how much each frame differs from the previous one",
    .help = "Takes the mean absolute difference in grey level, over the frame or the part of a "
            "region that lies in it. The first frame is NaN. List the step again, with another "
            "`as`, for each region.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"frames", NULL},
    .sees_pictures = true,
    .repeatable = true,
    .options = option_table,
    .options_size = sizeof(options),
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .run = run,
};
