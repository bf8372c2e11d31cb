/* Reading LAS 1.0 to 1.4, LAZ and COPC. A fault of the file is HR_BAD_INPUT, with a message that
 * leaves naming the file to the caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"
#include "base/pool.h"
#include "formats/crs/crs.h"

/* A record of any point format. What its format lacks is 0, but NaN for the time. */
typedef struct {
    int32_t steps[3]; /* a coordinate is steps × scale + offset */
    float scan_angle; /* degrees */
    double gps_time;
    uint16_t intensity, point_source_id, rgb[3], nir;
    uint8_t classification, return_number, number_of_returns, user_data, scanner_channel;
    uint8_t scan_direction, edge_of_flight_line, synthetic, key_point, withheld, overlap;
} hr_las_point;

/* The groups of fields that LAZ stores apart in formats 6 to 10, in the file's order. */
typedef enum {
    HR_LAS_XY_AND_RETURNS,
    HR_LAS_Z,
    HR_LAS_CLASSIFICATION,
    HR_LAS_FLAGS,
    HR_LAS_INTENSITY,
    HR_LAS_SCAN_ANGLE,
    HR_LAS_USER_DATA,
    HR_LAS_POINT_SOURCE,
    HR_LAS_GPS_TIME,
    HR_LAS_RGB,
    HR_LAS_NIR,
} hr_las_layer;

typedef struct {
    int minor_version, format;
    bool compressed, prefers_wkt;
    uint16_t size, record_size;
    uint32_t points_at, vlr_count;
    uint64_t count;
    uint64_t count_by_return[15]; /* written, never read */
    double scale[3], offset[3];
    double low[3], high[3]; /* as claimed */
} hr_las_header;

/* Points that can be decoded without any others. */
typedef struct {
    uint64_t at, size; /* bytes of the file */
    uint64_t first_row, rows;
} hr_laz_chunk;

typedef struct {
    int descriptor;
    uint64_t size;
    hr_las_header header;
    hr_crs_records crs;
    uint64_t points_end;   /* where the file, or what follows the points, says that they end */
    bool ends_early;       /* records that should follow the points are cut off */
    hr_bytes laszip;       /* LASzip's description of the compression */
    uint64_t rows_per_cut; /* reading from a multiple of this wastes little; 0 if none does */
    HR_LIST(hr_laz_chunk) chunks; /* found by hr_las_check_body */
} hr_las_file;

/* Reads the header and the records around the points. It succeeds for a sound header before a
 * short body. Close `file` whatever the outcome. */
hr_status hr_las_open(const char *path, hr_las_file *file, hr_error *error);
void hr_las_close(hr_las_file *file);

/* Checks, without decoding them, that the file holds as many points as it says. */
hr_status hr_las_check_body(hr_las_file *file, hr_error *error);

typedef struct {
    uint64_t first_row, rows;
    unsigned layers; /* 1 << hr_las_layer for those needed besides x, y and z; the rest is junk */
    hr_pool *pool;
    /* Gets each point once, in any order and on several threads; `row` counts from `first_row`. */
    void (*take)(void *context, size_t row, const hr_las_point *points, size_t count);
    void *context;
    /* If set, it is called in place of `take`, with whole records as a LAS file has them. */
    void (*take_records)(void *context, size_t row, const unsigned char *records, size_t count);
    /* Of those records, layers that need not be decoded. They may repeat their chunk's first. */
    unsigned skipped_layers;
} hr_las_request;

/* Needs hr_las_check_body to have passed. After a failure, what was taken is junk. */
hr_status hr_las_read(const hr_las_file *file, const hr_las_request *request, hr_error *error);
