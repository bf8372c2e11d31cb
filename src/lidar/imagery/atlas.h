/* What a rank remembers of orthophotos from one tile to the next: their headers, and the ways from
 * the points' CRS to theirs. Any thread may use it. */
#pragma once

#include "formats/crs/reproject.h"
#include "lidar/imagery/mosaic.h"

typedef struct hr_atlas hr_atlas;

hr_atlas *hr_atlas_create(void);
void hr_atlas_destroy(hr_atlas *atlas); /* accepts NULL */

/* The mosaic lasts as long as the atlas. */
hr_status hr_atlas_mosaic(hr_atlas *atlas, const char *pattern, const hr_mosaic **mosaic,
                          hr_error *error);

/* The coordinates that a tile's points are in. */
typedef struct {
    const char *wkt;
    hr_crs crs;
    double metres_per_unit; /* the `units` option can make it differ from the CRS's */
} hr_point_frame;

/* From a tile's coordinates to a photo's: a factor, and then perhaps a reprojection. */
typedef struct {
    double factor;
    hr_reprojection *reprojection;
} hr_route;

static inline bool hr_routes_equal(hr_route a, hr_route b)
{
    return a.factor == b.factor && a.reprojection == b.reprojection;
}

/* It depends on the two frames and the photo's extent, and never on a tile's points. */
hr_status hr_atlas_route(hr_atlas *atlas, const hr_point_frame *frame, const hr_photo *photo,
                         hr_route *route, hr_error *error);

/* Moves `count` pairs in place. */
hr_status hr_follow_route(hr_route route, hr_pool *pool, double *xy, size_t count, hr_error *error);

typedef struct {
    const hr_photo *photo;
    hr_route route;
    hr_box pixels; /* that the box may need */
} hr_nearby_photo;
typedef HR_LIST(hr_nearby_photo) hr_nearby_photos;

/* Adds, in the mosaic's order, the photos within `margin` pixels of a box in the frame's units. */
hr_status hr_atlas_nearby(hr_atlas *atlas, const hr_mosaic *mosaic, const hr_point_frame *frame,
                          hr_box box, double margin, hr_nearby_photos *nearby, hr_error *error);
