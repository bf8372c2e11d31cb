#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "job/reach.h"
#include "run/work/sides.h"

enum { BATCH_BYTES = 1 << 22, READ_AHEAD_BYTES = 1 << 16 };

typedef struct {
    hr_side_piece head;
    const char *path;
    off_t offset; /* of what has not been read */

    /* Of a table's piece. */
    char *records;
    size_t next, buffered, unread;
} piece;

typedef struct {
    const hr_pipeline *pipeline;
    hr_result_writer *writer;
    hr_pool *pool;
    hr_strings paths;
    HR_LIST(piece) pieces;
    /* An input can have more units than a process may have open files. */
    const char *open_path;
    int file;
} merger;

/* Returns the bytes read, or -1. */
static ssize_t read_some(merger *self, const char *path, off_t offset, void *to, size_t bytes)
{
    if (self->open_path != path) {
        if (self->file >= 0)
            close(self->file);
        self->file = open(path, O_RDONLY | O_CLOEXEC);
        self->open_path = path;
    }
    if (self->file < 0)
        return -1;
    errno = EIO;
    return pread(self->file, to, bytes, offset);
}

static hr_status read_on(merger *self, piece *from, void *to, size_t bytes, hr_error *error)
{
    if (read_some(self, from->path, from->offset, to, bytes) != (ssize_t)bytes)
        return hr_output_failed(error, "read back", from->path);
    from->offset += (off_t)bytes;
    return HR_OK;
}

static hr_status list_pieces(merger *self, const char *path, hr_error *error)
{
    for (off_t offset = 0;;) {
        piece found = {.path = path, .offset = offset + (off_t)sizeof(hr_side_piece)};
        ssize_t bytes = read_some(self, path, offset, &found.head, sizeof found.head);
        if (bytes == 0)
            return HR_OK;
        if (bytes != sizeof found.head)
            return hr_output_failed(error, "read back", path);
        found.unread = found.head.rows;
        HR_PUSH(self->pieces, found);
        offset = found.offset + (off_t)found.head.bytes;
    }
}

/* Rasters. The pieces' windows fill the whole without overlapping. */

static hr_status fill_band(merger *self, size_t field, hr_window band, float *values,
                           hr_error *error)
{
    for (piece *from = self->pieces.items; from < self->pieces.items + self->pieces.count; from++) {
        hr_window own = from->head.window;
        if (from->head.field != field)
            continue;
        int64_t north = HR_MIN(own.north, band.north);
        int64_t end = HR_MAX(own.north - (int64_t)own.height, band.north - (int64_t)band.height);
        for (int64_t row = north; row > end; row--)
            HR_TRY(read_on(self, from,
                           values + (size_t)(band.north - row) * band.width +
                               (size_t)(own.west - band.west),
                           own.width * sizeof *values, error));
    }
    return HR_OK;
}

static hr_status merge_raster(merger *self, size_t field, const hr_field_spec *spec,
                              hr_window whole, hr_error *error)
{
    if (whole.height == 0)
        return HR_OK;
    size_t band_rows = HR_DIVIDE_UP(BATCH_BYTES / sizeof(float), whole.width);
    float *values = hr_alloc_data(band_rows * whole.width, sizeof *values, error);
    hr_status status = values ? HR_OK : HR_NO_MEMORY;
    for (size_t done = 0; done < whole.height && status == HR_OK; done += band_rows) {
        hr_window band = whole;
        band.north -= (int64_t)done;
        band.height = HR_MIN(band_rows, whole.height - done);
        status = fill_band(self, field, band, values, error);
        if (status == HR_OK)
            status =
                hr_result_append_field(self->writer, spec, values, band.height, self->pool, error);
    }
    free(values);
    return status;
}

/* Tables. */

typedef struct {
    merger *all;
    const hr_record_layout *layout;
    HR_LIST(piece *) heap; /* by their next keys; each has a record buffered */
    char *batch, *column;
    size_t batch_rows;
} table_merger;

static const char *next_record(const table_merger *self, const piece *from)
{
    return from->records + from->next * self->layout->bytes;
}

static bool precedes(const table_merger *self, size_t first, size_t second)
{
    return hr_compare_keys(next_record(self, self->heap.items[first]),
                           next_record(self, self->heap.items[second]),
                           self->layout->key_values) < 0;
}

static void sink(table_merger *self, size_t place)
{
    for (size_t child; (child = 2 * place + 1) < self->heap.count; place = child) {
        child += child + 1 < self->heap.count && precedes(self, child + 1, child);
        if (!precedes(self, child, place))
            return;
        piece *lower = self->heap.items[child];
        self->heap.items[child] = self->heap.items[place];
        self->heap.items[place] = lower;
    }
}

