#include "signal/signal_step.h"

typedef struct {
    hr_strings from, to;
    char *as;
    hr_operand operands[4];
} options;

static const hr_option option_table[] = {
    HR_POINT_OPTION(from, "one end"),
    HR_POINT_OPTION(to, "the other"),
    HR_AS_OPTION("distance"),
    {0},
};

static const hr_field_spec writes[] = {
    {"distance", HR_F64, .unit = "as the points", .meaning = "distance between two points"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    HR_TRY(hr_will_read_point(preparation, "from", &given->from, given->operands, error));
    HR_TRY(hr_will_read_point(preparation, "to", &given->to, given->operands + 2, error));
    hr_will_write_as(preparation, writes, given->as);
    return HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_call_formula(call, (hr_formula){HR_FORMULA_DISTANCE, .operands = 4}, given->operands,
                           given->as, error);
}

const hr_step hr_step_distance = {
    .name = "distance",
    .summary = "the distance between two points in each frame",
    .help = "A body part `eye` stands for the columns `eye_x` and `eye_y`. A missing point gives "
            "NaN.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .run = run,
};
