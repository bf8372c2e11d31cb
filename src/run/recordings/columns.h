/* Whole columns of one recording. Long ones lie in a scratch file, of which only the stretch in use
 * is resident. */
#pragma once

#include "base/table.h"

typedef struct {
    hr_table table;
    void *memory;
    size_t mapped_bytes; /* 0 unless it is in a file */
} hr_columns;

/* They go to a nameless file in `scratch` if they need more than `most_bytes`. */
hr_status hr_columns_make(hr_columns *columns, const hr_field_specs *specs, size_t rows,
                          uint64_t most_bytes, const char *scratch, hr_error *error);

/* Gives back the memory that has been touched, if a file can hold the values. */
void hr_columns_shed(const hr_columns *columns);

void hr_columns_free(hr_columns *columns);
