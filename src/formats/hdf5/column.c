#include "formats/hdf5/column.h"

#include <stdlib.h>
#include <string.h>

#include "formats/float16.h"
#include "formats/hdf5/chunks.h"

enum {
    PIECE_BYTES = 256 << 10, /* hashed and then written while still in the cache */
    WRITE_BACK_BYTES = 1 << 20,
    PACKED_CHUNK_BYTES = 1 << 20, /* the most that HDF5's default chunk cache holds */
    PLAIN_CHUNK_BYTES = 64 << 10, /* the last is padded, so they are small */
    PLAIN_STAGE_CHUNKS = 4,
    MOST_STAGE_BYTES = 64 << 20,
    LEAST_PARALLEL_BYTES = 256 << 10,
};

size_t hr_column_chunk_rows(size_t row_bytes, bool deflate)
{
    size_t rows = 1;
    while (2 * rows * row_bytes <= (deflate ? PACKED_CHUNK_BYTES : PLAIN_CHUNK_BYTES))
        rows *= 2;
    return rows;
}

static void make_dataset(hr_column *column)
{
    hr_h5_storage storage = {column->rows, column->chunk_rows, column->deflate, column->rows_of};
    hr_h5_enter();
    bool is_drafted = column->file->draft != NULL;
    column->dataset = is_drafted
                          ? hr_h5_make_drafted_dataset(column->file, column->spec, column->type,
                                                       storage, &column->offset)
                          : hr_h5_make_dataset(column->file, column->group, column->spec,
                                               hr_h5_type(column->type), storage);
    if (!is_drafted && column->chunk_rows == 0 && column->rows > 0)
        column->offset =
            (uint64_t)hr_h5_check(column->file, (int64_t)H5Dget_offset(column->dataset));
    column->written_back = column->offset;
    hr_h5_leave();
}

void hr_column_open(hr_column *column)
{
    column->row_bytes = hr_spec_width(column->spec) * hr_type_size(column->type);
    column->checksum = hr_checksum_create();
    if (column->rows != H5S_UNLIMITED && column->type != HR_TEXT)
        make_dataset(column);
}

void hr_column_free(hr_column *column)
{
    hr_checksum_free(column->checksum);
    free(column->staged);
    free(column->packed);
    free(column->texts.items);
}

/* Only whole pieces, as writing to a page on its way to the disk can mean waiting for it. */
static void write_back(hr_column *column, uint64_t end)
{
    end -= end % PIECE_BYTES;
    if (end >= column->written_back + WRITE_BACK_BYTES) {
        hr_disk_write_back(&column->file->disk, column->written_back, end - column->written_back);
        column->written_back = end;
    }
}

/* Writes the next incoming rows to their place in the file. */
static void write_incoming(hr_column *column, uint64_t offset, size_t rows)
{
    size_t size = rows * column->row_bytes;
    bool narrowed = column->incoming_type != column->type;
    uint16_t *halves = narrowed ? hr_must(malloc(HR_MIN(size, PIECE_BYTES))) : NULL;
    for (size_t done = 0; done < size;) {
        /* Pieces that are aligned in the file get larger pages in the system's cache. */
        size_t misaligned = (offset + done) % PIECE_BYTES / sizeof *halves * sizeof *halves;
        size_t piece_size = HR_MIN(size - done, PIECE_BYTES - misaligned);
        const void *piece = column->incoming + done;
        if (halves) {
            hr_to_float16((const float *)column->incoming + done / 2, piece_size / 2, halves);
            piece = halves;
        }
        hr_checksum_add(column->checksum, piece, piece_size);
        if (!hr_disk_write(&column->file->disk, offset + done, piece, piece_size))
            break;
        done += piece_size;
        write_back(column, offset + done);
    }
    free(halves);
    column->incoming += narrowed ? 2 * size : size;
    column->rows_taken += rows;
}

/* Copies the next incoming rows to memory, as they are stored. */
static void copy_incoming(hr_column *column, void *place, size_t rows)
{
    size_t size = rows * column->row_bytes;
    bool narrowed = column->incoming_type != column->type;
    for (size_t done = 0; done < size; done += PIECE_BYTES) {
        size_t piece_size = HR_MIN(size - done, PIECE_BYTES);
        void *piece = (char *)place + done;
        if (narrowed)
            hr_to_float16((const float *)column->incoming + done / 2, piece_size / 2, piece);
        else
            memcpy(piece, column->incoming + done, piece_size);
        hr_checksum_add(column->checksum, piece, piece_size);
    }
    column->incoming += narrowed ? 2 * size : size;
    column->rows_taken += rows;
}

static void stage_incoming(hr_column *column, size_t rows)
{
    copy_incoming(column, column->staged + column->staged_rows * column->row_bytes, rows);
    column->staged_rows += rows;
}

static void hold_texts(hr_column *column, size_t rows)
{
    const char *const *texts = (const char *const *)column->incoming;
    for (size_t i = 0; i < rows * hr_spec_width(column->spec); i++)
        hr_put_as_utf8(&column->texts, texts[i]);
    column->incoming += rows * column->row_bytes;
    column->rows_taken += rows;
}

