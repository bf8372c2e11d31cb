/* The points of a copy. A few chunks at a time are decoded in parallel, changed in order, and
 * encoded in parallel. Where it can, a chunk keeps the layers that no change touches. */
#include "formats/las/rewrite.h"

#include <stdlib.h>

#include "base/files.h"
#include "formats/las/envelope.h"
#include "formats/las/laz.h"

enum { USUAL_CHUNK_ROWS = 50000, MOST_CHUNK_BYTES = 1 << 24, MOST_CHUNKS_AT_ONCE = 8 };
enum { LEGACY_CLASS_AT = 15, LEGACY_CLASS_BITS = 31, CLASS_AT = 16 };

struct hr_las_records {
    const hr_las_envelope *envelope;
    const hr_las_extra *extras;
    unsigned char *bytes;
    size_t count;
    uint8_t unfit_class; /* 0 for none */
};

typedef struct {
    size_t first, rows; /* of the waiting records */
    hr_bytes bytes;
    hr_status status;
    hr_error error;
} encoded_chunk;

typedef struct {
    const hr_las_file *source;
    const hr_las_changes *changes;
    const char *path;
    FILE *out;
    hr_las_envelope envelope;
    size_t chunk_rows, batch_rows;
    bool revises;           /* the source's chunks, in place of encoding new ones */
    unsigned char *decoded; /* room for a batch of the source's records */
    hr_las_records waiting;
    encoded_chunk encoded[MOST_CHUNKS_AT_ONCE];
    hr_status status; /* of the writing, which goes on inside the reader's calls */
    hr_error *error;
} copying;

static unsigned char *record_at(const hr_las_records *records, size_t index)
{
    return records->bytes + index * records->envelope->header.record_size;
}

static bool is_legacy(const hr_las_records *records)
{
    return records->envelope->header.format < HR_LAS_FIRST_EXTENDED_FORMAT;
}

uint8_t hr_las_class(const hr_las_records *records, size_t index)
{
    const unsigned char *record = record_at(records, index);
    return is_legacy(records) ? record[LEGACY_CLASS_AT] & LEGACY_CLASS_BITS : record[CLASS_AT];
}

void hr_las_set_class(hr_las_records *records, size_t index, uint8_t code)
{
    unsigned char *record = record_at(records, index);
    if (!is_legacy(records))
        record[CLASS_AT] = code;
    else if (code > LEGACY_CLASS_BITS)
        records->unfit_class = code;
    else
        record[LEGACY_CLASS_AT] = (record[LEGACY_CLASS_AT] & ~LEGACY_CLASS_BITS) | code;
}

void hr_las_set_colour(hr_las_records *records, size_t index, const uint16_t rgb[3])
{
    size_t at = hr_las_formats[records->envelope->header.format].rgb_at;
    for (size_t i = 0; i < 3; i++)
        hr_set_le(record_at(records, index) + at + 2 * i, 2, rgb[i]);
}

static inline void set_values(unsigned char *to, size_t record_size, const unsigned char *from,
                              size_t stride, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++, to += record_size, from += stride) {
        unsigned char value[sizeof(double)];
        for (size_t byte = 0; byte < size; byte++)
            value[byte] = from[BYTE_ORDER == LITTLE_ENDIAN ? byte : size - 1 - byte];
        memcpy(to, value, size);
    }
}

void hr_las_set_extra(hr_las_records *records, size_t extra, const void *values, size_t stride)
{
    size_t size = hr_type_size(records->extras[extra].type);
    size_t record_size = records->envelope->header.record_size;
    unsigned char *first = records->bytes + records->envelope->extra_at[extra];
    /* A constant size makes the common copy a single move. */
    if (size == sizeof(float))
        set_values(first, record_size, values, stride, records->count, sizeof(float));
    else
        set_values(first, record_size, values, stride, records->count,
                   HR_MIN(size, sizeof(double)));
}

/* A format with colour is its twin without, and some bytes put in. */
static void widen(const hr_las_header *old, const unsigned char *from, const hr_las_header *header,
                  unsigned char *to)
{
    size_t added = (size_t)hr_las_formats[header->format].size - hr_las_formats[old->format].size;
    size_t before = added ? hr_las_formats[header->format].rgb_at : old->record_size;
    memset(to + before, 0, header->record_size - before);
    memcpy(to, from, before);
    memcpy(to + before + added, from + before, old->record_size - before);
}

static void encode_chunk(void *context, size_t index)
{
    copying *self = context;
    encoded_chunk *chunk = &self->encoded[index];
    const hr_las_header *header = &self->envelope.header;
    const unsigned char *records = record_at(&self->waiting, chunk->first);
    chunk->bytes.count = 0;
    if (self->revises)
        chunk->status = hr_laz_revise_chunk(
            self->source, &self->source->chunks.items[self->envelope.chunks.count + index], header,
            records, &chunk->bytes, &chunk->error);
    else
        chunk->status =
            hr_laz_encode_chunk(header, (uint32_t)HR_MAX(chunk->rows, self->chunk_rows), records,
                                chunk->rows, &chunk->bytes, NULL, &chunk->error);
}

