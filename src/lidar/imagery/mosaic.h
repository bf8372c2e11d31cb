/* The orthophotos that a file, a folder or a pattern stands for. */
#pragma once

#include "formats/crs/crs.h"
#include "formats/raster/raster.h"

typedef struct {
    char *path;
    hr_raster_header header;
    hr_crs_kind kind; /* HR_CRS_NONE also for a site's own grid */
    hr_crs_part crs;
} hr_photo;

typedef struct {
    char *pattern;
    HR_LIST(hr_photo) photos; /* by path; at least one */
    char *unreadable;         /* a file that could not be placed, and why; or NULL */
} hr_mosaic;

/* Reads the headers. The pattern is absolute. Free `mosaic` whatever the outcome. */
hr_status hr_mosaic_find(const char *pattern, hr_mosaic *mosaic, hr_error *error);
void hr_mosaic_free(hr_mosaic *mosaic);

hr_crs hr_crs_of_wkt(const char *wkt);

/* Between a place in the photo's CRS and its columns and rows, which count from a pixel's corner.
 */
static inline void hr_photo_pixel(const hr_photo *photo, const double place[2], double pixel[2])
{
    const double *to_map = photo->header.geotransform;
    double east = place[0] - to_map[0], north = place[1] - to_map[3];
    double area = to_map[1] * to_map[5] - to_map[2] * to_map[4];
    pixel[0] = (east * to_map[5] - north * to_map[2]) / area;
    pixel[1] = (north * to_map[1] - east * to_map[4]) / area;
}

static inline void hr_photo_place(const hr_photo *photo, double column, double row, double place[2])
{
    const double *to_map = photo->header.geotransform;
    place[0] = to_map[0] + column * to_map[1] + row * to_map[2];
    place[1] = to_map[3] + column * to_map[4] + row * to_map[5];
}

/* The box of pairs of coordinates, leaving out those that are not finite. */
hr_box hr_box_of_places(const double *places, size_t count);

/* The columns and rows that a box in the photo's CRS may have. */
hr_box hr_photo_pixels(const hr_photo *photo, hr_box box);

/* Whether those come within `margin` pixels of the photo. */
bool hr_photo_is_near(const hr_photo *photo, hr_box pixels, double margin);
