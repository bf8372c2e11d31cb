#include "formats/las/layout.h"

#include <math.h>

const hr_las_format hr_las_formats[HR_LAS_LAST_FORMAT + 1] = {
    {20, 0, 0, 0, 0},    {28, 20, 0, 0, 0},   {26, 0, 20, 0, 0},    {34, 20, 28, 0, 0},
    {57, 20, 0, 0, 28},  {63, 20, 28, 0, 34}, {30, 22, 0, 0, 0},    {36, 22, 30, 0, 0},
    {38, 22, 30, 36, 0}, {59, 22, 0, 0, 30},  {67, 22, 30, 36, 38},
};

static void unpack_legacy(const unsigned char *record, hr_las_point *point)
{
    point->return_number = record[14] & 7;
    point->number_of_returns = record[14] >> 3 & 7;
    point->scan_direction = record[14] >> 6 & 1;
    point->edge_of_flight_line = record[14] >> 7;
    point->classification = record[15] & 31;
    point->synthetic = record[15] >> 5 & 1;
    point->key_point = record[15] >> 6 & 1;
    point->withheld = record[15] >> 7;
    point->overlap = point->scanner_channel = 0;
    point->scan_angle = (int8_t)record[16];
    point->point_source_id = (uint16_t)hr_get_le(record + 18, 2);
}

static void unpack_extended(const unsigned char *record, hr_las_point *point)
{
    point->return_number = record[14] & 15;
    point->number_of_returns = record[14] >> 4;
    point->synthetic = record[15] & 1;
    point->key_point = record[15] >> 1 & 1;
    point->withheld = record[15] >> 2 & 1;
    point->overlap = record[15] >> 3 & 1;
    point->scanner_channel = record[15] >> 4 & 3;
    point->scan_direction = record[15] >> 6 & 1;
    point->edge_of_flight_line = record[15] >> 7;
    point->classification = record[16];
    point->scan_angle = (float)((int16_t)hr_get_le(record + 18, 2) * HR_LAS_DEGREES_PER_STEP);
    point->point_source_id = (uint16_t)hr_get_le(record + 20, 2);
}

void hr_las_unpack_point(int format, const unsigned char *record, hr_las_point *point)
{
    hr_las_format has = hr_las_formats[format];
    for (size_t i = 0; i < 3; i++) {
        point->steps[i] = (int32_t)hr_get_le(record + 4 * i, 4);
        point->rgb[i] = has.rgb_at ? (uint16_t)hr_get_le(record + has.rgb_at + 2 * i, 2) : 0;
    }
    point->intensity = (uint16_t)hr_get_le(record + 12, 2);
    point->user_data = record[17];
    point->gps_time = has.time_at ? hr_get_le_double(record + has.time_at) : NAN;
    point->nir = has.nir_at ? (uint16_t)hr_get_le(record + has.nir_at, 2) : 0;
    if (format < HR_LAS_FIRST_EXTENDED_FORMAT)
        unpack_legacy(record, point);
    else
        unpack_extended(record, point);
}

static void pack_legacy(const hr_las_point *point, unsigned char *record)
{
    record[14] = point->return_number | point->number_of_returns << 3 | point->scan_direction << 6 |
                 point->edge_of_flight_line << 7;
    record[15] = point->classification | point->synthetic << 5 | point->key_point << 6 |
                 point->withheld << 7;
    record[16] = (unsigned char)lrintf(point->scan_angle);
    hr_set_le(record + 18, 2, point->point_source_id);
}

static void pack_extended(const hr_las_point *point, unsigned char *record)
{
    record[14] = point->return_number | point->number_of_returns << 4;
    record[15] = point->synthetic | point->key_point << 1 | point->withheld << 2 |
                 point->overlap << 3 | point->scanner_channel << 4 | point->scan_direction << 6 |
                 point->edge_of_flight_line << 7;
    record[16] = point->classification;
    hr_set_le(record + 18, 2, (uint64_t)lrint(point->scan_angle / HR_LAS_DEGREES_PER_STEP));
    hr_set_le(record + 20, 2, point->point_source_id);
}

