/* What a result holds, as doubles. A missing file or field fails the test. */
#pragma once

#include <stddef.h>

/* A whole field, for the caller to free. `count`, of values, may be NULL. */
double *stored_values(const char *path, const char *table, const char *name, size_t *count);

/* The same for a field that must have `count` values. */
double *stored_exactly(const char *path, const char *table, const char *name, size_t count);

/* Value `column` of one row. */
double stored_value(const char *path, const char *table, const char *name, size_t row,
                    size_t column);
