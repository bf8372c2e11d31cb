/* Decoding one LAZ chunk with LASzip.
 *
 * LASzip never sees the user's file. It gets a file in memory, made of a header of ours and the
 * needed parts of one chunk. So it parses nothing unchecked, its 32-bit seek does not matter, and
 * we can test that the points use up the chunk's bytes, which is how damage shows in a format
 * without checksums. */
#include "formats/las/laz.h"

#ifndef HARROW_HAVE_LASZIP

hr_status hr_laz_decode_chunk(const hr_las_file *file, const hr_las_request *request, size_t index,
                              hr_error *error)
{
    (void)file, (void)request, (void)index;
    return HR_FAIL(error, HR_BAD_INPUT, HR_LAZ_UNAVAILABLE);
}

#else

#include <errno.h>
#include <inttypes.h>
#include <laszip/laszip_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Points decoded past a layered chunk's end, and bytes that let all layers but z last so long.
     */
    OVERRUN = 16,
    PADDING = 128,
    SLACK = 4, /* bytes at a layer's end that an encoder may leave unused */
};

/* In a set of layers: also those of waveforms and extra bytes. */
#define WHOLE_RECORDS (1U << 31)

/* The start of a record that no survey has. */
static const unsigned char marker[12] = "end of chunk";

/* A chunk as LASzip is to see it. */
typedef struct {
    int format;
    uint16_t record_size;
    size_t items;
    uint64_t chunk_rows;
    unsigned char *bytes;
    size_t size;
} excerpt;

typedef struct {
    int descriptor;
    laszip_POINTER reader;
    laszip_point_struct *point;
    bool is_open;
} decoder;

/* No encoder starts a stream so, and LASzip would read outside its tables. */
static bool starts_out_of_range(const unsigned char *stream, size_t size)
{
    return size >= 4 && hr_get_le(stream, 4) == UINT32_MAX;
}

/* In a stream with GPS times, a long run of 0xff bytes reads as endless switches between sequences
 * of times, and LASzip recurses on each. Sound points make only short runs, but for up to two bytes
 * for each of a record's extra bytes. */
static bool would_overflow_stack(const unsigned char *stream, size_t size, size_t extra_bytes)
{
    size_t length = 32 + 2 * extra_bytes;
    unsigned char *run = memset(HR_NEW(unsigned char, length), 0xff, length);
    bool found = memmem(stream, size, run, length);
    free(run);
    return found;
}

/* A chunk's first record is stored as it is. So the marker, placed as that of a next chunk, comes
 * out whole only if the points before it took exactly their bytes. */
static hr_status cut_pointwise(const hr_las_file *file, const hr_laz_chunk *chunk, excerpt *cut,
                               hr_error *error)
{
    size_t record_size = file->header.record_size, tail = record_size + 4;
    *cut = (excerpt){.format = file->header.format,
                     .record_size = file->header.record_size,
                     .items = hr_get_le(file->laszip.items + HR_LAZ_ITEM_COUNT_AT, 2),
                     .chunk_rows = chunk->rows,
                     .size = chunk->size + tail};
    cut->bytes = hr_alloc_data(cut->size, 1, error);
    if (!cut->bytes)
        return HR_NO_MEMORY;
    HR_TRY(hr_las_read_bytes(file, chunk->at, cut->bytes, chunk->size, error));
    memset(cut->bytes + chunk->size, 0, tail);
    memcpy(cut->bytes + chunk->size, marker, sizeof marker);

    hr_las_format has = hr_las_formats[cut->format];
    const unsigned char *stream = cut->bytes + record_size;
    size_t size = cut->size - record_size;
    size_t extra_bytes = record_size - (has.waveform_at ? has.waveform_at : has.size);
    if (starts_out_of_range(stream, size) ||
        (has.time_at && would_overflow_stack(stream, size, extra_bytes)))
        return hr_laz_damaged(error);
    return HR_OK;
}

/* Formats 6, 7 and 8 are each the start of the later ones, in records, items and layers. */
static int smallest_format_with(int format, unsigned layers)
{
    if (!(layers & (1U << HR_LAS_RGB | 1U << HR_LAS_NIR)) || !hr_las_formats[format].rgb_at)
        return 6;
    return hr_las_formats[format].nir_at ? 8 : 7;
}

