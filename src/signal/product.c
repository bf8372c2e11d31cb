#include "signal/signal_step.h"

typedef struct {
    hr_strings of;
    char *as;
    hr_operand operands[HR_MOST_OPERANDS];
} options;

static const hr_option option_table[] = {
    {.name = "of",
     .help = "the factors: signals or numbers",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, of),
     .fewest_items = 2,
     .most_items = HR_MOST_OPERANDS,
     .required = true},
    HR_AS_OPTION("product"),
    {0},
};

static const hr_field_spec writes[] = {
    {"product", HR_F64, .unit = "as its factors", .meaning = "product of signals"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    for (size_t i = 0; i < given->of.count; i++)
        HR_TRY(hr_will_read_operand(preparation, given->of.items[i], &given->operands[i], error));
    hr_will_write_as(preparation, writes, given->as);
    return HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_call_formula(call, (hr_formula){HR_FORMULA_PRODUCT, .operands = (int)given->of.count},
                           given->operands, given->as, error);
}

const hr_step hr_step_product = {
    .name = "product",
    .summary = "signals multiplied by each other, or by a number",
    .help = "A number among the factors converts a unit, such as pixels to millimetres.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .run = run,
};