/* Returns how many chunks the waiting records make. */
static size_t cut_chunks(copying *self)
{
    size_t count = 0;
    for (size_t first = 0; first < self->waiting.count; first += self->encoded[count++].rows) {
        self->encoded[count].first = first;
        self->encoded[count].rows =
            self->envelope.is_copc
                ? self->source->chunks.items[self->envelope.chunks.count + count].rows
                : HR_MIN(self->chunk_rows, self->waiting.count - first);
    }
    return count;
}

static hr_status write_chunks(copying *self)
{
    size_t count = cut_chunks(self);
    hr_parallel_for(self->changes->pool, count, encode_chunk, self);
    for (const encoded_chunk *chunk = self->encoded; chunk < self->encoded + count; chunk++) {
        if (chunk->status != HR_OK)
            return HR_FAIL(self->error, chunk->status, "%s", chunk->error.text);
        HR_PUSH(self->envelope.chunks, (hr_laz_chunk){.at = (uint64_t)ftello(self->out),
                                                      .size = chunk->bytes.count,
                                                      .rows = chunk->rows});
        (void)fwrite(chunk->bytes.items, 1, chunk->bytes.count, self->out);
    }
    return HR_OK;
}

static hr_status write_waiting(copying *self)
{
    hr_las_header *header = &self->envelope.header;
    hr_las_records *records = &self->waiting;
    if (records->count == 0)
        return HR_OK;
    HR_TRY(self->changes->change(self->changes->context, header->count, records->count, records,
                                 self->error));
    if (records->unfit_class)
        return HR_FAIL(self->error, HR_BAD_INPUT,
                       "point format %d has no class %d; convert the input to format 6 or later",
                       header->format, records->unfit_class);
    for (size_t i = 0; i < records->count; i++) {
        hr_las_point point;
        hr_las_unpack_point(header->format, record_at(records, i), &point);
        hr_las_count_point(header, &point);
    }
    if (header->compressed)
        HR_TRY(write_chunks(self));
    else
        (void)fwrite(records->bytes, header->record_size, records->count, self->out);
    records->count = 0;
    return ferror(self->out) ? hr_output_failed(self->error, "write", self->path) : HR_OK;
}

static void take_in_order(void *context, size_t row, const unsigned char *records, size_t count)
{
    (void)row;
    copying *self = context;
    const hr_las_header *old = &self->source->header;
    for (size_t i = 0; i < count && self->status == HR_OK; i++) {
        widen(old, records + i * old->record_size, &self->envelope.header,
              record_at(&self->waiting, self->waiting.count++));
        if (self->waiting.count == self->batch_rows)
            self->status = write_waiting(self);
    }
}

static void take_in_any_order(void *context, size_t row, const unsigned char *records, size_t count)
{
    copying *self = context;
    size_t size = self->source->header.record_size;
    memcpy(self->decoded + row * size, records, count * size);
}

/* The rows of as many whole chunks as fit a batch, but of at least one. */
static uint64_t next_rows(const copying *self, uint64_t row, size_t *chunk)
{
    const hr_las_file *source = self->source;
    if (!source->header.compressed)
        return HR_MIN(self->batch_rows, source->header.count - row);
    uint64_t rows = 0;
    size_t end = HR_MIN(source->chunks.count,
                        self->envelope.is_copc ? *chunk + MOST_CHUNKS_AT_ONCE : SIZE_MAX);
    while (*chunk < end &&
           (rows == 0 || rows + source->chunks.items[*chunk].rows <= self->batch_rows))
        rows += source->chunks.items[(*chunk)++].rows;
    return rows;
}

static hr_status copy_points(copying *self)
{
    size_t chunk = 0;
    for (uint64_t row = 0, rows; row < self->source->header.count; row += rows) {
        rows = next_rows(self, row, &chunk);
        /* More than a batch is a single chunk, whose points come in order. */
        bool fits = rows <= self->batch_rows;
        hr_las_request request = {
            .first_row = row,
            .rows = rows,
            .pool = fits ? self->changes->pool : NULL,
            .context = self,
            .take_records = fits ? take_in_any_order : take_in_order,
            .skipped_layers =
                self->revises ? hr_laz_unrevised_layers(self->source->header.format) : 0};
        HR_TRY(hr_las_read(self->source, &request, self->error));
        if (fits)
            take_in_order(self, 0, self->decoded, rows);
        HR_TRY(self->status);
        if (self->envelope.is_copc)
            HR_TRY(write_waiting(self));
    }
    return write_waiting(self);
}

