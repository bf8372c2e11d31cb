#include "signal/signal_step.h"

typedef struct {
    char *of, *as;
    int window;
} options;

static const hr_option option_table[] = {
    HR_OF_OPTION,
    {.name = "window",
     .help = "rows; an even window has one more before the row than after it",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, window),
     .initial = "5",
     .least = 1,
     .most = 1e6},
    HR_AS_OPTION("rms"),
    {0},
};

static const hr_field_spec writes[] = {
    {"rms", HR_F64, .unit = "as the signal", .meaning = "root mean square over a centred window"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    const options *given = prepared;
    hr_field_spec spec = writes[0];
    spec.unit = hr_unit_of(preparation, given->of, spec.unit);
    hr_will_write_as(preparation, &spec, given->as);
    return hr_will_read_signal(preparation, given->of, error);
}

static double reach(const void *given)
{
    int rows_before = ((const options *)given)->window / 2;
    return rows_before;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_signal_rms(&call->exec, hr_call_signal(call, given->of), hr_call_rows(call),
                         (uint32_t)given->window, hr_call_field(call, given->as), error);
}

const hr_step hr_step_rms = {
    .name = "rms",
    .summary = "a signal's rolling root mean square",
    .help = "The window is centred, and a recording's first and last values are repeated beyond "
            "its ends. NaN is skipped, so only a window without any value gives NaN.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .run = run,
};