/* Needs the lock. */
static void store_chunk(hr_column *column, uint64_t first, size_t rows, const void *bytes,
                        size_t size)
{
    hsize_t corner[1 + HR_MAX_ROW_DIMENSIONS] = {first};
    if (!column->dataset)
        make_dataset(column);
    if (column->rows == H5S_UNLIMITED)
        hr_h5_set_rows(column->file, column->dataset, column->spec, first + rows);
    hr_h5_check(column->file, H5Dwrite_chunk(column->dataset, H5P_DEFAULT, 0, corner, size, bytes));
}

static size_t chunk_bytes(const hr_column *column)
{
    return column->chunk_rows * column->row_bytes;
}

/* Has HDF5 find a place for a plain chunk, to be filled outside its lock. `room` is any memory of
 * the chunk's size. Returns 0 on failure. */
static uint64_t place_chunk(hr_column *column, uint64_t first, size_t rows, const void *room)
{
    hr_disk *disk = &column->file->disk;
    hr_h5_enter();
    disk->withheld = room;
    disk->withheld_at = 0;
    store_chunk(column, first, rows, room, chunk_bytes(column));
    disk->withheld = NULL;
    uint64_t offset = disk->withheld_at;
    if (offset == 0)
        hr_h5_fail(column->file, "HDF5 gave a chunk no place");
    hr_h5_leave();
    return offset;
}

static size_t staged_chunks(const hr_column *column)
{
    return HR_DIVIDE_UP(column->staged_rows, column->chunk_rows);
}

static size_t rows_in_chunk(const hr_column *column, size_t chunk)
{
    return HR_MIN(column->chunk_rows, column->staged_rows - chunk * column->chunk_rows);
}

static void pack_chunk(hr_column *column, size_t chunk)
{
    size_t size = chunk_bytes(column);
    size_t used = rows_in_chunk(column, chunk) * column->row_bytes;
    unsigned char *values = column->staged + chunk * size;
    memset(values + used, 0, size - used);
    column->packed_size[chunk] = hr_chunk_pack(values, size, hr_type_size(column->type),
                                               column->packed + chunk * hr_chunk_bound(size));
}

static void store_staged_chunk(hr_column *column, size_t chunk)
{
    uint64_t first = column->rows_taken - column->staged_rows + chunk * column->chunk_rows;
    size_t rows = rows_in_chunk(column, chunk);
    size_t size = chunk_bytes(column);
    if (column->deflate) {
        hr_h5_enter();
        store_chunk(column, first, rows, column->packed + chunk * hr_chunk_bound(size),
                    column->packed_size[chunk]);
        hr_h5_leave();
        return;
    }
    /* A last chunk is written whole, since it may be the end of the file. */
    unsigned char *values = column->staged + chunk * size;
    memset(values + rows * column->row_bytes, 0, size - rows * column->row_bytes);
    uint64_t offset = place_chunk(column, first, rows, values);
    if (offset > 0)
        hr_disk_write(&column->file->disk, offset, values, size);
}

typedef struct {
    hr_column *column;
    size_t chunk;
} staged_chunk;

static void pack_listed(void *context, size_t index)
{
    staged_chunk *listed = (staged_chunk *)context + index;
    if (listed->column->deflate)
        pack_chunk(listed->column, listed->chunk);
}

static bool is_due(const hr_column *column)
{
    return column->staged_rows > 0 &&
           (column->staged_rows == column->stage_rows || column->rows_taken == column->rows);
}

static void store_due(hr_column *columns, size_t count, hr_pool *pool)
{
    size_t most_chunks = 0;
    for (size_t i = 0; i < count; i++)
        if (is_due(&columns[i]))
            most_chunks = HR_MAX(most_chunks, staged_chunks(&columns[i]));
    if (most_chunks == 0)
        return;
    HR_LIST(staged_chunk) due = {0};
    for (size_t chunk = 0; chunk < most_chunks; chunk++)
        for (size_t i = 0; i < count; i++)
            if (is_due(&columns[i]) && chunk < staged_chunks(&columns[i]))
                HR_PUSH(due, (staged_chunk){&columns[i], chunk});
    hr_parallel_for(pool, due.count, pack_listed, due.items);

    hr_h5_file *file = columns->file;
    uint64_t size_before = file->disk.size;
    for (size_t i = 0; i < due.count && !hr_h5_failed(file); i++)
        store_staged_chunk(due.items[i].column, due.items[i].chunk);
    for (size_t i = 0; i < due.count; i++)
        due.items[i].column->staged_rows = 0;
    if (columns->rows_taken < columns->rows && file->disk.size > size_before)
        hr_disk_write_back(&file->disk, size_before, file->disk.size - size_before);
    free(due.items);
}

/* A plain row that is a chunk by itself goes from the caller's memory to the file. */
static bool is_written_by_row(const hr_column *column)
{
    return column->chunk_rows == 1 && !column->deflate;
}

static bool is_staged(const hr_column *column)
{
    return column->chunk_rows > 0 && !is_written_by_row(column);
}

