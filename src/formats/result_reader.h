/* Reading the tables of a stored result. Failures are HR_BAD_INPUT or HR_NO_MEMORY, and do not name
 * the file. Any thread may call these, each reader from one at a time. */
#pragma once

#include "base/table.h"

/* The one group that is not a table: its fields need not have equally many rows. */
#define HR_RASTERS "rasters"

typedef struct hr_result_reader hr_result_reader;

hr_status hr_result_open(const char *path, hr_result_reader **reader, hr_error *error);
void hr_result_close(hr_result_reader *reader); /* accepts NULL */

/* All that these return lasts as long as the reader. */

const hr_attributes *hr_result_attributes(const hr_result_reader *reader);

/* The spec's `table` is always set, and float16 is HR_F16. */
typedef struct {
    hr_field_spec spec;
    uint64_t rows;
} hr_stored_field;

/* Every field of every table, each table's in the order in which they were declared. */
const hr_stored_field *hr_result_fields(const hr_result_reader *reader, size_t *count);

/* NULL if there is none. */
const hr_stored_field *hr_result_find(const hr_result_reader *reader, const char *table,
                                      const char *name);

/* One of the field's attributes of exactly `count` numbers. */
hr_status hr_result_read_numbers(hr_result_reader *reader, const hr_stored_field *field,
                                 const char *name, double *numbers, size_t count, hr_error *error);

/* Reads rows into `values`, converted to `type` if they are numbers. Text lasts until that field is
 * read again. A field that is read in order fails at its last row if it is damaged. */
hr_status hr_result_read(hr_result_reader *reader, const hr_stored_field *field, uint64_t first,
                         size_t rows, hr_type type, void *values, hr_error *error);

/* Compares a field with its checksum, unless this reader has already done so. */
hr_status hr_result_check_field(hr_result_reader *reader, const hr_stored_field *field,
                                hr_error *error);

typedef struct {
    uint64_t first, count;
} hr_row_range;

/* The rows of `table` that belong to one row of `main_table`: that row itself, or those of a side
 * table whose row number it is. A side table must be sorted by its row numbers. */
hr_status hr_result_rows_of(hr_result_reader *reader, const char *table, const char *main_table,
                            uint64_t row, hr_row_range *range, hr_error *error);
