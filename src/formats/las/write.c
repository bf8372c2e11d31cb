#include "formats/las/write.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef HARROW_HAVE_LASZIP
#include <laszip/laszip_api.h>
#endif

#include "base/files.h"
#include "base/text.h"
#include "formats/las/laz.h"

struct hr_las_writer {
    char *path;
    hr_las_header header;
    FILE *plain;      /* either this */
    void *compressor; /* or LASzip's writer */
    bool failed;
};

typedef struct {
    int id;
    hr_bytes content;
} crs_record;

static void put_words(hr_bytes *bytes, const uint16_t words[4])
{
    for (int i = 0; i < 4; i++) {
        uint16_t word = htole16(words[i]);
        HR_PUT(bytes, word);
    }
}

static size_t make_crs_records(const hr_las_plan *plan, crs_record records[2])
{
    size_t count = 0;
    if (plan->keys) {
        uint16_t keys = 0;
        for (const uint16_t *pair = plan->keys; *pair; pair += 2)
            keys++;
        records[count].id = HR_VLR_KEYS;
        put_words(&records[count].content, (uint16_t[]){1, 1, 0, keys});
        for (const uint16_t *pair = plan->keys; *pair; pair += 2)
            put_words(&records[count].content, (uint16_t[]){pair[0], 0, 1, pair[1]});
        count++;
    }
    if (plan->wkt) {
        records[count].id = HR_VLR_WKT;
        hr_put(&records[count++].content, plan->wkt, strlen(plan->wkt) + 1);
    }
    return count;
}

static void write_plain(hr_las_writer *writer, const void *bytes, size_t size)
{
    writer->failed |= fwrite(bytes, 1, size, writer->plain) != size;
}

static hr_status start_plain(hr_las_writer *writer, const crs_record *records, size_t count,
                             hr_error *error)
{
    writer->plain = fopen(writer->path, "wbe");
    if (!writer->plain)
        return hr_output_failed(error, "create", writer->path);
    unsigned char bytes[HR_LAS_LARGEST_HEADER];
    writer->header.vlr_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        writer->header.points_at += (uint32_t)(HR_LAS_VLR_HEADER + records[i].content.count);
    hr_las_pack_header(&writer->header, bytes);
    write_plain(writer, bytes, writer->header.size);
    for (size_t i = 0; i < count; i++) {
        const hr_bytes *content = &records[i].content;
        hr_las_pack_vlr_header(HR_VLR_PROJECTION_USER, records[i].id, content->count, bytes);
        write_plain(writer, bytes, HR_LAS_VLR_HEADER);
        write_plain(writer, content->items, content->count);
    }
    return HR_OK;
}

#ifdef HARROW_HAVE_LASZIP

static hr_status start_compressed(hr_las_writer *writer, uint32_t chunk_rows,
                                  const crs_record *records, size_t count, hr_error *error)
{
    laszip_header_struct *header;
    if (laszip_create(&writer->compressor) != 0)
        return HR_FAIL(error, HR_NO_MEMORY, "cannot start LASzip");
    void *laz = writer->compressor;
    laszip_get_header_pointer(laz, &header);
    header->version_minor = (laszip_U8)writer->header.minor_version;
    header->offset_to_point_data = header->header_size = writer->header.size;
    header->point_data_format = (laszip_U8)writer->header.format;
    header->point_data_record_length = writer->header.record_size;
    bool failed = laszip_request_native_extension(laz, true) ||
                  (chunk_rows && laszip_set_chunk_size(laz, chunk_rows));
    for (size_t i = 0; i < count && !failed; i++)
        failed = laszip_add_vlr(laz, HR_VLR_PROJECTION_USER, (laszip_U16)records[i].id,
                                (laszip_U16)records[i].content.count, "", records[i].content.items);
    if (!failed && laszip_open_writer(laz, writer->path, true) == 0)
        return HR_OK;
    char *cause;
    laszip_get_error(laz, &cause);
    hr_error_set(error, "cannot create %s: %s", writer->path, cause);
    laszip_destroy(laz);
    return HR_OUTPUT_FAILED;
}

static void append_compressed(hr_las_writer *writer, const hr_las_point *point)
{
    hr_laz_set_point(writer->compressor, writer->header.format, point);
    writer->failed |= laszip_write_point(writer->compressor) != 0;
}

static void end_compressed(hr_las_writer *writer)
{
    writer->failed |= laszip_close_writer(writer->compressor) != 0;
    laszip_destroy(writer->compressor);
}

