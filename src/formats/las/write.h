/* Writing LAS and LAZ, one point at a time. Trouble with the file is HR_OUTPUT_FAILED. */
#pragma once

#include "formats/las/las.h"

#ifdef HARROW_HAVE_LASZIP
enum { HR_LAZ_IS_AVAILABLE = 1 };
#else
enum { HR_LAZ_IS_AVAILABLE = 0 };
#endif

typedef struct {
    int format; /* 0 to 10; it decides the version, which is 1.2, 1.3 or 1.4 */
    bool compressed;
    uint32_t chunk_rows; /* of LAZ; 0 for the usual 50,000 */
    double scale[3], offset[3];
    const char *wkt;      /* or NULL */
    const uint16_t *keys; /* GeoTIFF keys as pairs of key and value, up to a key of 0; or NULL */
} hr_las_plan;

typedef struct hr_las_writer hr_las_writer;

/* Replaces the file at `path`. On failure there is no writer to finish. */
hr_status hr_las_create(const char *path, const hr_las_plan *plan, hr_las_writer **writer,
                        hr_error *error);

/* Fields must fit the format. A failure is reported by hr_las_finish. */
void hr_las_append(hr_las_writer *writer, const hr_las_point *point);
uint64_t hr_las_written(const hr_las_writer *writer);

/* Completes the header, and frees the writer whatever the outcome. */
hr_status hr_las_finish(hr_las_writer *writer, hr_error *error);
