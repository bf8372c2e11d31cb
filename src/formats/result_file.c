#include "formats/result_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/hdf5/column.h"

enum {
    LEAST_RESERVED_BYTES = 1 << 20,
    MOST_NARROW_ROW_BYTES = 1 << 10, /* fields up to this are cut into chunks at the same rows */
    TYPICAL_TEXT_BYTES = 80,
};

typedef struct {
    hr_column *column;
    char *name;
    hr_bytes numbers;
} description;

struct hr_result_writer {
    hr_h5_file file;
    char *table;
    hr_column *columns; /* the main table's come first */
    size_t column_count, main_count;
    HR_LIST(description) descriptions;
};

static const char *table_of(const char *main_table, const hr_field_spec *spec)
{
    return spec->table ? spec->table : main_table;
}

static bool is_main(const hr_result_layout *layout, const hr_field_spec *spec)
{
    return hr_equal(table_of(layout->table, spec), layout->table);
}

/* Side tables and rasters hold places, such as boxes and elevations, which need their digits. */
hr_type hr_result_stored_type(const hr_result_layout *layout, const hr_field_spec *spec)
{
    return layout->float16 && spec->type == HR_F32 && is_main(layout, spec) ? HR_F16 : spec->type;
}

static size_t stored_row_bytes(const hr_result_layout *layout, const hr_field_spec *spec)
{
    return hr_spec_width(spec) * (spec->type == HR_TEXT
                                      ? TYPICAL_TEXT_BYTES
                                      : hr_type_size(hr_result_stored_type(layout, spec)));
}

uint64_t hr_result_data_bytes(const hr_result_layout *layout)
{
    uint64_t row_bytes = 0;
    for (size_t i = 0; i < layout->fields->count; i++)
        if (is_main(layout, layout->fields->items[i]))
            row_bytes += stored_row_bytes(layout, layout->fields->items[i]);
    return layout->rows == HR_ROWS_UNKNOWN ? 0 : row_bytes * layout->rows;
}

static size_t widest_narrow_row(const hr_result_layout *layout)
{
    size_t widest = 1;
    for (size_t i = 0; i < layout->fields->count; i++) {
        const hr_field_spec *spec = layout->fields->items[i];
        size_t row_bytes = stored_row_bytes(layout, spec);
        if (is_main(layout, spec) && spec->type != HR_TEXT && row_bytes <= MOST_NARROW_ROW_BYTES)
            widest = HR_MAX(widest, row_bytes);
    }
    return widest;
}

/* Needs the lock. */
static void add_column(hr_result_writer *writer, const hr_result_layout *layout,
                       const hr_field_spec *spec, size_t least_row_bytes)
{
    hr_h5_file *file = &writer->file;
    bool known = is_main(layout, spec) && layout->rows != HR_ROWS_UNKNOWN;
    hr_column *column = &writer->columns[writer->column_count++];
    *column = (hr_column){.file = file,
                          .group = hr_h5_make_group(file, file->id, table_of(layout->table, spec)),
                          .spec = spec,
                          .rows_of = spec->is_row_number ? writer->table : NULL,
                          .type = hr_result_stored_type(layout, spec),
                          .rows = known ? layout->rows : H5S_UNLIMITED,
                          .deflate = layout->deflate && spec->type != HR_TEXT};
    if (column->deflate || (!known && spec->type != HR_TEXT)) {
        size_t row_bytes = HR_MAX(stored_row_bytes(layout, spec), least_row_bytes);
        column->chunk_rows = HR_MIN(hr_column_chunk_rows(row_bytes, column->deflate), column->rows);
    }
    hr_column_open(column);
}

static void add_columns(hr_result_writer *writer, const hr_result_layout *layout)
{
    hr_h5_file *file = &writer->file;
    const hr_field_specs *specs = layout->fields;
    size_t least_row_bytes = layout->deflate ? widest_narrow_row(layout) : 1;
    writer->columns = HR_NEW(hr_column, specs->count);
    hr_h5_enter();
    hr_h5_release(file, hr_h5_make_group(file, file->id, layout->table));
    for (size_t i = 0; i < specs->count; i++)
        if (is_main(layout, specs->items[i]))
            add_column(writer, layout, specs->items[i], least_row_bytes);
    writer->main_count = writer->column_count;
    for (size_t i = 0; i < specs->count; i++)
        if (!is_main(layout, specs->items[i]))
            add_column(writer, layout, specs->items[i], 1);
    hr_h5_leave();

    uint64_t end = 0;
    for (const hr_column *column = writer->columns; column < writer->columns + writer->main_count;
         column++)
        if (column->offset > 0)
            end = HR_MAX(end, column->offset + column->rows * column->row_bytes);
    if (end >= LEAST_RESERVED_BYTES && !hr_h5_failed(file))
        hr_disk_reserve(&file->disk, 0, end);
}

