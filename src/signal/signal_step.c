#include "signal/signal_step.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hr_status hr_will_read_signal(hr_preparation *preparation, const char *name, hr_error *error)
{
    const hr_field_spec *spec = hr_field_before(preparation, name);
    if (spec && (spec->table || spec->type == HR_TEXT || spec->type == HR_F16 ||
                 spec->follows_picture || hr_spec_width(spec) != 1))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "'%.100s' is not a signal, which has one number for each frame", name);
    hr_will_read(preparation, name);
    return HR_OK;
}

static hr_status will_read_column(hr_preparation *preparation, const char *name, const char *suffix,
                                  hr_operand *operand, hr_error *error)
{
    if (snprintf(operand->name, sizeof operand->name, "%s%s", name, suffix) >= HR_MAX_NAME)
        return HR_FAIL(error, HR_BAD_USAGE, "the name '%.100s' is too long for a column", name);
    return hr_will_read_signal(preparation, operand->name, error);
}

hr_status hr_will_read_operand(hr_preparation *preparation, const char *word, hr_operand *operand,
                               hr_error *error)
{
    char *end = NULL;
    operand->constant = strtod(word, &end);
    if (!*end && isfinite(operand->constant))
        return HR_OK;
    return will_read_column(preparation, word, "", operand, error);
}

hr_status hr_will_read_point(hr_preparation *preparation, const char *key, const hr_strings *words,
                             hr_operand xy[2], hr_error *error)
{
    hr_status status = HR_OK;
    for (int axis = 0; axis < 2 && status == HR_OK; axis++)
        status = words->count == 2
                     ? hr_will_read_operand(preparation, words->items[axis], &xy[axis], error)
                     : will_read_column(preparation, words->items[0], axis ? "_y" : "_x", &xy[axis],
                                        error);
    if (status != HR_OK)
        hr_error_prefix(error, "'%s'", key);
    return status;
}

void hr_will_write_as(hr_preparation *preparation, const hr_field_spec *like, const char *name)
{
    hr_field_spec spec = *like;
    spec.name = name;
    hr_will_write(preparation, spec);
}

const char *hr_unit_of(const hr_preparation *preparation, const char *name, const char *otherwise)
{
    const hr_field_spec *spec = hr_field_before(preparation, name);
    return spec ? spec->unit : otherwise;
}

hr_signal hr_call_signal(const hr_step_call *call, const char *name)
{
    return (hr_signal){hr_call_field(call, name), .type = hr_table_find(call->table, name)->type};
}

hr_signal_rows hr_call_rows(const hr_step_call *call)
{
    return (hr_signal_rows){call->first_wanted_row, call->first_wanted_row + call->wanted_rows,
                            call->recordings.starts, call->recordings.count};
}

hr_status hr_call_formula(const hr_step_call *call, hr_formula formula, const hr_operand *operands,
                          const char *as, hr_error *error)
{
    for (int i = 0; i < formula.operands; i++)
        formula.of[i] = *operands[i].name ? hr_call_signal(call, operands[i].name)
                                          : (hr_signal){.constant = operands[i].constant};
    return hr_signal_formula(&call->exec, &formula, hr_call_rows(call), hr_call_field(call, as),
                             error);
}
