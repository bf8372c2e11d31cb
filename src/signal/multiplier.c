#include "signal/signal_step.h"

_Static_assert((int)HR_MOST_NUMBERS <= (int)HR_MOST_KNOTS, "a curve holds all that a job can list");

typedef struct {
    char *of, *as;
    double center;
    hr_numbers_option at, values;
} options;

static const hr_option option_table[] = {
    HR_OF_OPTION,
    {.name = "center",
     .help = "is subtracted from the signal first",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, center),
     .initial = "0"},
    {.name = "at",
     .help = "centred values at which the line bends, in rising order",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, at),
     .initial = "-100, 0, 100",
     .fewest_items = 2,
     .most_items = HR_MOST_NUMBERS},
    {.name = "values",
     .help = "the multiplier at each of them",
     .kind = HR_OPTION_NUMBERS,
     .offset = offsetof(options, values),
     .initial = "0.5, 1, 2",
     .fewest_items = 2,
     .most_items = HR_MOST_NUMBERS},
    HR_AS_OPTION("multiplier"),
    {0},
};

static const hr_field_spec writes[] = {
    {"multiplier", HR_F64, .unit = "1", .meaning = "weight, piecewise linear in a centred signal"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    const options *given = prepared;
    if (given->at.count != given->values.count)
        return HR_FAIL(error, HR_BAD_USAGE, "'at' has %d numbers, but 'values' has %d",
                       given->at.count, given->values.count);
    for (int i = 1; i < given->at.count; i++)
        if (given->at.at[i] <= given->at.at[i - 1])
            return HR_FAIL(error, HR_BAD_USAGE, "'at' must rise, but %g follows %g",
                           given->at.at[i], given->at.at[i - 1]);
    hr_will_write_as(preparation, writes, given->as);
    return hr_will_read_signal(preparation, given->of, error);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_formula formula = {
        HR_FORMULA_CURVE, .operands = 1, .of = {hr_call_signal(call, given->of)},
        .curve = hr_curve_through(given->center, given->at.at, given->values.at, given->at.count)};
    return hr_signal_formula(&call->exec, &formula, hr_call_rows(call),
                             hr_call_field(call, given->as), error);
}

const hr_step hr_step_multiplier = {
    .name = "multiplier",
    .summary = "a weight that is piecewise linear in a signal, such as an angle",
    .help = "Subtracts `center` and follows straight lines through `at` and `values`, staying flat "
            "beyond the first and the last. `product` applies the weight.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .run = run,
};
