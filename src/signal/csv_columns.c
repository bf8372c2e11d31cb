#include "signal/csv_columns.h"

#include <stdlib.h>
#include <string.h>

#include "base/names.h"

hr_status hr_find_time_column(hr_csv_reader *file, int *column, hr_error *error)
{
    static const char *const names[] = {"time", "time_s", "time (s)", "time [s]"};
    *column = HR_CSV_NONE;
    for (size_t i = 0; i < HR_COUNT_OF(names) && *column == HR_CSV_NONE; i++)
        HR_TRY(hr_csv_find(hr_csv_columns_of(file), names[i], column, error));
    if (*column != HR_CSV_NONE && hr_csv_is_text(file, *column))
        *column = HR_CSV_NONE;
    return HR_OK;
}

/* The source's own fields hide a file's columns of their names, which go by these instead. */
static const struct {
    const char *own, *hidden;
} renamed[] = {{"index", "file_index"}, {"time", "file_time"}};

static const char *field_name_of(const hr_csv_column *column)
{
    for (size_t i = 0; i < HR_COUNT_OF(renamed); i++)
        if (hr_csv_names_match(column->name, renamed[i].own))
            return renamed[i].hidden;
    return column->name;
}

static hr_status refuse_missing(const hr_csv_columns *columns, const char *name, hr_error *error)
{
    hr_names names = {0};
    for (size_t i = 0; i < columns->count; i++)
        if (*columns->items[i].name)
            hr_names_add(&names, columns->items[i].name);
    return HR_FAIL(error, HR_BAD_INPUT, "its header has no column '%s'; %s", name,
                   hr_advise(name, &names, "columns").text);
}

static hr_status pick_named(const hr_csv_columns *columns, const char *name, hr_csv_picks *picks,
                            hr_error *error)
{
    int column = HR_CSV_NONE;
    for (size_t i = 0; i < HR_COUNT_OF(renamed); i++) {
        if (hr_equal(name, renamed[i].own))
            return HR_OK;
        if (hr_equal(name, renamed[i].hidden))
            HR_TRY(hr_csv_find(columns, renamed[i].own, &column, error));
    }
    if (column == HR_CSV_NONE)
        HR_TRY(hr_csv_find(columns, name, &column, error));
    if (column == HR_CSV_NONE)
        return refuse_missing(columns, name, error);
    HR_PUSH(*picks, (hr_csv_pick){name, column, HR_CSV_NONE});
    return HR_OK;
}

static int pick_of(const hr_csv_picks *picks, int column)
{
    for (size_t i = 0; i < picks->count; i++)
        if (picks->items[i].column == column)
            return (int)i;
    return HR_CSV_NONE;
}

static hr_status pick_other(hr_csv_reader *file, int column, hr_csv_picks *picks, hr_error *error)
{
    const char *name = field_name_of(&hr_csv_columns_of(file)->items[column]);
    if (!*name || hr_equal(name, ".") || pick_of(picks, column) != HR_CSV_NONE ||
        hr_csv_is_text(file, column))
        return HR_OK;
    if (strlen(name) >= HR_MAX_NAME)
        return HR_FAIL(error, HR_BAD_INPUT, "the name of column %d is longer than %d bytes",
                       column + 1, HR_MAX_NAME - 1);
    for (size_t i = 0; i < picks->count; i++)
        if (hr_equal(picks->items[i].name, name))
            return HR_FAIL(error, HR_BAD_INPUT,
                           "columns %d and %d are both '%s'; rename one in the header",
                           picks->items[i].column + 1, column + 1, name);
    HR_PUSH(*picks, (hr_csv_pick){name, column, HR_CSV_NONE});
    return HR_OK;
}

hr_status hr_pick_columns(hr_csv_reader *file, const hr_sequence_call *call, hr_csv_picks *picks,
                          hr_error *error)
{
    const hr_csv_columns *columns = hr_csv_columns_of(file);
    for (size_t i = 0; i < call->fields->count; i++)
        HR_TRY(pick_named(columns, call->fields->items[i]->name, picks, error));
    for (int column = 0; call->other_fields && column < (int)columns->count; column++)
        HR_TRY(pick_other(file, column, picks, error));
    return HR_OK;
}

void hr_pick_likelihoods(const hr_csv_columns *columns, hr_csv_picks *picks)
{
    for (size_t i = 0, count = picks->count; i < count; i++) {
        const hr_csv_column *column = &columns->items[picks->items[i].column];
        if (column->role == HR_CSV_LIKELIHOOD || column->likelihood == HR_CSV_NONE)
            continue;
        if (pick_of(picks, column->likelihood) == HR_CSV_NONE)
            HR_PUSH(*picks, (hr_csv_pick){NULL, column->likelihood, HR_CSV_NONE});
        picks->items[i].screen = pick_of(picks, column->likelihood);
    }
}
