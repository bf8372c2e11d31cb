/* Writing a result. HDF5 lays the file out; values reach it without passing through the library,
 * except as finished chunks. */
#include "formats/result_file.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "formats/float16.h"
#include "formats/hdf5/chunks.h"
#include "formats/hdf5/write.h"

enum {
    PIECE_BYTES = 256 << 10, /* hashed and then written while still in the cache */
    WRITE_BACK_BYTES = 1 << 20,
    CHUNK_BYTES = 1 << 20, /* the most that HDF5's default chunk cache holds */
    MOST_STAGED_CHUNKS = 32,
    LEAST_PARALLEL_BYTES = 256 << 10,
};

typedef struct {
    const hr_field_spec *spec;
    bool narrowed;
    size_t value_size, row_bytes; /* as stored */
    hid_t dataset;
    XXH3_state_t *checksum;
    const char *incoming; /* the rows being appended */

    uint64_t offset, written_back; /* of a contiguous dataset, in the file */

    unsigned char *staged, *packed; /* of a compressed one */
    size_t packed_size[MOST_STAGED_CHUNKS];
} column;

struct hr_result_writer {
    hr_h5_file file;
    column *columns;
    size_t column_count;
    uint64_t rows, rows_taken;
    size_t row_bytes;
    size_t incoming_rows;

    /* Every column is cut at the same rows, and chunks are stored in the order of their rows, so
     * that the file does not depend on how rows arrive. */
    size_t chunk_rows; /* 0 without compression */
    size_t stage_rows, staged_rows;
};

static bool is_narrowed(const hr_result_layout *layout, const hr_field_spec *spec)
{
    return layout->float16 && spec->type == HR_F32;
}

static size_t stored_row_bytes(const hr_result_layout *layout, const hr_field_spec *spec)
{
    return hr_spec_row_bytes(spec) / (is_narrowed(layout, spec) ? 2 : 1);
}

uint64_t hr_result_data_bytes(const hr_result_layout *layout)
{
    uint64_t row_bytes = 0;
    for (size_t i = 0; i < layout->fields->count; i++)
        row_bytes += stored_row_bytes(layout, layout->fields->items[i]);
    return row_bytes * layout->rows;
}

static size_t choose_chunk_rows(const hr_result_layout *layout)
{
    size_t widest = 1;
    for (size_t i = 0; i < layout->fields->count; i++)
        widest = HR_MAX(widest, stored_row_bytes(layout, layout->fields->items[i]));
    size_t rows = 1;
    while (2 * rows * widest <= CHUNK_BYTES)
        rows *= 2;
    return HR_MIN(rows, layout->rows);
}

static column describe_column(const hr_result_layout *layout, const hr_field_spec *spec)
{
    column out = {.spec = spec,
                  .narrowed = is_narrowed(layout, spec),
                  .row_bytes = stored_row_bytes(layout, spec),
                  .checksum = hr_must(XXH3_createState())};
    out.value_size = out.row_bytes / hr_spec_width(spec);
    XXH3_64bits_reset(out.checksum);
    return out;
}

static void make_datasets(hr_result_writer *writer, const char *table)
{
    hr_h5_file *file = &writer->file;
    uint64_t end = 0;
    hr_h5_enter();
    hid_t group = hr_h5_make_group(file, file->id, table);
    for (size_t i = 0; i < writer->column_count; i++) {
        column *field = &writer->columns[i];
        hid_t type = field->narrowed ? hr_h5()->float16 : hr_h5_type(field->spec->type);
        field->dataset =
            hr_h5_make_dataset(file, group, field->spec, type, writer->rows, writer->chunk_rows);
        if (writer->chunk_rows == 0 && writer->rows > 0)
            field->offset = (uint64_t)hr_h5_check(file, (int64_t)H5Dget_offset(field->dataset));
        field->written_back = field->offset;
        if (field->offset > 0)
            end = HR_MAX(end, field->offset + writer->rows * field->row_bytes);
    }
    hr_h5_release(file, group);
    hr_h5_leave();
    if (end >= WRITE_BACK_BYTES && !hr_h5_failed(file))
        hr_disk_reserve(&file->disk, end);
}

static hr_status close_writer(hr_result_writer *writer, bool keep, hr_error *error)
{
    hr_status status = hr_h5_close(&writer->file, keep, error);
    for (size_t i = 0; i < writer->column_count; i++) {
        XXH3_freeState(writer->columns[i].checksum);
        free(writer->columns[i].staged);
        free(writer->columns[i].packed);
    }
    free(writer->columns);
    free(writer);
    return status;
}

