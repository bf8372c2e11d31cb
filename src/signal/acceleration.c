#include <math.h>
#include <stdlib.h>

#include "signal/signal_step.h"

typedef struct {
    char *of, *as, *flag;
    double threshold;
} options;

/* The step has two names, and its columns take the one that it is listed under. */
#define OPTIONS(step)                                                                              \
    {                                                                                              \
        HR_OF_OPTION,                                                                              \
            {.name = "threshold",                                                                  \
             .help = "a greater difference, up or down, sets `<as>_flag`",                         \
             .kind = HR_OPTION_NUMBER,                                                             \
             .offset = offsetof(options, threshold),                                               \
             .initial = "20",                                                                      \
             .most = INFINITY},                                                                    \
            HR_AS_OPTION(step),                                                                    \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

#define WRITES(step)                                                                               \
    {                                                                                              \
        {step, HR_F64, .unit = "as the signal", .meaning = "change since the row before"},         \
            {step "_flag", HR_U8, .unit = "1",                                                     \
             .meaning = "1 where the change's size exceeds the threshold"},                        \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static const hr_option option_table[] = OPTIONS("acceleration");
static const hr_field_spec writes[] = WRITES("acceleration");

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    hr_field_spec change = writes[0];
    change.unit = hr_unit_of(preparation, given->of, change.unit);
    given->flag = hr_format("%s_flag", given->as);
    hr_will_write_as(preparation, &change, given->as);
    hr_will_write_as(preparation, &writes[1], given->flag);
    return hr_will_read_signal(preparation, given->of, error);
}

static void release(void *prepared)
{
    free(((options *)prepared)->flag);
}

static double reach(const void *given)
{
    (void)given;
    return 1;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_signal_difference(&call->exec, hr_call_signal(call, given->of), hr_call_rows(call),
                                given->threshold, hr_call_field(call, given->as),
                                hr_call_field(call, given->flag), error);
}

const hr_step hr_step_acceleration = {
    .name = "acceleration",
    .summary = "a signal's change from the row before, and a flag where that is large",
    .help = "The change is for a row, not a second. It is NaN in a recording's first row and next "
            "to a missing value, and the flag is 0 there.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .release = release,
    .reach = reach,
    .run = run,
};

static const hr_option difference_options[] = OPTIONS("difference");
static const hr_field_spec difference_writes[] = WRITES("difference");

const hr_step hr_step_difference = {
    .name = "difference",
    .summary = "`acceleration` under another name",
    .help = "It differs only in what its columns are called.",
    .version = 1,
    HR_SIGNAL_STEP_WITH(difference_options),
    .writes = difference_writes,
    .prepare = prepare,
    .release = release,
    .reach = reach,
    .run = run,
};