static hr_status close_writer(hr_result_writer *writer, bool keep, hr_error *error)
{
    hr_status status = hr_h5_close(&writer->file, keep, error);
    for (size_t i = 0; i < writer->column_count; i++)
        hr_column_free(&writer->columns[i]);
    for (size_t i = 0; i < writer->descriptions.count; i++) {
        free(writer->descriptions.items[i].name);
        free(writer->descriptions.items[i].numbers.items);
    }
    free(writer->descriptions.items);
    free(writer->columns);
    free(writer->table);
    free(writer);
    return status;
}

/* NULL unless the result is one table of plain numbers, one to a row. */
static hr_h5_draft *draft_for(const hr_result_layout *layout)
{
    const hr_field_specs *specs = layout->fields;
    bool suits = !layout->deflate && layout->rows > 0 && layout->rows != HR_ROWS_UNKNOWN &&
                 specs->count <= HR_H5_MOST_IN_HEADER;
    for (size_t i = 0; i < specs->count && suits; i++) {
        const hr_field_spec *spec = specs->items[i];
        suits = is_main(layout, spec) && spec->type != HR_TEXT && !spec->shape[0] && !spec->names;
    }
    return suits ? hr_h5_draft_create(layout->table, specs->count, hr_result_data_bytes(layout))
                 : NULL;
}

