#include "run/work/rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/reach.h"

enum { ROWS_PER_BATCH = 1 << 16 };

typedef struct {
    char *to;
    const char *from;
    const uint32_t *rows;
    size_t count, row_bytes;
    bool scatter;
} row_copy;

static inline void copy_range(const row_copy *copy, size_t first, size_t end, size_t row_bytes)
{
    for (size_t i = first; i < end; i++) {
        size_t row = copy->rows[i];
        memcpy(copy->to + (copy->scatter ? row : i) * row_bytes,
               copy->from + (copy->scatter ? i : row) * row_bytes, row_bytes);
    }
}

static void copy_batch(void *context, size_t batch)
{
    const row_copy copy = *(const row_copy *)context;
    size_t first = batch * ROWS_PER_BATCH, end = HR_MIN(first + ROWS_PER_BATCH, copy.count);
    size_t bytes = copy.row_bytes;
    if (!copy.rows) {
        memcpy(copy.to + first * bytes, copy.from + first * bytes, (end - first) * bytes);
        return;
    }
    /* A constant size turns memcpy into a move or two. */
    switch (bytes) {
    case 1:
        copy_range(&copy, first, end, 1);
        break;
    case 4:
        copy_range(&copy, first, end, 4);
        break;
    case 12:
        copy_range(&copy, first, end, 12);
        break;
    case 24:
        copy_range(&copy, first, end, 24);
        break;
    default:
        copy_range(&copy, first, end, bytes);
    }
}

void hr_gather_rows(void *to, const void *from, const uint32_t *rows, size_t count,
                    size_t row_bytes, hr_pool *pool)
{
    row_copy copy = {to, from, rows, count, row_bytes, false};
    hr_parallel_for(pool, HR_DIVIDE_UP(count, ROWS_PER_BATCH), copy_batch, &copy);
}

void hr_scatter_rows(void *to, const void *from, const uint32_t *rows, size_t count,
                     size_t row_bytes, hr_pool *pool)
{
    row_copy copy = {to, from, rows, count, row_bytes, true};
    hr_parallel_for(pool, HR_DIVIDE_UP(count, ROWS_PER_BATCH), copy_batch, &copy);
}

hr_status hr_table_add_all(hr_table *table, const hr_field_specs *fields, hr_error *error)
{
    for (size_t i = 0; i < fields->count; i++) {
        const hr_field_spec *spec = fields->items[i];
        if (!hr_table_add(table, spec->name, spec->type, hr_spec_width(spec), error))
            return HR_NO_MEMORY;
    }
    return HR_OK;
}

static void copy_fields(hr_table *to, size_t first_row, const hr_table *from, const uint32_t *rows,
                        size_t count)
{
    for (size_t i = 0; i < to->fields.count && count > 0; i++) {
        const hr_field *field = &to->fields.items[i];
        size_t row_bytes = hr_field_row_bytes(field);
        hr_gather_rows((char *)field->host + first_row * row_bytes,
                       hr_table_find(from, field->name)->host, rows, count, row_bytes, NULL);
    }
}

hr_status hr_take_rows(const hr_table *table, const hr_field_specs *fields, const uint32_t *rows,
                       size_t count, hr_table *taken, hr_error *error)
{
    *taken = (hr_table){.rows = count};
    HR_TRY(hr_table_add_all(taken, fields, error));
    copy_fields(taken, 0, table, rows, count);
    return HR_OK;
}

hr_status hr_cut_rows(const hr_table *table, const hr_field_specs *fields, const hr_halo_area *area,
                      hr_table *cut, hr_error *error)
{
    if (!area)
        return hr_take_rows(table, fields, NULL, table->rows, cut, error);
    *cut = (hr_table){0};
    uint32_t *rows = hr_alloc_data(table->rows, sizeof *rows, error);
    if (!rows)
        return HR_NO_MEMORY;
    const double *positions = hr_table_find(table, fields->items[0]->name)->host;
    const hr_field *picked = hr_table_find(table, hr_picked_field.name);
    size_t count = hr_halo_select(area, positions, picked ? picked->host : NULL, table->rows, rows);
    hr_status status = hr_take_rows(table, fields, rows, count, cut, error);
    free(rows);
    return status;
}

hr_status hr_join_rows(hr_table *pieces, size_t count, const hr_field_specs *fields,
                       hr_table *joined, hr_error *error)
{
    *joined = (hr_table){0};
    for (size_t i = 0; i < count; i++)
        joined->rows += pieces[i].rows;
    hr_status status = hr_table_add_all(joined, fields, error);
    for (size_t i = 0, row = 0; i < count; i++) {
        if (status == HR_OK)
            copy_fields(joined, row, &pieces[i], NULL, pieces[i].rows);
        row += pieces[i].rows;
        hr_table_free(&pieces[i]);
    }
    return status;
}

static bool transfer_rows(int file, off_t offset, const hr_table *table,
                          const hr_field_specs *fields, bool writing)
{
    for (size_t i = 0; i < fields->count; i++) {
        const hr_field *field = hr_table_find(table, fields->items[i]->name);
        char *next = field->host;
        for (size_t left = table->rows * hr_field_row_bytes(field); left > 0;) {
            ssize_t moved =
                writing ? pwrite(file, next, left, offset) : pread(file, next, left, offset);
            if (moved == 0)
                errno = EIO;
            if (moved <= 0)
                return false;
            next += moved;
            offset += moved;
            left -= (size_t)moved;
        }
    }
    return true;
}

bool hr_write_rows(int file, off_t offset, const hr_table *table, const hr_field_specs *fields)
{
    return transfer_rows(file, offset, table, fields, true);
}

bool hr_read_rows(int file, off_t offset, const hr_table *table, const hr_field_specs *fields)
{
    return transfer_rows(file, offset, table, fields, false);
}
