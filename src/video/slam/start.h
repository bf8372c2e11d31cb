/* One camera without a map: all that it can know is how it turns, until it has moved far enough for
 * depths to show. Each bundle here has its first view fixed, and the present frame as its last. */
#pragma once

#include "video/slam/bundle.h"

typedef struct {
    size_t shared;   /* points in both the first view and the last */
    hr_rigid motion; /* the turn between them that fits best */
    double parallax; /* the median of the pixels that it leaves unexplained */
} hr_turning;

hr_status hr_measure_turning(const hr_exec *exec, const hr_bundle *bundle, hr_turning *turning,
                             hr_error *error);

/* Finds the poses and points from scratch, in a unit that makes the median nearness `typical`. The
 * poses given need only have about the right rotations. Points that the first view lacks are left
 * out. If no motion explains most of them, `started` is false. */
hr_status hr_start_map(const hr_exec *exec, double typical, hr_bundle *bundle, bool *started,
                       hr_error *error);