hr_status hr_result_create(const char *path, const hr_result_layout *layout,
                           hr_result_writer **writer, hr_error *error)
{
    *writer = NULL;
    hr_result_writer *made = HR_NEW(hr_result_writer, 1);
    hr_status status = hr_h5_create(&made->file, path, error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    made->rows = layout->rows;
    made->chunk_rows = layout->deflate ? choose_chunk_rows(layout) : 0;
    made->column_count = layout->fields->count;
    made->columns = HR_NEW(column, made->column_count);
    for (size_t i = 0; i < made->column_count; i++) {
        made->columns[i] = describe_column(layout, layout->fields->items[i]);
        made->row_bytes += made->columns[i].row_bytes;
    }
    make_datasets(made, layout->table);
    if (hr_h5_failed(&made->file))
        return close_writer(made, false, error);
    *writer = made;
    return HR_OK;
}

/* Only whole pieces, as writing to a page on its way to the disk can mean waiting for it. */
static void write_back_column(hr_disk *disk, column *field, uint64_t end)
{
    end -= end % PIECE_BYTES;
    if (end >= field->written_back + WRITE_BACK_BYTES) {
        hr_disk_write_back(disk, field->written_back, end - field->written_back);
        field->written_back = end;
    }
}

static void write_column(void *context, size_t index)
{
    hr_result_writer *writer = context;
    hr_disk *disk = &writer->file.disk;
    column *field = &writer->columns[index];
    uint64_t offset = field->offset + writer->rows_taken * field->row_bytes;
    size_t size = writer->incoming_rows * field->row_bytes;
    uint16_t *halves = field->narrowed ? hr_must(malloc(HR_MIN(size, PIECE_BYTES))) : NULL;
    for (size_t done = 0; done < size;) {
        /* Pieces that are aligned in the file get larger pages in the system's cache. */
        size_t misaligned = (offset + done) % PIECE_BYTES / sizeof *halves * sizeof *halves;
        size_t piece_size = HR_MIN(size - done, PIECE_BYTES - misaligned);
        const void *piece = field->incoming + done;
        if (halves) {
            hr_to_float16((const float *)field->incoming + done / 2, piece_size / 2, halves);
            piece = halves;
        }
        XXH3_64bits_update(field->checksum, piece, piece_size);
        if (!hr_disk_write(disk, offset + done, piece, piece_size))
            break;
        done += piece_size;
        write_back_column(disk, field, offset + done);
    }
    free(halves);
}

static hr_status allocate_stage(hr_result_writer *writer, const hr_pool *pool, hr_error *error)
{
    size_t chunks = HR_MIN((size_t)hr_pool_width(pool), MOST_STAGED_CHUNKS);
    chunks = HR_MIN(chunks, HR_DIVIDE_UP(writer->rows, writer->chunk_rows));
    for (size_t i = 0; i < writer->column_count; i++) {
        column *field = &writer->columns[i];
        size_t chunk_bytes = writer->chunk_rows * field->row_bytes;
        free(field->staged);
        free(field->packed);
        field->staged = hr_alloc_data(chunks, chunk_bytes, error);
        field->packed = hr_alloc_data(chunks, hr_chunk_bound(chunk_bytes), error);
        if (!field->staged || !field->packed)
            return HR_NO_MEMORY;
    }
    writer->stage_rows = chunks * writer->chunk_rows;
    return HR_OK;
}

static void stage_column(void *context, size_t index)
{
    hr_result_writer *writer = context;
    column *field = &writer->columns[index];
    void *place = field->staged + writer->staged_rows * field->row_bytes;
    size_t size = writer->incoming_rows * field->row_bytes;
    if (field->narrowed)
        hr_to_float16((const float *)field->incoming, size / 2, place);
    else
        memcpy(place, field->incoming, size);
    XXH3_64bits_update(field->checksum, place, size);
    field->incoming += writer->incoming_rows * hr_spec_row_bytes(field->spec);
}

static size_t staged_chunks(const hr_result_writer *writer)
{
    return HR_DIVIDE_UP(writer->staged_rows, writer->chunk_rows);
}

static void pack_chunk(void *context, size_t index)
{
    hr_result_writer *writer = context;
    column *field = &writer->columns[index / staged_chunks(writer)];
    size_t chunk = index % staged_chunks(writer);
    size_t size = writer->chunk_rows * field->row_bytes;
    size_t used = HR_MIN(size, writer->staged_rows * field->row_bytes - chunk * size);
    unsigned char *values = field->staged + chunk * size;
    memset(values + used, 0, size - used);
    field->packed_size[chunk] = hr_chunk_pack(values, size, field->value_size,
                                              field->packed + chunk * hr_chunk_bound(size));
}

static void store_staged(hr_result_writer *writer, hr_pool *pool)
{
    hr_h5_file *file = &writer->file;
    size_t chunks = staged_chunks(writer);
    hr_parallel_for(pool, chunks * writer->column_count, pack_chunk, writer);
    uint64_t size_before = file->disk.size;
    for (size_t i = 0; i < chunks * writer->column_count && !hr_h5_failed(file); i++) {
        const column *field = &writer->columns[i % writer->column_count];
        size_t chunk = i / writer->column_count;
        size_t room = hr_chunk_bound(writer->chunk_rows * field->row_bytes);
        hsize_t corner[1 + HR_MAX_ROW_DIMENSIONS] = {writer->rows_taken - writer->staged_rows +
                                                     chunk * writer->chunk_rows};
        hr_h5_enter();
        hr_h5_check(file, H5Dwrite_chunk(field->dataset, H5P_DEFAULT, 0, corner,
                                         field->packed_size[chunk], field->packed + chunk * room));
        hr_h5_leave();
    }
    if (writer->rows_taken < writer->rows)
        hr_disk_write_back(&file->disk, size_before, file->disk.size - size_before);
    writer->staged_rows = 0;
}

static void append_compressed(hr_result_writer *writer, size_t rows, hr_pool *pool)
{
    while (rows > 0 && !hr_h5_failed(&writer->file)) {
        writer->incoming_rows = HR_MIN(rows, writer->stage_rows - writer->staged_rows);
        hr_parallel_for(pool, writer->column_count, stage_column, writer);
        writer->staged_rows += writer->incoming_rows;
        writer->rows_taken += writer->incoming_rows;
        rows -= writer->incoming_rows;
        if (writer->staged_rows == writer->stage_rows || writer->rows_taken == writer->rows)
            store_staged(writer, pool);
    }
}

static void append_contiguous(hr_result_writer *writer, size_t rows, hr_pool *pool)
{
    writer->incoming_rows = rows;
    hr_parallel_for(rows * writer->row_bytes < LEAST_PARALLEL_BYTES ? NULL : pool,
                    writer->column_count, write_column, writer);
    writer->rows_taken += rows;
}

hr_status hr_result_append(hr_result_writer *writer, const hr_table *rows, hr_pool *pool,
                           hr_error *error)
{
    hr_h5_file *file = &writer->file;
    if (rows->rows == 0)
        return hr_h5_status(file, error);
    if (rows->rows > writer->rows - writer->rows_taken)
        hr_h5_fail(file, "it was given more rows than it was made for");
    for (size_t i = 0; i < writer->column_count; i++)
        writer->columns[i].incoming = hr_h5_values_of(file, rows, writer->columns[i].spec);
    HR_TRY(hr_h5_status(file, error));

    if (writer->chunk_rows == 0) {
        append_contiguous(writer, rows->rows, pool);
    } else {
        if (writer->stage_rows == 0)
            HR_TRY(allocate_stage(writer, pool, error));
        append_compressed(writer, rows->rows, pool);
    }
    return hr_h5_status(file, error);
}

hr_status hr_result_finish(hr_result_writer *writer, const hr_attributes *attributes,
                           const hr_result_summary *summaries, size_t summary_count,
                           hr_error *error)
{
    hr_h5_file *file = &writer->file;
    if (writer->rows_taken < writer->rows)
        hr_h5_fail(file, "it was given fewer rows than it was made for");
    if (hr_h5_failed(file))
        return close_writer(writer, false, error);
    hr_h5_enter();
    for (size_t i = 0; i < writer->column_count; i++)
        hr_h5_seal_dataset(file, writer->columns[i].dataset,
                           XXH3_64bits_digest(writer->columns[i].checksum));
    hr_h5_put_root(file, attributes);
    for (size_t i = 0; i < summary_count; i++) {
        char *name = hr_format(HR_H5_SUMMARY_FORMAT, summaries[i].step);
        hr_h5_put_bytes(file, file->id, name, &summaries[i].bytes);
        free(name);
    }
    hr_h5_leave();
    return close_writer(writer, true, error);
}

void hr_result_abandon(hr_result_writer *writer)
{
    hr_error ignored;
    if (writer)
        close_writer(writer, false, &ignored);
}