#else

static hr_status start_compressed(hr_las_writer *writer, uint32_t chunk_rows,
                                  const crs_record *records, size_t count, hr_error *error)
{
    (void)writer, (void)chunk_rows, (void)records, (void)count;
    return HR_FAIL(error, HR_BAD_USAGE, HR_LAZ_UNAVAILABLE);
}

#endif

static hr_las_header header_for(const hr_las_plan *plan)
{
    hr_las_header header = {.format = plan->format,
                            .minor_version = hr_las_formats[plan->format].waveform_at ? 3 : 2,
                            .compressed = plan->compressed,
                            .record_size = hr_las_formats[plan->format].size};
    if (plan->format >= HR_LAS_FIRST_EXTENDED_FORMAT) {
        header.minor_version = 4;
        header.prefers_wkt = plan->wkt || !plan->keys;
    }
    header.points_at = header.size = hr_las_header_size(header.minor_version);
    memcpy(header.scale, plan->scale, sizeof header.scale);
    memcpy(header.offset, plan->offset, sizeof header.offset);
    return header;
}

static void free_writer(hr_las_writer *writer)
{
    free(writer->path);
    free(writer);
}

hr_status hr_las_create(const char *path, const hr_las_plan *plan, hr_las_writer **writer,
                        hr_error *error)
{
    if (plan->wkt && strlen(plan->wkt) >= UINT16_MAX)
        return HR_FAIL(error, HR_BAD_USAGE, "the CRS is too long for a LAS header");
    *writer = HR_NEW(hr_las_writer, 1);
    (*writer)->path = hr_copy(path);
    (*writer)->header = header_for(plan);
    crs_record records[2] = {0};
    size_t count = make_crs_records(plan, records);
    hr_status status = plan->compressed
                           ? start_compressed(*writer, plan->chunk_rows, records, count, error)
                           : start_plain(*writer, records, count, error);
    for (size_t i = 0; i < count; i++)
        free(records[i].content.items);
    if (status != HR_OK) {
        free_writer(*writer);
        *writer = NULL;
    }
    return status;
}

void hr_las_append(hr_las_writer *writer, const hr_las_point *point)
{
    hr_las_count_point(&writer->header, point);
    if (writer->plain) {
        unsigned char record[UINT8_MAX];
        hr_las_pack_point(writer->header.format, point, record);
        write_plain(writer, record, writer->header.record_size);
    }
#ifdef HARROW_HAVE_LASZIP
    if (writer->compressor)
        append_compressed(writer, point);
#endif
}

uint64_t hr_las_written(const hr_las_writer *writer)
{
    return writer->header.count;
}

/* Keeps the placing of the records and the points, which LASzip may have chosen. */
static bool rewrite_header(hr_las_writer *writer)
{
    hr_las_header *header = &writer->header;
    unsigned char bytes[HR_LAS_LARGEST_HEADER];
    FILE *file = fopen(writer->path, "r+be");
    if (!file)
        return false;
    bool done = fread(bytes, header->size, 1, file) == 1 && fseek(file, 0, SEEK_SET) == 0;
    if (done) {
        header->points_at = (uint32_t)hr_get_le(bytes + HR_LAS_POINTS_AT, 4);
        header->vlr_count = (uint32_t)hr_get_le(bytes + HR_LAS_VLR_COUNT_AT, 4);
        hr_las_pack_header(header, bytes);
        done = fwrite(bytes, header->size, 1, file) == 1;
    }
    return fclose(file) == 0 && done;
}

/* LASzip does not report a write that fails as it closes the file. */
static hr_status check_written(const char *path, hr_error *error)
{
    hr_las_file file;
    bool whole =
        hr_las_open(path, &file, error) == HR_OK && hr_las_check_body(&file, error) == HR_OK;
    hr_las_close(&file);
    if (!whole)
        hr_error_prefix(error, "cannot write %s, perhaps for lack of space", path);
    return whole ? HR_OK : HR_OUTPUT_FAILED;
}

hr_status hr_las_finish(hr_las_writer *writer, hr_error *error)
{
    if (writer->plain)
        writer->failed |= fclose(writer->plain) != 0;
#ifdef HARROW_HAVE_LASZIP
    if (writer->compressor)
        end_compressed(writer);
#endif
    hr_status status = writer->failed || !rewrite_header(writer)
                           ? hr_output_failed(error, "write", writer->path)
                           : check_written(writer->path, error);
    free_writer(writer);
    return status;
}