static hr_status refill(const table_merger *self, piece *from, hr_error *error)
{
    size_t bytes = self->layout->bytes;
    from->next = 0;
    from->buffered = HR_MIN(from->unread, HR_DIVIDE_UP(READ_AHEAD_BYTES, bytes));
    from->unread -= from->buffered;
    if (!from->records && !(from->records = hr_alloc_data(from->buffered, bytes, error)))
        return HR_NO_MEMORY;
    return read_on(self->all, from, from->records, from->buffered * bytes, error);
}

static hr_status take_least(table_merger *self, char *record, hr_error *error)
{
    piece *least = self->heap.items[0];
    memcpy(record, next_record(self, least), self->layout->bytes);
    if (++least->next == least->buffered) {
        if (least->unread > 0)
            HR_TRY(refill(self, least, error));
        else
            self->heap.items[0] = self->heap.items[--self->heap.count];
    }
    sink(self, 0);
    return HR_OK;
}

static hr_status append_batch(const table_merger *self, size_t rows, hr_error *error)
{
    size_t offset = hr_spec_row_bytes(self->layout->key);
    for (size_t i = 0; i < self->layout->fields.count; i++) {
        const hr_field_spec *spec = self->layout->fields.items[i];
        size_t bytes = hr_spec_row_bytes(spec);
        for (size_t row = 0; row < rows; row++)
            memcpy(self->column + row * bytes, self->batch + row * self->layout->bytes + offset,
                   bytes);
        HR_TRY(hr_result_append_field(self->all->writer, spec, self->column, rows, self->all->pool,
                                      error));
        offset += bytes;
    }
    return HR_OK;
}

static hr_status drain(table_merger *self, hr_error *error)
{
    for (size_t i = 0; i < self->heap.count; i++)
        HR_TRY(refill(self, self->heap.items[i], error));
    for (size_t i = self->heap.count / 2; i-- > 0;)
        sink(self, i);
    while (self->heap.count > 0) {
        size_t rows = 0;
        for (; rows < self->batch_rows && self->heap.count > 0; rows++)
            HR_TRY(take_least(self, self->batch + rows * self->layout->bytes, error));
        HR_TRY(append_batch(self, rows, error));
    }
    return HR_OK;
}

static hr_status merge_table(merger *all, size_t field, const hr_record_layout *layout,
                             hr_error *error)
{
    table_merger self = {
        .all = all, .layout = layout, .batch_rows = HR_DIVIDE_UP(BATCH_BYTES, layout->bytes)};
    for (size_t i = 0; i < all->pieces.count; i++)
        if (all->pieces.items[i].head.field == field)
            HR_PUSH(self.heap, &all->pieces.items[i]);
    self.batch = hr_alloc_data(self.batch_rows, layout->bytes, error);
    self.column = hr_alloc_data(self.batch_rows, layout->bytes, error);
    hr_status status = self.batch && self.column ? drain(&self, error) : HR_NO_MEMORY;
    free(self.column);
    free(self.batch);
    free(self.heap.items);
    return status;
}

hr_status hr_merge_sides(const hr_part *part, const hr_field_specs *fields,
                         const hr_window *windows, hr_result_writer *writer, hr_pool *pool,
                         hr_error *error)
{
    if (!hr_keeps_sides(part->pipeline))
        return HR_OK;
    merger self = {.pipeline = part->pipeline, .writer = writer, .pool = pool, .file = -1};
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < part->piece.parts; i++) {
        char *path = hr_unfinished_path(part, part->piece.unit - part->piece.part + i, "sides");
        HR_PUSH(self.paths, path);
        if (status == HR_OK)
            status = list_pieces(&self, path, error);
    }
    for (size_t i = 0; i < fields->count && status == HR_OK; i++) {
        hr_record_layout layout;
        if (hr_lay_out_records(part->pipeline, i, &layout))
            status = merge_table(&self, i, &layout, error);
        else if (hr_is_raster(fields->items[i]))
            status = merge_raster(&self, i, fields->items[i], windows[i], error);
        free(layout.fields.items);
    }
    if (self.file >= 0)
        close(self.file);
    for (size_t i = 0; i < self.paths.count; i++)
        unlink(self.paths.items[i]);
    for (size_t i = 0; i < self.pieces.count; i++)
        free(self.pieces.items[i].records);
    free(self.pieces.items);
    hr_strings_free(&self.paths);
    return status;
}
