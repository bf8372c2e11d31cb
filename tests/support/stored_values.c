#include "tests/support/stored_values.h"

#include <stdlib.h>

#include "formats/result_reader.h"
#include "tests/support/testing.h"

#define ALL_ROWS SIZE_MAX

static double *read_rows(const char *path, const char *table, const char *name, size_t row,
                         size_t *count)
{
    hr_error error;
    hr_result_reader *reader = NULL;
    assert_ok(hr_result_open(path, &reader, &error));
    const hr_stored_field *field = hr_result_find(reader, table, name);
    if (!field)
        fail_msg("%s has no /%s/%s", path, table, name);
    size_t first = row == ALL_ROWS ? 0 : row, rows = row == ALL_ROWS ? field->rows : 1;
    *count = rows * hr_spec_width(&field->spec);
    double *values = HR_NEW(double, *count + 1);
    assert_ok(hr_result_read(reader, field, first, rows, HR_F64, values, &error));
    hr_result_close(reader);
    return values;
}

double *stored_values(const char *path, const char *table, const char *name, size_t *count)
{
    size_t unwanted;
    return read_rows(path, table, name, ALL_ROWS, count ? count : &unwanted);
}

double *stored_exactly(const char *path, const char *table, const char *name, size_t count)
{
    size_t found;
    double *values = stored_values(path, table, name, &found);
    if (found != count)
        fail_msg("/%s/%s of %s has %zu values, not %zu", table, name, path, found, count);
    return values;
}

double stored_value(const char *path, const char *table, const char *name, size_t row,
                    size_t column)
{
    size_t width;
    double *values = read_rows(path, table, name, row, &width);
    assert_true(column < width);
    double value = values[column];
    free(values);
    return value;
}