static void choose_records(const hr_las_file *file, unsigned wanted, excerpt *cut)
{
    if (wanted & WHOLE_RECORDS) {
        cut->format = file->header.format;
        cut->record_size = file->header.record_size;
        cut->items = hr_get_le(file->laszip.items + HR_LAZ_ITEM_COUNT_AT, 2);
    } else {
        cut->format = smallest_format_with(file->header.format, wanted);
        cut->record_size = hr_las_formats[cut->format].size;
        cut->items = cut->format == 6 ? 1 : 2;
    }
}

static hr_status copy_layers(const hr_las_file *file, const hr_laz_chunk *chunk,
                             const unsigned char *head, unsigned wanted, bool shorten_z,
                             excerpt *cut, hr_error *error)
{
    wanted |= 1U << HR_LAS_XY_AND_RETURNS | 1U << HR_LAS_Z;
    choose_records(file, wanted, cut);
    cut->chunk_rows = chunk->rows + OVERRUN;
    size_t layers = hr_laz_layer_count(cut->format, cut->record_size);
    cut->size = hr_laz_layer_size_at(cut->record_size, layers);
    cut->bytes = hr_alloc_data(chunk->size + layers * PADDING, 1, error);
    if (!cut->bytes)
        return HR_NO_MEMORY;
    memcpy(cut->bytes, head, cut->record_size);
    hr_set_le(cut->bytes + cut->record_size, 4, cut->chunk_rows);

    size_t record_size = file->header.record_size;
    uint64_t at = chunk->at + hr_laz_head_size(&file->header);
    for (size_t layer = 0; layer < layers; layer++) {
        unsigned char *stream = cut->bytes + cut->size;
        size_t stored = hr_get_le(head + hr_laz_layer_size_at(record_size, layer), 4);
        size_t size = wanted >> HR_MIN(layer, 31) & 1 ? stored : 0;
        HR_TRY(hr_las_read_bytes(file, at, stream, size, error));
        at += stored;
        if (starts_out_of_range(stream, size) || (layer == HR_LAS_XY_AND_RETURNS && size == 0) ||
            (layer == HR_LAS_GPS_TIME && would_overflow_stack(stream, size, 0)))
            return hr_laz_damaged(error);
        if (layer == HR_LAS_Z && shorten_z) {
            size = size > SLACK ? size - SLACK : 1;
        } else if (layer != HR_LAS_Z && size > 0) {
            memset(stream + size, 0, PADDING);
            size += PADDING;
        }
        hr_set_le(cut->bytes + hr_laz_layer_size_at(cut->record_size, layer), 4, size);
        cut->size += size;
    }
    return HR_OK;
}

/* Takes the layers asked for; the others get a size of 0, which means constant. */
static hr_status cut_layers(const hr_las_file *file, const hr_laz_chunk *chunk, unsigned wanted,
                            bool shorten_z, excerpt *cut, hr_error *error)
{
    unsigned char *head = HR_NEW(unsigned char, hr_laz_head_size(&file->header));
    hr_status status = hr_laz_read_head(file, chunk, head, error);
    if (status == HR_OK)
        status = copy_layers(file, chunk, head, wanted, shorten_z, cut, error);
    free(head);
    return status;
}

static bool write_all(int descriptor, const unsigned char *bytes, size_t size)
{
    for (ssize_t written = 0; size > 0; bytes += written, size -= (size_t)written) {
        written = write(descriptor, bytes, size);
        if (written <= 0)
            return false;
    }
    return true;
}

static bool write_excerpt(const hr_las_file *file, const excerpt *cut, int descriptor)
{
    enum { DESCRIPTION_AT = HR_LAS_LARGEST_HEADER + HR_LAS_VLR_HEADER };
    unsigned char head[DESCRIPTION_AT + HR_LAZ_ITEMS_AT + HR_LAZ_MOST_ITEMS * HR_LAZ_ITEM_SIZE + 8];
    size_t description_size = HR_LAZ_ITEMS_AT + cut->items * HR_LAZ_ITEM_SIZE;
    hr_las_header header = {.minor_version = 4,
                            .format = cut->format,
                            .compressed = true,
                            .size = HR_LAS_LARGEST_HEADER,
                            .record_size = cut->record_size,
                            .points_at = (uint32_t)(DESCRIPTION_AT + description_size),
                            .vlr_count = 1,
                            .count = cut->chunk_rows + 1,
                            .scale = {1, 1, 1}};
    hr_las_pack_header(&header, head);
    hr_las_pack_vlr_header(HR_VLR_LASZIP_USER, HR_VLR_LASZIP, description_size, head + header.size);

    unsigned char *description = head + DESCRIPTION_AT;
    memcpy(description, file->laszip.items, description_size);
    hr_set_le(description + HR_LAZ_SCHEME_AT, 2,
              cut->format < HR_LAS_FIRST_EXTENDED_FORMAT ? HR_LAZ_POINTWISE : HR_LAZ_LAYERED);
    hr_set_le(description + HR_LAZ_CHUNK_ROWS_AT, 4, cut->chunk_rows);
    hr_set_le(description + HR_LAZ_ITEM_COUNT_AT, 2, cut->items);
    /* A chunk table's position that points at itself says that there is none. */
    hr_set_le(head + header.points_at, 8, header.points_at);
    return write_all(descriptor, head, header.points_at + 8) &&
           write_all(descriptor, cut->bytes, cut->size);
}