void hr_las_pack_point(int format, const hr_las_point *point, unsigned char *record)
{
    hr_las_format has = hr_las_formats[format];
    memset(record, 0, has.size);
    for (size_t i = 0; i < 3; i++) {
        hr_set_le(record + 4 * i, 4, (uint32_t)point->steps[i]);
        if (has.rgb_at)
            hr_set_le(record + has.rgb_at + 2 * i, 2, point->rgb[i]);
    }
    hr_set_le(record + 12, 2, point->intensity);
    record[17] = point->user_data;
    if (has.time_at)
        hr_set_le_double(record + has.time_at, point->gps_time);
    if (has.nir_at)
        hr_set_le(record + has.nir_at, 2, point->nir);
    if (format < HR_LAS_FIRST_EXTENDED_FORMAT)
        pack_legacy(point, record);
    else
        pack_extended(point, record);
}

uint16_t hr_las_header_size(int minor_version)
{
    if (minor_version == 3)
        return HR_LAS_EVLRS_AT;
    return minor_version < 3 ? HR_LAS_SMALLEST_HEADER : HR_LAS_LARGEST_HEADER;
}

static void pack_counts(const hr_las_header *header, unsigned char *bytes)
{
    if (header->format < HR_LAS_FIRST_EXTENDED_FORMAT && header->count <= UINT32_MAX) {
        hr_set_le(bytes + HR_LAS_LEGACY_COUNT_AT, 4, header->count);
        for (size_t i = 0; i < 5; i++)
            hr_set_le(bytes + HR_LAS_LEGACY_RETURNS_AT + 4 * i, 4, header->count_by_return[i]);
    }
    hr_set_le(bytes + HR_LAS_COUNT_AT, 8, header->count);
    for (size_t i = 0; i < HR_COUNT_OF(header->count_by_return); i++)
        hr_set_le(bytes + HR_LAS_RETURNS_AT + 8 * i, 8, header->count_by_return[i]);
}

void hr_las_pack_header(const hr_las_header *header, unsigned char bytes[HR_LAS_LARGEST_HEADER])
{
    memset(bytes, 0, HR_LAS_LARGEST_HEADER);
    memcpy(bytes, "LASF", sizeof "LASF");
    hr_set_le(bytes + HR_LAS_ENCODING_AT, 2, header->prefers_wkt ? HR_LAS_WKT_BIT : 0);
    bytes[HR_LAS_VERSION_AT] = 1;
    bytes[HR_LAS_VERSION_AT + 1] = (unsigned char)header->minor_version;
    memcpy(bytes + HR_LAS_SOFTWARE_AT, "Harrow", sizeof "Harrow");
    hr_set_le(bytes + HR_LAS_HEADER_SIZE_AT, 2, header->size);
    hr_set_le(bytes + HR_LAS_POINTS_AT, 4, header->points_at);
    hr_set_le(bytes + HR_LAS_VLR_COUNT_AT, 4, header->vlr_count);
    bytes[HR_LAS_FORMAT_AT] = (unsigned char)(header->format | header->compressed << 7);
    hr_set_le(bytes + HR_LAS_RECORD_SIZE_AT, 2, header->record_size);
    for (size_t axis = 0; axis < 3; axis++) {
        hr_set_le_double(bytes + HR_LAS_SCALE_AT + 8 * axis, header->scale[axis]);
        hr_set_le_double(bytes + HR_LAS_OFFSET_AT + 8 * axis, header->offset[axis]);
        hr_set_le_double(bytes + HR_LAS_BOUNDS_AT + 16 * axis, header->high[axis]);
        hr_set_le_double(bytes + HR_LAS_BOUNDS_AT + 16 * axis + 8, header->low[axis]);
    }
    pack_counts(header, bytes);
}

void hr_las_pack_vlr_header(const char *user, int id, size_t size,
                            unsigned char bytes[HR_LAS_VLR_HEADER])
{
    memset(bytes, 0, HR_LAS_VLR_HEADER);
    memcpy(bytes + HR_VLR_USER_AT, user, strlen(user) + 1);
    hr_set_le(bytes + HR_VLR_ID_AT, 2, (uint64_t)id);
    hr_set_le(bytes + HR_VLR_SIZE_AT, 2, size);
}

void hr_las_count_point(hr_las_header *header, const hr_las_point *point)
{
    for (int axis = 0; axis < 3; axis++) {
        double at = point->steps[axis] * header->scale[axis] + header->offset[axis];
        header->low[axis] = header->count ? HR_MIN(header->low[axis], at) : at;
        header->high[axis] = header->count ? HR_MAX(header->high[axis], at) : at;
    }
    if (point->return_number > 0 && point->return_number <= HR_COUNT_OF(header->count_by_return))
        header->count_by_return[point->return_number - 1]++;
    header->count++;
}
