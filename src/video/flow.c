#include "kernels/flow/flow.h"
#include "job/step.h"

typedef struct {
    int quality;
    char *as;
} options;

/* In the order of hr_flow_quality. */
static const char *const qualities[] = {"fast", "medium", "fine", NULL};

static const hr_option option_table[] = {
    {.name = "quality",
     .help = "searches down to a quarter, half or all of the frame's width",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, quality),
     .initial = "medium",
     .choices = qualities},
    {.name = "as",
     .help = "name of the signal that holds the mean magnitude",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, as),
     .initial = "flow_magnitude"},
    {0},
};

enum { FIELD, MAGNITUDE };

static const hr_field_spec writes[] = {
    [FIELD] = {.name = "flow",
               .type = HR_F32,
               .unit = "px",
               .meaning = "x and y from each pixel of the previous frame to this frame",
               .pixels = HR_CHANNELS_LAST,
               .follows_picture = true},
    [MAGNITUDE] = {.name = "flow_magnitude",
                   .type = HR_F64,
                   .unit = "px",
                   .meaning = "mean length of the flow from the previous frame"},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    hr_field_spec magnitude = writes[MAGNITUDE];
    magnitude.name = ((const options *)given)->as;
    if (hr_equal(magnitude.name, writes[FIELD].name))
        return HR_FAIL(error, HR_BAD_USAGE, "'flow' is the field; give the signal another name");
    hr_will_write(preparation, writes[FIELD]);
    hr_will_write(preparation, magnitude);
    return HR_OK;
}

static void fit(const void *given, uint32_t height, uint32_t width, hr_field_spec *spec)
{
    (void)given;
    spec->shape[0] = height;
    spec->shape[1] = width;
    spec->shape[2] = 2;
}

static double reach(const void *given)
{
    (void)given;
    return 1;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_flow(&call->exec, &call->pictures, (hr_flow_quality)given->quality, call->scratch,
                   hr_call_field(call, writes[FIELD].name), hr_call_field(call, given->as), error);
}

const hr_step hr_step_flow = {
    .name = "flow",
    .summary = "dense optical flow, and its mean magnitude",
    .help =
        "Finds where each pixel of the previous frame has moved to, coarse to fine. With `fps`, "
        "the previous frame is the previous one kept. The first frame is NaN. The field takes "
        "8 bytes a pixel, so name only the signal in `keep` if that is all you need.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"frames", NULL},
    .sees_pictures = true,
    .options = option_table,
    .options_size = sizeof(options),
    .writes = writes,
    .prepare = prepare,
    .fit = fit,
    .reach = reach,
    .run = run,
};
