#include "signal/signal_step.h"

typedef struct {
    hr_strings at, from, to;
    char *as;
    hr_operand operands[6];
} options;

static const hr_option option_table[] = {
    HR_POINT_OPTION(at, "the corner"),
    HR_POINT_OPTION(from, "the end of one arm"),
    HR_POINT_OPTION(to, "the end of the other"),
    HR_AS_OPTION("angle"),
    {0},
};

static const hr_field_spec writes[] = {
    {"angle", HR_F64, .unit = "degrees", .meaning = "angle between two arms, from 0 to 180"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    HR_TRY(hr_will_read_point(preparation, "at", &given->at, given->operands, error));
    HR_TRY(hr_will_read_point(preparation, "from", &given->from, given->operands + 2, error));
    HR_TRY(hr_will_read_point(preparation, "to", &given->to, given->operands + 4, error));
    hr_will_write_as(preparation, writes, given->as);
    return HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    return hr_call_formula(call, (hr_formula){HR_FORMULA_ANGLE, .operands = 6}, given->operands,
                           given->as, error);
}

const hr_step hr_step_angle = {
    .name = "angle",
    .summary = "the angle at one point between two others, in each frame",
    .help = "From 0 to 180 degrees. A missing point, or an arm without length, gives NaN.",
    .version = 1,
    HR_SIGNAL_STEP,
    .writes = writes,
    .prepare = prepare,
    .run = run,
};
