#include "run/work/sides.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "job/reach.h"

static bool is_in(const hr_field_spec *spec, const char *table)
{
    return spec->table && hr_equal(spec->table, table);
}

static const hr_field_spec *key_of(const hr_pipeline *pipeline, const char *table)
{
    for (const hr_stage *stage = pipeline->stages.items;; stage++)
        for (size_t i = 0; i < stage->writes.count; i++)
            if (is_in(stage->writes.items[i], table))
                return stage->writes.items[i];
}

bool hr_lay_out_records(const hr_pipeline *pipeline, size_t field, hr_record_layout *layout)
{
    const hr_field_specs *kept = &pipeline->kept;
    const char *table = kept->items[field]->table;
    *layout = (hr_record_layout){0};
    if (!table || hr_is_raster(kept->items[field]))
        return false;
    for (size_t i = 0; i < field; i++)
        if (is_in(kept->items[i], table))
            return false;
    layout->key = key_of(pipeline, table);
    layout->key_values = hr_spec_width(layout->key);
    layout->bytes = hr_spec_row_bytes(layout->key);
    for (size_t i = field; i < kept->count; i++) {
        if (is_in(kept->items[i], table)) {
            HR_PUSH(layout->fields, kept->items[i]);
            layout->bytes += hr_spec_row_bytes(kept->items[i]);
        }
    }
    return true;
}

int hr_compare_keys(const void *first, const void *second, size_t values)
{
    for (size_t i = 0; i < values; i++) {
        int64_t a, b;
        memcpy(&a, (const char *)first + i * sizeof a, sizeof a);
        memcpy(&b, (const char *)second + i * sizeof b, sizeof b);
        if (a != b)
            return a < b ? -1 : 1;
    }
    return 0;
}

hr_status hr_side_file_open(const hr_part *part, hr_side_file *sides, hr_error *error)
{
    *sides = (hr_side_file){.pipeline = part->pipeline};
    if (!hr_keeps_sides(part->pipeline))
        return HR_OK;
    sides->path = hr_unfinished_path(part, part->piece.unit, "sides");
    sides->file = fopen(sides->path, "wbe");
    return sides->file ? HR_OK : hr_output_failed(error, "write", sides->path);
}

hr_status hr_side_file_close(hr_side_file *sides, hr_status status, hr_error *error)
{
    if (sides->file && fclose(sides->file) != 0 && status == HR_OK)
        status = hr_output_failed(error, "write", sides->path);
    if (sides->file && status != HR_OK)
        remove(sides->path);
    free(sides->path);
    *sides = (hr_side_file){0};
    return status;
}

static int compare_rows(const void *first, const void *second, void *key_field)
{
    const hr_field *key = key_field;
    const int64_t *keys = key->host;
    return hr_compare_keys(keys + (size_t)key->width * *(const uint32_t *)first,
                           keys + (size_t)key->width * *(const uint32_t *)second, key->width);
}

static void put_in_order(hr_field *key, uint32_t *order, size_t rows)
{
    bool is_sorted = true;
    for (size_t row = 0; row < rows; row++) {
        order[row] = (uint32_t)row;
        is_sorted = is_sorted && (row == 0 || compare_rows(&order[row - 1], &order[row], key) < 0);
    }
    if (!is_sorted)
        qsort_r(order, rows, sizeof *order, compare_rows, key);
}

static hr_status add_table(hr_side_file *sides, size_t field, const hr_record_layout *layout,
                           const hr_table *table, hr_error *error)
{
    uint32_t *order = hr_alloc_data(table->rows, sizeof *order, error);
    if (!order)
        return HR_NO_MEMORY;
    size_t count = 1 + layout->fields.count;
    hr_field *columns = HR_NEW(hr_field, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = *hr_table_find(table, (i ? layout->fields.items[i - 1] : layout->key)->name);
    put_in_order(&columns[0], order, table->rows);

    hr_side_piece piece = {
        .field = field, .rows = table->rows, .bytes = table->rows * layout->bytes};
    bool written = fwrite(&piece, sizeof piece, 1, sides->file) == 1;
    for (size_t row = 0; row < table->rows && written; row++) {
        for (size_t i = 0; i < count; i++) {
            size_t bytes = hr_field_row_bytes(&columns[i]);
            written &= fwrite_unlocked((const char *)columns[i].host + order[row] * bytes, 1, bytes,
                                       sides->file) == bytes;
        }
    }
    free(columns);
    free(order);
    return written ? HR_OK : hr_output_failed(error, "write", sides->path);
}

hr_status hr_add_side_tables(hr_side_file *sides, hr_side_tables *tables, hr_error *error)
{
    hr_status status = HR_OK;
    for (size_t i = 0; sides->file && i < sides->pipeline->kept.count && status == HR_OK; i++) {
        hr_record_layout layout;
        if (!hr_lay_out_records(sides->pipeline, i, &layout))
            continue;
        const hr_table *table = hr_side_table_of(tables, layout.key->table);
        if (table->rows > 0)
            status = add_table(sides, i, &layout, table, error);
        free(layout.fields.items);
    }
    return status;
}

hr_status hr_add_rasters(hr_side_file *sides, const hr_table *rasters, hr_window window,
                         hr_error *error)
{
    for (size_t i = 0; rasters->rows > 0 && i < sides->pipeline->kept.count; i++) {
        const hr_field_spec *spec = sides->pipeline->kept.items[i];
        const hr_field *raster = hr_is_raster(spec) ? hr_table_find(rasters, spec->name) : NULL;
        if (!raster)
            continue;
        hr_side_piece piece = {i, window.height, rasters->rows * sizeof(float), window};
        if (fwrite(&piece, sizeof piece, 1, sides->file) != 1 ||
            fwrite(raster->host, 1, piece.bytes, sides->file) != piece.bytes)
            return hr_output_failed(error, "write", sides->path);
    }
    return HR_OK;
}