hr_status hr_result_create(const char *path, const hr_result_layout *layout,
                           hr_result_writer **writer, hr_error *error)
{
    *writer = NULL;
    hr_result_writer *made = HR_NEW(hr_result_writer, 1);
    hr_status status = layout->adopted_bytes > 0
                           ? hr_h5_create_around(&made->file, path, layout->adopted_bytes, error)
                           : hr_h5_create_from(&made->file, path, draft_for(layout), error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    if (layout->bypasses_cache)
        hr_disk_open_bypass(&made->file.disk, path);
    made->table = hr_copy(layout->table);
    add_columns(made, layout);
    if (hr_h5_failed(&made->file))
        return close_writer(made, false, error);
    *writer = made;
    return HR_OK;
}

static void fail_for_field(hr_result_writer *writer, const hr_field_spec *spec, const char *fault)
{
    char *cause = hr_format("the field '%s' %s", spec->name, fault);
    hr_h5_fail(&writer->file, cause);
    free(cause);
}

static bool share_a_table(const hr_result_writer *writer, const hr_field_spec *a,
                          const hr_field_spec *b)
{
    return hr_equal(table_of(writer->table, a), table_of(writer->table, b));
}

/* NULL and a failure if there is none. */
static hr_column *column_of(hr_result_writer *writer, const hr_field_spec *spec)
{
    for (size_t i = 0; i < writer->column_count; i++) {
        const hr_field_spec *own = writer->columns[i].spec;
        if (own == spec || (hr_equal(own->name, spec->name) && share_a_table(writer, own, spec) &&
                            own->type == spec->type && hr_spec_width(own) == hr_spec_width(spec)))
            return &writer->columns[i];
    }
    fail_for_field(writer, spec, "is not one that it was made for");
    return NULL;
}

static hr_status append_incoming(hr_result_writer *writer, hr_column *columns, size_t count,
                                 size_t rows, hr_pool *pool, hr_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (rows > columns[i].rows - columns[i].rows_taken)
            hr_h5_fail(&writer->file, "it was given more rows than it was made for");
    if (rows > 0 && !hr_h5_failed(&writer->file))
        HR_TRY(hr_columns_append(columns, count, rows, pool, error));
    return hr_h5_status(&writer->file, error);
}

hr_status hr_result_append(hr_result_writer *writer, const hr_table *rows, hr_pool *pool,
                           hr_error *error)
{
    for (size_t i = 0; i < writer->main_count && rows->rows > 0; i++) {
        hr_column *column = &writer->columns[i];
        column->incoming = hr_h5_values_of(&writer->file, rows, column->spec);
        column->incoming_type = column->spec->type;
    }
    return append_incoming(writer, writer->columns, writer->main_count, rows->rows, pool, error);
}

hr_status hr_result_append_field(hr_result_writer *writer, const hr_field_spec *spec,
                                 const void *values, size_t rows, hr_pool *pool, hr_error *error)
{
    hr_column *column = column_of(writer, spec);
    if (!column)
        return hr_h5_status(&writer->file, error);
    column->incoming = values;
    column->incoming_type = spec->type;
    return append_incoming(writer, column, 1, rows, pool, error);
}

hr_status hr_result_append_stored(hr_result_writer *writer, const hr_field_spec *spec,
                                  const void *row, uint64_t offset, hr_pool *pool, hr_error *error)
{
    hr_column *column = column_of(writer, spec);
    if (!column)
        return hr_h5_status(&writer->file, error);
    column->incoming = row;
    column->incoming_type = column->type;
    if (writer->file.disk.adopted_bytes == 0)
        return append_incoming(writer, column, 1, 1, pool, error);
    hr_column_adopt_row(column, offset);
    return hr_h5_status(&writer->file, error);
}

hr_status hr_result_copy_field(hr_result_writer *writer, const hr_field_spec *spec,
                               hr_result_reader *earlier, uint64_t first, uint64_t rows,
                               hr_pool *pool, hr_error *error)
{
    hr_column *column = column_of(writer, spec);
    if (!column)
        return hr_h5_status(&writer->file, error);
    const hr_stored_field *field =
        hr_result_find(earlier, table_of(writer->table, spec), spec->name);
    if (!field || field->spec.type != column->type ||
        memcmp(field->spec.shape, column->spec->shape, sizeof spec->shape) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no field '%s' of the same type and shape",
                       spec->name);
    /* Damage must not gain a new checksum. Reading a whole field checks it on the way. */
    if (rows > 0 && rows < field->rows)
        HR_TRY(hr_result_check_field(earlier, field, error));

    size_t batch = HR_MIN(rows, hr_column_chunk_rows(column->row_bytes, true));
    void *values = hr_alloc_data(batch, column->row_bytes, error);
    hr_status status = values ? HR_OK : HR_NO_MEMORY;
    for (uint64_t done = 0; done < rows && status == HR_OK; done += batch) {
        size_t count = HR_MIN(batch, rows - done);
        status = hr_result_read(earlier, field, first + done, count, column->type, values, error);
        column->incoming = values;
        column->incoming_type = column->type;
        if (status == HR_OK)
            status = append_incoming(writer, column, 1, count, pool, error);
    }
    free(values);
    return status;
}

void hr_result_describe_field(hr_result_writer *writer, const hr_field_spec *spec, const char *name,
                              const double *numbers, size_t count)
{
    description added = {.column = column_of(writer, spec), .name = hr_copy(name)};
    hr_put(&added.numbers, numbers, count * sizeof *numbers);
    HR_PUSH(writer->descriptions, added);
}

static void check_rows(hr_result_writer *writer)
{
    for (const hr_column *column = writer->columns; column < writer->columns + writer->column_count;
         column++) {
        if (column->rows != H5S_UNLIMITED && column->rows_taken < column->rows)
            hr_h5_fail(&writer->file, "it was given fewer rows than it was made for");
        const hr_column *first = writer->columns;
        while (!share_a_table(writer, first->spec, column->spec))
            first++;
        if (first->rows_taken != column->rows_taken &&
            !hr_equal(table_of(writer->table, column->spec), HR_RASTERS))
            fail_for_field(writer, column->spec, "was not given as many rows as its table");
    }
}

/* Needs the lock. */
static void put_attributes(hr_result_writer *writer, const hr_attributes *attributes,
                           const hr_result_summary *summaries, size_t summary_count)
{
    hr_h5_file *file = &writer->file;
    for (size_t i = 0; i < writer->descriptions.count; i++) {
        const description *given = &writer->descriptions.items[i];
        hr_h5_put_array(file, given->column->dataset, given->name, HR_F64, &given->numbers);
    }
    for (size_t i = 0; i < writer->column_count; i++) {
        const hr_column *column = &writer->columns[i];
        hr_h5_put_integer(file, column->dataset, HR_H5_POSITION, i);
        hr_h5_seal_dataset(file, column->dataset, hr_checksum_value(column->checksum));
    }
    hr_h5_put_root(file, attributes);
    for (size_t i = 0; i < summary_count; i++) {
        if (file->draft && summaries[i].bytes.count > HR_H5_DRAFT_MOST_BYTES)
            hr_h5_leave_draft(file);
        char *name = hr_format(HR_H5_SUMMARY_FORMAT, summaries[i].step);
        hr_h5_put_array(file, file->id, name, HR_U8, &summaries[i].bytes);
        free(name);
    }
}

hr_status hr_result_finish(hr_result_writer *writer, const hr_attributes *attributes,
                           const hr_result_summary *summaries, size_t summary_count,
                           hr_error *error)
{
    hr_disk_settle(&writer->file.disk);
    check_rows(writer);
    for (size_t i = 0; i < writer->column_count && !hr_h5_failed(&writer->file); i++)
        hr_column_flush(&writer->columns[i]);
    if (hr_h5_failed(&writer->file))
        return close_writer(writer, false, error);
    hr_h5_enter();
    put_attributes(writer, attributes, summaries, summary_count);
    hr_h5_leave();
    return close_writer(writer, true, error);
}

void hr_result_abandon(hr_result_writer *writer)
{
    hr_error ignored;
    if (writer)
        close_writer(writer, false, &ignored);
}
