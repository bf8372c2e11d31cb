/* Rigid motions in three dimensions, with arithmetic that gives the same bits everywhere. */
#pragma once

#include <math.h>

#include "kernels/inline.h"

typedef struct {
    double x, y, z;
} hr_vector;

/* Takes p to rotation × p + shift. */
typedef struct {
    hr_vector rotation[3]; /* rows */
    hr_vector shift;
} hr_rigid;

HR_INLINE hr_vector hr_vector_of(double x, double y, double z)
{
    hr_vector made = {x, y, z};
    return made;
}

HR_INLINE hr_vector hr_plus(hr_vector a, hr_vector b)
{
    return hr_vector_of(a.x + b.x, a.y + b.y, a.z + b.z);
}

HR_INLINE hr_vector hr_minus(hr_vector a, hr_vector b)
{
    return hr_vector_of(a.x - b.x, a.y - b.y, a.z - b.z);
}

HR_INLINE hr_vector hr_times(hr_vector a, double factor)
{
    return hr_vector_of(a.x * factor, a.y * factor, a.z * factor);
}

HR_INLINE double hr_dot(hr_vector a, hr_vector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

HR_INLINE hr_vector hr_cross(hr_vector a, hr_vector b)
{
    return hr_vector_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

HR_INLINE double hr_length(hr_vector a)
{
    return sqrt(hr_dot(a, a));
}

HR_INLINE hr_vector hr_unit(hr_vector a)
{
    return hr_times(a, 1 / hr_length(a));
}

/* A unit vector at right angles to another. */
HR_INLINE hr_vector hr_across(hr_vector unit)
{
    return hr_unit(fabs(unit.x) < 0.7 ? hr_vector_of(0, unit.z, -unit.y)
                                      : hr_vector_of(-unit.z, 0, unit.x));
}

HR_INLINE hr_rigid hr_no_motion(void)
{
    hr_rigid none = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, 0}};
    return none;
}

HR_INLINE hr_vector hr_rotated(const hr_rigid *motion, hr_vector p)
{
    return hr_vector_of(hr_dot(motion->rotation[0], p), hr_dot(motion->rotation[1], p),
                        hr_dot(motion->rotation[2], p));
}

HR_INLINE hr_vector hr_rotated_back(const hr_rigid *motion, hr_vector p)
{
    return hr_plus(hr_plus(hr_times(motion->rotation[0], p.x), hr_times(motion->rotation[1], p.y)),
                   hr_times(motion->rotation[2], p.z));
}

HR_INLINE hr_vector hr_moved(const hr_rigid *motion, hr_vector p)
{
    return hr_plus(hr_rotated(motion, p), motion->shift);
}

/* `first`, and then `second`. */
HR_INLINE hr_rigid hr_composed(const hr_rigid *second, const hr_rigid *first)
{
    hr_rigid both;
    for (int row = 0; row < 3; row++)
        both.rotation[row] = hr_rotated_back(first, second->rotation[row]);
    both.shift = hr_moved(second, first->shift);
    return both;
}

HR_INLINE hr_rigid hr_inverted(const hr_rigid *motion)
{
    const hr_vector *r = motion->rotation;
    hr_rigid back = {{{r[0].x, r[1].x, r[2].x}, {r[0].y, r[1].y, r[2].y}, {r[0].z, r[1].z, r[2].z}},
                     hr_times(hr_rotated_back(motion, motion->shift), -1)};
    return back;
}

/* Turns about `turn` by 2 atan(|turn| / 2), which for small angles is |turn|, and then shifts. */
HR_INLINE hr_rigid hr_motion_by(hr_vector turn, hr_vector shift)
{
    double x = turn.x / 2, y = turn.y / 2, z = turn.z / 2, s = 2 / (1 + x * x + y * y + z * z);
    hr_rigid made = {{{1 - s * (y * y + z * z), s * (x * y - z), s * (x * z + y)},
                      {s * (x * y + z), 1 - s * (x * x + z * z), s * (y * z - x)},
                      {s * (x * z - y), s * (y * z + x), 1 - s * (x * x + y * y)}},
                     shift};
    return made;
}

/* The `turn` of hr_motion_by that gives the rotation, which must be short of half a circle. */
HR_INLINE hr_vector hr_turn_of(const hr_rigid *motion)
{
    const hr_vector *r = motion->rotation;
    return hr_times(hr_vector_of(r[2].y - r[1].z, r[0].z - r[2].x, r[1].x - r[0].y),
                    2 / (1 + r[0].x + r[1].y + r[2].z));
}

/* Takes out the rounding that long products gather in a rotation. */
HR_INLINE hr_rigid hr_straightened(hr_rigid motion)
{
    motion.rotation[0] = hr_unit(motion.rotation[0]);
    motion.rotation[2] = hr_unit(hr_cross(motion.rotation[0], motion.rotation[1]));
    motion.rotation[1] = hr_cross(motion.rotation[2], motion.rotation[0]);
    return motion;
}
