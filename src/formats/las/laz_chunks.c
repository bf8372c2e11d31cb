/* Finding a LAZ file's chunks. COPC needs nothing more: each of its nodes is a chunk. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/las/laz.h"

#define VARIABLE_ROWS UINT32_MAX

enum {
    VARIABLE_ROWS_PER_CUT = 1 << 18, /* several nodes, as one at each end is decoded twice */
    MOST_CHUNKS = 1 << 22,
    MOST_CHUNK_ROWS = INT32_MAX,
    MOST_ROWS_PER_BYTE = 4096, /* more than the code's precision lets any points reach */
    MOST_TABLE_BYTES_PER_CHUNK = 16,
};

enum {
    ITEM_BYTES = 0,
    ITEM_POINT = 6,
    ITEM_TIME,
    ITEM_RGB,
    ITEM_WAVEFORM,
    ITEM_POINT_14,
    ITEM_RGB_14,
    ITEM_RGB_NIR_14,
    ITEM_WAVEFORM_14,
    ITEM_BYTES_14,
};

typedef struct {
    unsigned type, size;
} item;

static size_t expected_items(const hr_las_header *header, item *items)
{
    hr_las_format has = hr_las_formats[header->format];
    bool extended = header->format >= HR_LAS_FIRST_EXTENDED_FORMAT;
    size_t count = 0;
    items[count++] = extended ? (item){ITEM_POINT_14, 30} : (item){ITEM_POINT, 20};
    if (has.time_at && !extended)
        items[count++] = (item){ITEM_TIME, 8};
    if (has.nir_at)
        items[count++] = (item){ITEM_RGB_NIR_14, 8};
    else if (has.rgb_at)
        items[count++] = (item){extended ? ITEM_RGB_14 : ITEM_RGB, 6};
    if (has.waveform_at)
        items[count++] = (item){extended ? ITEM_WAVEFORM_14 : ITEM_WAVEFORM, 29};
    if (header->record_size > has.size)
        items[count++] =
            (item){extended ? ITEM_BYTES_14 : ITEM_BYTES, (unsigned)header->record_size - has.size};
    return count;
}

static bool items_fit_format(const hr_las_file *file)
{
    item items[HR_LAZ_MOST_ITEMS];
    size_t count = expected_items(&file->header, items);
    uint64_t oldest = file->header.format < HR_LAS_FIRST_EXTENDED_FORMAT ? 1 : 3;
    if (file->laszip.count < HR_LAZ_ITEMS_AT + count * HR_LAZ_ITEM_SIZE ||
        hr_get_le(file->laszip.items + HR_LAZ_ITEM_COUNT_AT, 2) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const unsigned char *stated = file->laszip.items + HR_LAZ_ITEMS_AT + i * HR_LAZ_ITEM_SIZE;
        uint64_t version = hr_get_le(stated + 4, 2);
        if (hr_get_le(stated, 2) != items[i].type || hr_get_le(stated + 2, 2) != items[i].size ||
            (version != oldest && version != oldest + 1))
            return false;
    }
    return true;
}

static uint64_t scheme_of(const hr_las_file *file)
{
    return hr_get_le(file->laszip.items + HR_LAZ_SCHEME_AT, 2);
}

static uint64_t chunk_rows_of(const hr_las_file *file)
{
    return hr_get_le(file->laszip.items + HR_LAZ_CHUNK_ROWS_AT, 4);
}

static bool scheme_fits_format(const hr_las_file *file)
{
    bool extended = file->header.format >= HR_LAS_FIRST_EXTENDED_FORMAT;
    if (scheme_of(file) == HR_LAZ_UNCHUNKED)
        return !extended;
    return chunk_rows_of(file) > 0 &&
           scheme_of(file) == (extended ? HR_LAZ_LAYERED : HR_LAZ_POINTWISE);
}

/* The waveforms of formats 4 and 5 have one coding. laz-rs calls it version 2; LASzip insists on 1.
 */
static void correct_waveform_version(hr_las_file *file)
{
    item items[HR_LAZ_MOST_ITEMS];
    size_t count = expected_items(&file->header, items);
    for (size_t i = 0; i < count; i++)
        if (items[i].type == ITEM_WAVEFORM)
            hr_set_le(file->laszip.items + HR_LAZ_ITEMS_AT + i * HR_LAZ_ITEM_SIZE + 4, 2, 1);
}

hr_status hr_laz_check_description(hr_las_file *file, hr_error *error)
{
    if (file->laszip.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the header is corrupt: the points are compressed but no record says how");
    if (!items_fit_format(file) || !scheme_fits_format(file))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its LAZ compression is unknown, or does not fit point format %d with "
                       "records of %d bytes",
                       file->header.format, file->header.record_size);
    correct_waveform_version(file);
    if (scheme_of(file) == HR_LAZ_UNCHUNKED)
        file->rows_per_cut = 0;
    else if (chunk_rows_of(file) == VARIABLE_ROWS)
        file->rows_per_cut = VARIABLE_ROWS_PER_CUT;
    else
        file->rows_per_cut = chunk_rows_of(file);
    return HR_OK;
}

/* The points start with the table's position, unless a writer that could not seek left -1 there
 * and put the position last. */
