/* A step's way to its side tables. */
#include "job/step.h"

static bool is_in(const hr_field_spec *spec, const char *table)
{
    return spec->table && hr_equal(spec->table, table);
}

hr_status hr_call_add_rows(const hr_step_call *call, const char *table, size_t rows, size_t *first,
                           hr_error *error)
{
    hr_table *side = hr_side_table_of(call->sides, table);
    for (size_t i = 0; i < call->writes->count; i++) {
        const hr_field_spec *spec = call->writes->items[i];
        if (is_in(spec, table) && !hr_table_find(side, spec->name))
            hr_table_declare(side, spec->name, spec->type, hr_spec_width(spec));
    }
    *first = side->rows;
    return hr_table_extend(side, rows, error);
}

bool hr_call_needs_side(const hr_step_call *call, const char *table)
{
    for (size_t i = 0; i < call->writes->count; i++)
        if (is_in(call->writes->items[i], table))
            return true;
    return false;
}

size_t hr_call_side_rows(const hr_step_call *call, const char *table)
{
    return hr_side_table_of(call->sides, table)->rows;
}

void *hr_call_side_field(const hr_step_call *call, const char *table, const char *name)
{
    const hr_field *field = hr_table_find(hr_side_table_of(call->sides, table), name);
    return field ? field->host : NULL;
}
