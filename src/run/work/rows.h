/* Moving rows of host tables about. */
#pragma once

#include <sys/types.h>

#include "base/pool.h"
#include "base/table.h"
#include "run/footprint.h"

/* Row i of `to` becomes row rows[i] of `from`. NULL rows mean 0, 1, 2 and so on. */
void hr_gather_rows(void *to, const void *from, const uint32_t *rows, size_t count,
                    size_t row_bytes, hr_pool *pool);

/* Row rows[i] of `to` becomes row i of `from`. */
void hr_scatter_rows(void *to, const void *from, const uint32_t *rows, size_t count,
                     size_t row_bytes, hr_pool *pool);

/* Adds each field with uninitialised memory. */
hr_status hr_table_add_all(hr_table *table, const hr_field_specs *fields, hr_error *error);

/* A new table of those rows. It is the caller's to free even on failure, as are those below. */
hr_status hr_take_rows(const hr_table *table, const hr_field_specs *fields, const uint32_t *rows,
                       size_t count, hr_table *taken, hr_error *error);

/* A new table of the rows within `area`, or of all if that is NULL. The first field is their
 * position.  */
hr_status hr_cut_rows(const hr_table *table, const hr_field_specs *fields, const hr_halo_area *area,
                      hr_table *cut, hr_error *error);

/* A new table of all the pieces' rows, which frees the pieces even on failure. */
hr_status hr_join_rows(hr_table *pieces, size_t count, const hr_field_specs *fields,
                       hr_table *joined, hr_error *error);

/* The bytes of those fields, one after the other, at `offset` of a file. They return false with
 * errno set. Reading fills a table that has its rows and fields. */
bool hr_write_rows(int file, off_t offset, const hr_table *table, const hr_field_specs *fields);
bool hr_read_rows(int file, off_t offset, const hr_table *table, const hr_field_specs *fields);
