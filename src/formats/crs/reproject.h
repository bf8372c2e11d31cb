/* Moving x and y from one CRS to another, through PROJ and never through the network. */
#pragma once

#include "base/pool.h"
#include "formats/crs/crs.h"

typedef struct hr_reprojection hr_reprojection;

/* Both are WKT. Coordinates are in each CRS's own unit, easting or longitude first. */
hr_reprojection *hr_reprojection_create(const char *from, const char *to);
void hr_reprojection_destroy(hr_reprojection *reprojection); /* accepts NULL */

/* Moves `count` pairs in place, each as it would alone; one that cannot be moved becomes infinite.
 * Fails with HR_BAD_INPUT if there is no way between the two. For any thread. */
hr_status hr_reproject(hr_reprojection *reprojection, hr_pool *pool, double *xy, size_t count,
                       hr_error *error);
