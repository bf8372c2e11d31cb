/* Least squares over cameras and the points that they see. Poses take the world to the camera, and
 * errors are in pixels. */
#pragma once

#include "kernels/slam/ransac.h"

typedef struct {
    double focal;
    double baseline; /* 0 for one camera */
    /* Radial distortion that the calibration has left: what should be at radius r appears at
     * r (1 + bend r²). It is adjusted unless its weight, an inverse variance, is 0. */
    double bend, bend_weight;
} hr_optics;

/* At origin + direction / nearness, which holds for the far distance and for unknown depth too. */
typedef struct {
    hr_vector origin, direction;
    double nearness;
    double spread; /* of the nearness, for each pixel of error in its sightings */
} hr_point;

/* The point, in the camera's frame, times its nearness. */
static inline hr_vector hr_point_from(const hr_rigid *pose, const hr_point *point)
{
    return hr_plus(hr_rotated(pose, point->direction),
                   hr_times(hr_moved(pose, point->origin), point->nearness));
}

/* Pixels between where the point should appear and where it does; huge if it is behind. */
double hr_point_miss(hr_optics optics, const hr_rigid *pose, const hr_point *point,
                     hr_sighting seen);

/* Moves the camera to fit the points, each trusted as far as its spread allows. Errors of up to
 * `doubt` pixels are first taken at face value. Sets a flag for each point that then fits. */
void hr_fit_pose(hr_isa isa, hr_optics optics, const hr_point *points, const hr_sighting *seen,
                 size_t count, double doubt, hr_rigid *pose, bool *fits);

enum { HR_MOST_VIEWS = 10 };

typedef struct {
    hr_point point;
    double expected, leeway;         /* a weak belief about its nearness */
    hr_sighting seen[HR_MOST_VIEWS]; /* x is NaN in a view that lacks it */
    uint32_t landmark;
} hr_bundle_point;

typedef struct {
    hr_optics optics;
    int views, fixed; /* the first so many stay put */
    hr_rigid poses[HR_MOST_VIEWS];
    hr_bundle_point *points;
    size_t count;
} hr_bundle;

/* Sets the nearness that best fits the sightings, with all else as it is. */
void hr_triangulate(const hr_bundle *bundle, hr_bundle_point *point);

/* Gauss-Newton with Cauchy's weights. Also sets the points' spreads, and adds to the weight of the
 * lens's bend what has been learnt about it. */
void hr_adjust_bundle(const hr_exec *exec, hr_bundle *bundle, int rounds);

/* Multiplies all lengths, about the first camera. */
void hr_scale_bundle(hr_bundle *bundle, double factor);
