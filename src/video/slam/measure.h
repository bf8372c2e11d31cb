/* A sighting's errors and their slopes, for the least squares of fit.c and bundle.c. */
#pragma once

#include "video/slam/bundle.h"

/* Errors count for half at CAUCHY_PIXELS. */
static const double CAUCHY_PIXELS = 0.4, LEAST_Z = 0.02;

/* One measured number: how the expected one changes with the point as the camera sees it, and with
 * the nearness and the bend besides. */
typedef struct {
    hr_vector slope;
    double by_nearness, by_bend, error, weight;
} measure;

HR_INLINE double cauchy_weight(double squared_error, double scale)
{
    return 1 / (1 + squared_error / (scale * scale));
}

/* x, y and, if there is one, the disparity. Returns how many; none if the point is behind. */
HR_INLINE int measure_sighting(hr_optics optics, hr_vector p, double nearness, hr_sighting seen,
                               measure measures[3])
{
    if (!(p.z > LEAST_Z))
        return 0;
    double over_z = 1 / p.z, x = p.x * over_z, y = p.y * over_z, k = optics.focal * over_z;
    double f = optics.focal, radial = x * x + y * y, bent = 1 + optics.bend * radial;
    double twice = 2 * optics.bend * k, xx = k * bent + twice * x * x, xy = twice * x * y;
    double yy = k * bent + twice * y * y;
    measures[0] =
        (measure){{xx, xy, -xx * x - xy * y}, 0, f * x * radial, f * (seen.x - x * bent), 1};
    measures[1] =
        (measure){{xy, yy, -xy * x - yy * y}, 0, f * y * radial, f * (seen.y - y * bent), 1};
    if (isnan(seen.inverse_depth))
        return 2;
    /* Disparities keep the calibration's word, or the bend would alter the metre. */
    double near = nearness * over_z, pixels = f * optics.baseline;
    measures[2] = (measure){{0, 0, -pixels * near * over_z},
                            pixels * over_z,
                            0,
                            pixels * (seen.inverse_depth - near),
                            1};
    return 3;
}

HR_INLINE double squared_miss(const measure *m)
{
    return m[0].error * m[0].error + m[1].error * m[1].error;
}

/* A wrong disparity says nothing against the left picture's sighting. */
HR_INLINE void weigh(measure *m, int count, double scale)
{
    m[0].weight = m[1].weight = cauchy_weight(squared_miss(m), scale);
    if (count == 3)
        m[2].weight = m[0].weight * cauchy_weight(m[2].error * m[2].error, scale);
}

/* A measure's terms are its slopes by the pose and by the bend, and its error. */
enum { BEND = 6, ERROR, TERMS };

HR_INLINE void list_terms(const measure *m, hr_vector p, double nearness, double terms[TERMS])
{
    hr_vector turn = hr_cross(p, m->slope), shift = hr_times(m->slope, nearness);
    const double all[] = {turn.x, turn.y, turn.z, shift.x, shift.y, shift.z, m->by_bend, m->error};
    for (int i = 0; i < TERMS; i++)
        terms[i] = all[i];
}

HR_INLINE void add_multiple(double *restrict sums, double factor, const double *restrict terms)
{
#pragma GCC unroll 1
    for (int i = 0; i < TERMS; i++)
        sums[i] += factor * terms[i];
}

static inline void step_pose(const double *s, hr_rigid *pose)
{
    hr_rigid step = hr_motion_by(hr_vector_of(s[0], s[1], s[2]), hr_vector_of(s[3], s[4], s[5]));
    *pose = hr_straightened(hr_composed(&step, pose));
}