static hr_status open_decoder(const hr_las_file *file, const excerpt *cut, decoder *laz,
                              hr_error *error)
{
    laz->descriptor = memfd_create("laz chunk", MFD_CLOEXEC);
    if (laz->descriptor < 0 || !write_excerpt(file, cut, laz->descriptor) ||
        laszip_create(&laz->reader) != 0)
        return HR_FAIL(error, HR_NO_MEMORY, "cannot hold a LAZ chunk in memory: %s",
                       strerror(errno));
    char path[32], *cause;
    laszip_BOOL is_compressed;
    snprintf(path, sizeof path, "/proc/self/fd/%d", laz->descriptor);
    laz->is_open = laszip_open_reader(laz->reader, path, &is_compressed) == 0;
    if (!laz->is_open) {
        laszip_get_error(laz->reader, &cause);
        return HR_FAIL(error, HR_BAD_INPUT, "LASzip refuses it: %s", cause);
    }
    laszip_get_point_pointer(laz->reader, &laz->point);
    return HR_OK;
}

static void close_decoder(decoder *laz)
{
    if (laz->is_open)
        laszip_close_reader(laz->reader);
    if (laz->reader)
        laszip_destroy(laz->reader);
    if (laz->descriptor >= 0)
        close(laz->descriptor);
}

static void convert_point(int format, const laszip_point_struct *in, hr_las_point *out)
{
    hr_las_format has = hr_las_formats[format];
    out->steps[0] = in->X;
    out->steps[1] = in->Y;
    out->steps[2] = in->Z;
    out->gps_time = has.time_at ? in->gps_time : NAN;
    out->intensity = in->intensity;
    out->point_source_id = in->point_source_ID;
    for (int i = 0; i < 3; i++)
        out->rgb[i] = in->rgb[i];
    out->nir = in->rgb[3];
    out->user_data = in->user_data;
    out->scan_direction = in->scan_direction_flag;
    out->edge_of_flight_line = in->edge_of_flight_line;
    if (format < HR_LAS_FIRST_EXTENDED_FORMAT) {
        out->scan_angle = in->scan_angle_rank;
        out->classification = in->classification;
        out->return_number = in->return_number;
        out->number_of_returns = in->number_of_returns;
        out->synthetic = in->synthetic_flag;
        out->key_point = in->keypoint_flag;
        out->withheld = in->withheld_flag;
        out->overlap = out->scanner_channel = 0;
    } else {
        out->scan_angle = (float)(in->extended_scan_angle * HR_LAS_DEGREES_PER_STEP);
        out->classification = in->extended_classification;
        out->return_number = in->extended_return_number;
        out->number_of_returns = in->extended_number_of_returns;
        out->synthetic = in->extended_classification_flags & 1;
        out->key_point = in->extended_classification_flags >> 1 & 1;
        out->withheld = in->extended_classification_flags >> 2 & 1;
        out->overlap = in->extended_classification_flags >> 3 & 1;
        out->scanner_channel = in->extended_scanner_channel;
    }
}

static hr_status deliver_points(const decoder *laz, int format, const hr_laz_chunk *chunk,
                                const hr_las_request *request, hr_error *error)
{
    for (uint64_t done = 0; done < chunk->rows; done += HR_LAS_BATCH) {
        hr_las_point points[HR_LAS_BATCH];
        size_t count = HR_MIN(chunk->rows - done, HR_LAS_BATCH);
        for (size_t i = 0; i < count; i++) {
            if (laszip_read_point(laz->reader) != 0)
                return hr_laz_damaged(error);
            convert_point(format, laz->point, &points[i]);
        }
        hr_las_deliver(request, chunk->first_row + done, points, count);
    }
    return HR_OK;
}

