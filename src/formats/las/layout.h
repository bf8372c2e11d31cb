/* Where things lie in a LAS file's bytes. For this folder only. */
#pragma once

#include <endian.h>
#include <string.h>

#include "formats/las/las.h"

enum {
    HR_LAS_LAST_FORMAT = 10,
    HR_LAS_FIRST_EXTENDED_FORMAT = 6,
    HR_LAS_SMALLEST_HEADER = 227,
    HR_LAS_LARGEST_HEADER = 375,
    HR_LAS_VLR_HEADER = 54,
    HR_LAS_EVLR_HEADER = 60,
    HR_LAS_WAVEFORM_SIZE = 29,
    HR_LAS_BATCH = 256, /* points handed over at once: they stay in the first-level cache */
};

/* Offsets in the header. */
enum {
    HR_LAS_ENCODING_AT = 6,
    HR_LAS_VERSION_AT = 24,
    HR_LAS_SYSTEM_AT = 26,
    HR_LAS_SOFTWARE_AT = 58,
    HR_LAS_DATE_AT = 90,
    HR_LAS_HEADER_SIZE_AT = 94,
    HR_LAS_POINTS_AT = 96,
    HR_LAS_VLR_COUNT_AT = 100,
    HR_LAS_FORMAT_AT = 104,
    HR_LAS_RECORD_SIZE_AT = 105,
    HR_LAS_LEGACY_COUNT_AT = 107,
    HR_LAS_LEGACY_RETURNS_AT = 111,
    HR_LAS_SCALE_AT = 131,
    HR_LAS_OFFSET_AT = 155,
    HR_LAS_BOUNDS_AT = 179,
    HR_LAS_WAVEFORMS_AT = 227,
    HR_LAS_EVLRS_AT = 235,
    HR_LAS_EVLR_COUNT_AT = 243,
    HR_LAS_COUNT_AT = 247,
    HR_LAS_RETURNS_AT = 255,
};

enum { HR_LAS_WKT_BIT = 16, HR_LAS_COMPRESSED_BITS = 0xc0 };

/* A variable-length record's header, extended or not, and the records that we know. */
enum { HR_VLR_USER_AT = 2, HR_VLR_ID_AT = 18, HR_VLR_SIZE_AT = 20 };
enum {
    HR_VLR_EXTRA_BYTES = 4,
    HR_VLR_WKT = 2112,
    HR_VLR_LASZIP = 22204,
    HR_VLR_KEYS = 34735,
    HR_VLR_DOUBLES = 34736,
    HR_VLR_WAVEFORMS = 65535,
};
#define HR_VLR_SPEC_USER "LASF_Spec"
#define HR_VLR_PROJECTION_USER "LASF_Projection"
#define HR_VLR_LASZIP_USER "laszip encoded"

/* A point format's size, and the offsets of its optional parts: 0 for those that it lacks. */
typedef struct {
    uint8_t size, time_at, rgb_at, nir_at, waveform_at;
} hr_las_format;
extern const hr_las_format hr_las_formats[HR_LAS_LAST_FORMAT + 1];

#define HR_LAS_DEGREES_PER_STEP 0.006 /* of an extended format's scan angle */

/* A little-endian unsigned integer of up to 8 bytes. */
static inline uint64_t hr_get_le(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return le64toh(value);
}

static inline void hr_set_le(unsigned char *bytes, size_t size, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes, &value, size);
}

static inline double hr_get_le_double(const unsigned char *bytes)
{
    uint64_t bits = hr_get_le(bytes, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void hr_set_le_double(unsigned char *bytes, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    hr_set_le(bytes, 8, bits);
}

void hr_las_unpack_point(int format, const unsigned char *record, hr_las_point *point);
void hr_las_pack_point(int format, const hr_las_point *point, unsigned char *record);

/* Adds it to the counts and the bounds. */
void hr_las_count_point(hr_las_header *header, const hr_las_point *point);

uint16_t hr_las_header_size(int minor_version);
void hr_las_pack_header(const hr_las_header *header, unsigned char bytes[HR_LAS_LARGEST_HEADER]);
void hr_las_pack_vlr_header(const char *user, int id, size_t size,
                            unsigned char bytes[HR_LAS_VLR_HEADER]);

/* All of the bytes or a failure. */
hr_status hr_las_read_bytes(const hr_las_file *file, uint64_t at, void *bytes, size_t size,
                            hr_error *error);

/* Hands over those of `count` points, from the file's `row` on, that were asked for. */
void hr_las_deliver(const hr_las_request *request, uint64_t row, const hr_las_point *points,
                    size_t count);
void hr_las_deliver_records(const hr_las_file *file, const hr_las_request *request, uint64_t row,
                            const unsigned char *records, size_t count);