/* Writes the table, and its position before the first chunk. */
static hr_status write_chunk_table(copying *self)
{
    const hr_las_envelope *envelope = &self->envelope;
    unsigned char position[8], head[8] = {0};
    hr_bytes table = {0};
    hr_set_le(position, 8, (uint64_t)ftello(self->out));
    hr_set_le(head + 4, 4, envelope->chunks.count);
    HR_PUT(&table, head);
    hr_laz_encode_table(envelope->chunks.items, envelope->chunks.count, envelope->is_copc, &table);
    bool written = fwrite(table.items, table.count, 1, self->out) == 1 &&
                   fseeko(self->out, self->envelope.header.points_at, SEEK_SET) == 0 &&
                   fwrite(position, sizeof position, 1, self->out) == 1 &&
                   fseeko(self->out, 0, SEEK_END) == 0;
    free(table.items);
    return written ? HR_OK : hr_output_failed(self->error, "write", self->path);
}

static bool keeps_chunks(const copying *self)
{
    const hr_laz_chunk *chunks = self->source->chunks.items;
    for (size_t i = 0, count = self->source->chunks.count; i < count && !self->envelope.is_copc;
         i++)
        if (i + 1 < count ? chunks[i].rows != self->chunk_rows : chunks[i].rows > self->chunk_rows)
            return false;
    return true;
}

static hr_status start_file(copying *self)
{
    const hr_las_header *header = &self->envelope.header;
    hr_bytes laszip = {0};
    hr_status status = HR_OK;
    if (header->compressed)
        status = hr_laz_encode_chunk(header, (uint32_t)self->chunk_rows, NULL, 0,
                                     &self->encoded[0].bytes, &laszip, self->error);
    if (laszip.count > 0 && self->envelope.is_copc)
        hr_set_le(laszip.items + HR_LAZ_CHUNK_ROWS_AT, 4, UINT32_MAX); /* which means variable */
    if (status == HR_OK) {
        self->revises = !self->changes->needs_colour && keeps_chunks(self) &&
                        hr_laz_can_revise(self->source, header, &laszip);
        status = hr_las_open_envelope(&self->envelope, &laszip, self->out, self->error);
    }
    if (header->compressed)
        (void)fwrite(&(uint64_t){0}, sizeof(uint64_t), 1, self->out);
    free(laszip.items);
    return status;
}

static hr_status make_room(copying *self)
{
    const hr_las_header *old = &self->source->header, *header = &self->envelope.header;
    size_t chunks = (size_t)HR_MIN(hr_pool_width(self->changes->pool), MOST_CHUNKS_AT_ONCE);
    self->chunk_rows = (size_t)HR_MIN(USUAL_CHUNK_ROWS, MOST_CHUNK_BYTES / header->record_size);
    self->batch_rows = chunks * self->chunk_rows;
    for (size_t i = 0; i < self->source->chunks.count && self->envelope.is_copc; i++)
        self->batch_rows = HR_MAX(self->batch_rows, self->source->chunks.items[i].rows);
    size_t rows = HR_MIN(self->batch_rows, old->count);
    self->decoded = hr_alloc_data(rows, old->record_size, self->error);
    self->waiting =
        (hr_las_records){&self->envelope, self->changes->extras,
                         .bytes = hr_alloc_data(rows, header->record_size, self->error)};
    return self->decoded && self->waiting.bytes ? HR_OK : HR_NO_MEMORY;
}

static hr_status copy_file(copying *self)
{
    HR_TRY(hr_las_plan_envelope(self->source, self->changes, &self->envelope, self->error));
    HR_TRY(make_room(self));
    self->out = fopen(self->path, "wbe");
    if (!self->out)
        return hr_output_failed(self->error, "create", self->path);
    HR_TRY(start_file(self));
    HR_TRY(copy_points(self));
    if (self->changes->compressed)
        HR_TRY(write_chunk_table(self));
    HR_TRY(hr_las_close_envelope(&self->envelope, self->out, self->error));
    return ferror(self->out) ? hr_output_failed(self->error, "write", self->path) : HR_OK;
}

hr_status hr_las_rewrite(const hr_las_file *file, const hr_las_changes *changes, const char *path,
                         hr_error *error)
{
    copying self = {.source = file, .changes = changes, .path = path, .error = error};
    hr_status status = copy_file(&self);
    if (self.out && fclose(self.out) != 0 && status == HR_OK)
        status = hr_output_failed(error, "write", path);
    for (size_t i = 0; i < MOST_CHUNKS_AT_ONCE; i++)
        free(self.encoded[i].bytes.items);
    free(self.decoded);
    free(self.waiting.bytes);
    hr_las_free_envelope(&self.envelope);
    return status;
}