static void convert_record(const hr_las_header *header, const laszip_point_struct *in,
                           unsigned char *record)
{
    hr_las_format has = hr_las_formats[header->format];
    hr_las_point point;
    convert_point(header->format, in, &point);
    hr_las_pack_point(header->format, &point, record);
    if (has.waveform_at)
        memcpy(record + has.waveform_at, in->wave_packet, HR_LAS_WAVEFORM_SIZE);
    if (header->record_size > has.size)
        memcpy(record + has.size, in->extra_bytes, (size_t)header->record_size - has.size);
}

static hr_status deliver_records(const decoder *laz, const hr_las_file *file,
                                 const hr_laz_chunk *chunk, const hr_las_request *request,
                                 hr_error *error)
{
    size_t size = file->header.record_size;
    unsigned char *records = hr_alloc_data(HR_LAS_BATCH, size, error);
    hr_status status = records ? HR_OK : HR_NO_MEMORY;
    for (uint64_t done = 0; done < chunk->rows && status == HR_OK; done += HR_LAS_BATCH) {
        size_t count = HR_MIN(chunk->rows - done, HR_LAS_BATCH);
        for (size_t i = 0; i < count && status == HR_OK; i++) {
            status = laszip_read_point(laz->reader) == 0 ? HR_OK : hr_laz_damaged(error);
            convert_record(&file->header, laz->point, records + i * size);
        }
        if (status == HR_OK)
            hr_las_deliver_records(file, request, chunk->first_row + done, records, count);
    }
    free(records);
    return status;
}

static bool decodes(const decoder *laz, uint64_t rows)
{
    while (rows > 0 && laszip_read_point(laz->reader) == 0)
        rows--;
    return rows == 0;
}

static bool marker_follows(const decoder *laz)
{
    return decodes(laz, 1) && (uint32_t)laz->point->X == hr_get_le(marker, 4) &&
           (uint32_t)laz->point->Y == hr_get_le(marker + 4, 4) &&
           (uint32_t)laz->point->Z == hr_get_le(marker + 8, 4);
}

/* Damage to x, y or z derails the z layer, which then runs out early or has bytes left. The latter
 * is certain only if the points decode without its last bytes. That takes a second pass, so it is
 * tried only where the layer lasts well past the last point, as it also may on level ground. */
static hr_status check_z_is_used_up(const hr_las_file *file, const hr_laz_chunk *chunk,
                                    hr_error *error)
{
    excerpt cut = {0};
    decoder laz = {.descriptor = -1};
    hr_status status = cut_layers(file, chunk, 0, true, &cut, error);
    if (status == HR_OK)
        status = open_decoder(file, &cut, &laz, error);
    if (status == HR_OK && decodes(&laz, chunk->rows))
        status = hr_laz_damaged(error);
    close_decoder(&laz);
    free(cut.bytes);
    return status;
}

hr_status hr_laz_decode_chunk(const hr_las_file *file, const hr_las_request *request, size_t index,
                              hr_error *error)
{
    const hr_laz_chunk *chunk = &file->chunks.items[index];
    bool layered = file->header.format >= HR_LAS_FIRST_EXTENDED_FORMAT;
    if (chunk->rows == 0)
        return HR_OK;

    excerpt cut = {0};
    decoder laz = {.descriptor = -1};
    unsigned layers = request->take_records ? ~request->skipped_layers
                                            : request->layers & ((2U << HR_LAS_NIR) - 1);
    hr_status status = layered ? cut_layers(file, chunk, layers, false, &cut, error)
                               : cut_pointwise(file, chunk, &cut, error);
    if (status == HR_OK)
        status = open_decoder(file, &cut, &laz, error);
    free(cut.bytes);
    if (status == HR_OK)
        status = request->take_records ? deliver_records(&laz, file, chunk, request, error)
                                       : deliver_points(&laz, cut.format, chunk, request, error);
    if (status == HR_OK && !layered && !marker_follows(&laz))
        status = hr_laz_damaged(error);
    if (status == HR_OK && layered && decodes(&laz, OVERRUN))
        status = check_z_is_used_up(file, chunk, error);
    close_decoder(&laz);
    if (status == HR_BAD_INPUT)
        hr_error_prefix(error, "LAZ chunk %zu of %zu, at byte %" PRIu64 ", is corrupt or truncated",
                        index + 1, file->chunks.count, chunk->at);
    return status;
}

#endif
