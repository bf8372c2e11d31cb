/* Writing LiDAR tiles for tests, and reading them back through the source. */
#pragma once

#include "formats/las/write.h"
#include "lidar/source.h"

/* All zeros gives format 0, a scale of 0.001, no offset and no CRS. */
typedef struct {
    int format;
    double scale;
    double offset[3];
    uint32_t chunk_rows;
    int epsg;             /* written as GeoTIFF keys */
    const uint16_t *keys; /* or these, as in hr_las_plan */
    const char *wkt;
    const uint8_t *classes; /* one for each point; NULL for class 1 */
} tile_style;

/* Writes `count` points, each x, y and z in the file's units, rounded to its scale. Makes the
 * file's folders too. A path that ends in .laz is compressed, and without LASzip skips the test. */
void write_tile(const char *path, const double *xyz, size_t count, tile_style style);
void write_tile_records(const char *path, const hr_las_point *points, size_t count,
                        tile_style style);

/* Seeded points on a wavy surface above the box, in whole centimetres, for the caller to free. */
double *scatter_points(hr_box box, size_t count, uint64_t seed);

/* Probes a file and loads every row and field. `options` may be NULL for the defaults. Free
 * `loaded` whatever the outcome. */
hr_status load_tile(const char *path, const hr_lidar_options *options, hr_loaded *loaded,
                    hr_error *error);
void free_loaded_tile(hr_loaded *loaded);
