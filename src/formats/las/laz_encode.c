/* Encoding one LAZ chunk with LASzip, which writes a file of just that chunk in memory. Chunks can
 * then be made in parallel, and LASzip has no say in the header and the records around them. */
#include "formats/las/laz.h"

#ifndef HARROW_HAVE_LASZIP

hr_status hr_laz_encode_chunk(const hr_las_header *header, uint32_t chunk_rows,
                              const unsigned char *records, size_t count, hr_bytes *chunk,
                              hr_bytes *description, hr_error *error)
{
    (void)header, (void)chunk_rows, (void)records, (void)count, (void)chunk, (void)description;
    return HR_FAIL(error, HR_BAD_USAGE, HR_LAZ_UNAVAILABLE);
}

#else

#include <laszip/laszip_api.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void hr_laz_set_point(void *writer, int format, const hr_las_point *point)
{
    laszip_point_struct *out;
    laszip_get_point_pointer(writer, &out);
    out->X = point->steps[0];
    out->Y = point->steps[1];
    out->Z = point->steps[2];
    out->intensity = point->intensity;
    out->return_number = HR_MIN(point->return_number, 7);
    out->number_of_returns = HR_MIN(point->number_of_returns, 7);
    out->scan_direction_flag = point->scan_direction;
    out->edge_of_flight_line = point->edge_of_flight_line;
    out->classification = point->classification < 32 ? point->classification : 0;
    out->synthetic_flag = point->synthetic;
    out->keypoint_flag = point->key_point;
    out->withheld_flag = point->withheld;
    out->scan_angle_rank = (laszip_I8)lrintf(point->scan_angle);
    out->user_data = point->user_data;
    out->point_source_ID = point->point_source_id;
    out->gps_time = point->gps_time;
    memcpy(out->rgb, point->rgb, sizeof point->rgb);
    out->rgb[3] = point->nir;
    if (format >= HR_LAS_FIRST_EXTENDED_FORMAT) {
        out->extended_point_type = 1;
        out->extended_scan_angle = (laszip_I16)lrint(point->scan_angle / HR_LAS_DEGREES_PER_STEP);
        out->extended_scanner_channel = point->scanner_channel;
        out->extended_classification_flags =
            point->synthetic | point->key_point << 1 | point->withheld << 2 | point->overlap << 3;
        out->extended_classification = point->classification;
        out->extended_return_number = point->return_number;
        out->extended_number_of_returns = point->number_of_returns;
    }
}

static bool write_record(void *writer, const hr_las_header *header, const unsigned char *record)
{
    hr_las_format has = hr_las_formats[header->format];
    hr_las_point point;
    laszip_point_struct *out;
    hr_las_unpack_point(header->format, record, &point);
    hr_laz_set_point(writer, header->format, &point);
    laszip_get_point_pointer(writer, &out);
    if (has.waveform_at)
        memcpy(out->wave_packet, record + has.waveform_at, HR_LAS_WAVEFORM_SIZE);
    if (header->record_size > has.size)
        memcpy(out->extra_bytes, record + has.size, (size_t)header->record_size - has.size);
    return laszip_write_point(writer) == 0;
}

static bool open_writer(void *writer, const hr_las_header *like, uint32_t chunk_rows,
                        int descriptor)
{
    laszip_header_struct *header;
    laszip_get_header_pointer(writer, &header);
    header->version_minor = 4;
    header->offset_to_point_data = header->header_size = HR_LAS_LARGEST_HEADER;
    header->point_data_format = (laszip_U8)like->format;
    header->point_data_record_length = like->record_size;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return laszip_request_native_extension(writer, true) == 0 &&
           laszip_set_chunk_size(writer, chunk_rows) == 0 &&
           laszip_open_writer(writer, path, true) == 0;
}

static hr_status take_bytes(const hr_las_file *file, uint64_t at, uint64_t end, hr_bytes *bytes,
                            hr_error *error)
{
    size_t before = bytes->count;
    if (end <= at)
        return end == at ? HR_OK : HR_FAIL(error, HR_NO_MEMORY, "LASzip left a chunk unfinished");
    bytes->count += end - at;
    bytes->items = hr_grow(bytes->items, &bytes->capacity, bytes->count, 1);
    return hr_las_read_bytes(file, at, bytes->items + before, end - at, error);
}

/* The file is a header, the description, the chunk table's position, the chunk and the table. */
static hr_status take_parts(int descriptor, hr_bytes *chunk, hr_bytes *description, hr_error *error)
{
    hr_las_file file = {.descriptor = descriptor};
    unsigned char number[8];
    HR_TRY(hr_las_read_bytes(&file, HR_LAS_POINTS_AT, number, 4, error));
    uint64_t points_at = hr_get_le(number, 4);
    if (description)
        HR_TRY(take_bytes(&file, HR_LAS_LARGEST_HEADER + HR_LAS_VLR_HEADER, points_at, description,
                          error));
    HR_TRY(hr_las_read_bytes(&file, points_at, number, 8, error));
    return take_bytes(&file, points_at + 8, hr_get_le(number, 8), chunk, error);
}

hr_status hr_laz_encode_chunk(const hr_las_header *header, uint32_t chunk_rows,
                              const unsigned char *records, size_t count, hr_bytes *chunk,
                              hr_bytes *description, hr_error *error)
{
    void *writer = NULL;
    int descriptor = memfd_create("laz chunk", MFD_CLOEXEC);
    bool is_open = descriptor >= 0 && laszip_create(&writer) == 0 &&
                   open_writer(writer, header, chunk_rows, descriptor);
    bool written = is_open;
    for (size_t i = 0; i < count && written; i++)
        written = write_record(writer, header, records + i * header->record_size);
    written &= is_open && laszip_close_writer(writer) == 0;

    char *cause = NULL;
    if (writer)
        laszip_get_error(writer, &cause);
    hr_status status = written ? take_parts(descriptor, chunk, description, error)
                               : HR_FAIL(error, HR_NO_MEMORY, "cannot compress a LAZ chunk: %s",
                                         cause ? cause : "no memory for it");
    if (writer)
        laszip_destroy(writer);
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

#endif