static hr_status find_table(const hr_las_file *file, uint64_t *table_at, hr_error *error)
{
    unsigned char position[8];
    HR_TRY(hr_las_read_bytes(file, file->header.points_at, position, 8, error));
    if (hr_get_le(position, 8) == UINT64_MAX)
        HR_TRY(hr_las_read_bytes(file, file->size - 8, position, 8, error));
    *table_at = hr_get_le(position, 8);
    if (*table_at < (uint64_t)file->header.points_at + 8)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is unfinished: its writer stopped before the LAZ chunk table");
    if (*table_at > file->size - 8)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is truncated: it has %" PRIu64 " bytes, but its LAZ chunk table "
                       "should follow byte %" PRIu64,
                       file->size, *table_at);
    return HR_OK;
}

static hr_status corrupt_table(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT, "the LAZ chunk table is truncated or corrupt");
}

static hr_status read_table(hr_las_file *file, uint64_t table_at, hr_error *error)
{
    unsigned char head[8];
    HR_TRY(hr_las_read_bytes(file, table_at, head, sizeof head, error));
    uint64_t version = hr_get_le(head, 4), count = hr_get_le(head + 4, 4);
    if (version != 0 || count > HR_MIN(MOST_CHUNKS, table_at))
        return corrupt_table(error);
    if (count == 0)
        return HR_OK;

    size_t size = HR_MIN(file->size - table_at - 8, (count + 1) * MOST_TABLE_BYTES_PER_CHUNK);
    unsigned char *coded = HR_NEW(unsigned char, size + 1);
    file->chunks.items =
        hr_grow(file->chunks.items, &file->chunks.capacity, count, sizeof(hr_laz_chunk));
    file->chunks.count = count;
    hr_status status = hr_las_read_bytes(file, table_at + 8, coded, size, error);
    if (status == HR_OK && !hr_laz_decode_table(coded, size, chunk_rows_of(file) == VARIABLE_ROWS,
                                                file->chunks.items, count))
        status = corrupt_table(error);
    free(coded);
    return status;
}

/* Gives the chunks their positions, and drops those too short for a point: some writers end with
 * one. */
static hr_status place_chunks(hr_las_file *file, uint64_t table_at, hr_error *error)
{
    uint64_t at = (uint64_t)file->header.points_at + 8;
    size_t kept = 0;
    for (size_t i = 0; i < file->chunks.count; i++) {
        hr_laz_chunk chunk = file->chunks.items[i];
        chunk.at = at;
        at += chunk.size;
        if (chunk.size >= file->header.record_size)
            file->chunks.items[kept++] = chunk;
    }
    file->chunks.count = kept;
    return at > table_at || table_at - at >= file->header.record_size ? corrupt_table(error)
                                                                      : HR_OK;
}

/* Only decoding tells how many points a last pointwise chunk has; a layered one states it. */
static hr_status count_fixed_chunks(hr_las_file *file, uint64_t chunk_rows, hr_error *error)
{
    if (file->chunks.count == 0)
        return HR_OK;
    for (size_t i = 0; i < file->chunks.count; i++)
        file->chunks.items[i].rows = chunk_rows;
    hr_laz_chunk *last = &file->chunks.items[file->chunks.count - 1];
    uint64_t before = (file->chunks.count - 1) * chunk_rows;
    if (scheme_of(file) == HR_LAZ_LAYERED) {
        unsigned char stated[4];
        HR_TRY(hr_las_read_bytes(file, last->at + file->header.record_size, stated, 4, error));
        last->rows = hr_get_le(stated, 4);
    } else {
        last->rows = HR_MIN(HR_MAX(file->header.count, before + 1) - before, chunk_rows);
    }
    return HR_OK;
}

static hr_status number_rows(hr_las_file *file, hr_error *error)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < file->chunks.count; i++) {
        hr_laz_chunk *chunk = &file->chunks.items[i];
        if (chunk->rows > MOST_CHUNK_ROWS || chunk->rows / MOST_ROWS_PER_BYTE > chunk->size)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the file is corrupt: a LAZ chunk of %" PRIu64
                           " bytes cannot hold %" PRIu64 " points",
                           chunk->size, chunk->rows);
        chunk->first_row = rows;
        rows += chunk->rows;
    }
    if (rows != file->header.count)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the header is unfinished or wrong: it counts %" PRIu64
                       " points but the LAZ chunks hold %s",
                       file->header.count, rows > file->header.count ? "more" : "fewer");
    return HR_OK;
}

hr_status hr_laz_find_chunks(hr_las_file *file, hr_error *error)
{
    const hr_las_header *header = &file->header;
    uint64_t bytes = file->points_end - HR_MIN(file->points_end, header->points_at);
    file->chunks.count = 0;
    if (header->count == 0 && bytes < header->record_size)
        return HR_OK;
    if (scheme_of(file) == HR_LAZ_UNCHUNKED) {
        HR_PUSH(file->chunks,
                (hr_laz_chunk){header->points_at, bytes, 0, HR_MAX(header->count, 1)});
        return number_rows(file, error);
    }
    uint64_t table_at;
    HR_TRY(find_table(file, &table_at, error));
    HR_TRY(read_table(file, table_at, error));
    HR_TRY(place_chunks(file, table_at, error));
    if (chunk_rows_of(file) != VARIABLE_ROWS)
        HR_TRY(count_fixed_chunks(file, chunk_rows_of(file), error));
    return number_rows(file, error);
}