static hr_status allocate_stage(hr_column *column, const hr_pool *pool, hr_error *error)
{
    size_t size = chunk_bytes(column);
    size_t chunks = column->deflate ? (size_t)hr_pool_width(pool) : PLAIN_STAGE_CHUNKS;
    chunks = HR_MIN(chunks, HR_MIN(HR_MOST_STAGED_CHUNKS, HR_DIVIDE_UP(MOST_STAGE_BYTES, size)));
    chunks = HR_MIN(chunks, (column->rows - 1) / column->chunk_rows + 1);
    free(column->staged);
    free(column->packed);
    column->staged = hr_alloc_data(chunks, size, error);
    column->packed = hr_alloc_data(column->deflate ? chunks : 0, hr_chunk_bound(size), error);
    if (!column->staged || !column->packed)
        return HR_NO_MEMORY;
    column->stage_rows = chunks * column->chunk_rows;
    return HR_OK;
}

static void write_rows(hr_column *column, size_t rows)
{
    for (size_t i = 0; i < rows && !hr_h5_failed(column->file); i++) {
        uint64_t offset = place_chunk(column, column->rows_taken, 1, column->incoming);
        /* What write_back left of the last row goes with this one, unless others lie between. */
        if (offset > column->written_back + 2 * (uint64_t)WRITE_BACK_BYTES)
            column->written_back = offset;
        if (offset == 0)
            return;
        hr_disk *disk = &column->file->disk;
        hr_room *room = hr_disk_room(disk, offset, column->row_bytes);
        if (room) {
            copy_incoming(column, room->bytes, 1);
            hr_disk_send(room);
            continue;
        }
        if (column->row_bytes >= PIECE_BYTES)
            hr_disk_reserve(disk, offset, column->row_bytes);
        write_incoming(column, offset, 1);
    }
}

void hr_column_adopt_row(hr_column *column, uint64_t offset)
{
    if (!column->dataset)
        make_dataset(column); /* first, or its attributes' texts would take the offer */
    column->file->disk.offered = offset;
    if (place_chunk(column, column->rows_taken++, 1, column->incoming) != offset)
        hr_h5_fail(column->file, "HDF5 gave a chunk another place than its own");
    hr_checksum_add(column->checksum, column->incoming, column->row_bytes);
}

typedef struct {
    hr_column *columns;
    size_t rows;
} intake;

static void take_rows(void *context, size_t index)
{
    const intake *taken = context;
    hr_column *column = &taken->columns[index];
    if (column->type == HR_TEXT)
        hold_texts(column, taken->rows);
    else if (column->chunk_rows == 0)
        write_incoming(column, column->offset + column->rows_taken * column->row_bytes,
                       taken->rows);
    else if (is_staged(column))
        stage_incoming(column, taken->rows);
}

hr_status hr_columns_append(hr_column *columns, size_t count, size_t rows, hr_pool *pool,
                            hr_error *error)
{
    size_t row_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        row_bytes += columns[i].row_bytes;
        if (is_staged(&columns[i]) && columns[i].stage_rows == 0)
            HR_TRY(allocate_stage(&columns[i], pool, error));
    }
    while (count > 0 && rows > 0 && !hr_h5_failed(columns->file)) {
        intake taken = {columns, rows};
        for (size_t i = 0; i < count; i++)
            if (is_staged(&columns[i]))
                taken.rows = HR_MIN(taken.rows, columns[i].stage_rows - columns[i].staged_rows);
        hr_parallel_for(taken.rows * row_bytes < LEAST_PARALLEL_BYTES ? NULL : pool, count,
                        take_rows, &taken);
        for (size_t i = 0; i < count; i++)
            if (is_written_by_row(&columns[i]))
                write_rows(&columns[i], taken.rows);
        store_due(columns, count, pool);
        rows -= taken.rows;
    }
    return HR_OK;
}

static void store_texts(hr_column *column)
{
    size_t count = column->rows_taken * hr_spec_width(column->spec);
    const char **texts = HR_NEW(const char *, count);
    hr_cursor cursor = hr_cursor_over(&column->texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = hr_take_text(&cursor);
    hr_checksum_add(column->checksum, column->texts.items, column->texts.count);
    hr_h5_enter();
    if (count > 0)
        hr_h5_check(column->file, H5Dwrite(column->dataset, hr_h5()->text, H5S_ALL, H5S_ALL,
                                           H5P_DEFAULT, (const void *)texts));
    hr_h5_leave();
    free((void *)texts);
}

void hr_column_flush(hr_column *column)
{
    if (!column->dataset) {
        /* Nothing is stored yet, so it can be laid out as if its length had been known. */
        column->rows = column->rows_taken;
        column->chunk_rows = column->deflate ? HR_MIN(column->chunk_rows, column->rows) : 0;
        make_dataset(column);
    }
    if (column->type == HR_TEXT) {
        store_texts(column);
    } else if (column->staged_rows > 0 && column->chunk_rows == 0) {
        hr_disk_write(&column->file->disk, column->offset, column->staged,
                      column->staged_rows * column->row_bytes);
    } else {
        column->stage_rows = column->staged_rows;
        store_due(column, 1, NULL);
    }
}
