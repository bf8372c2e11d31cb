/* The number type of eigen.h and shape.h: a double, or a vector of HR_REAL_LANES of them where
 * cpu/lanes.h has defined that first. Every lane rounds as a lone double does. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "kernels/inline.h"

#ifndef HR_REAL_LANES
typedef double hr_real;
typedef bool hr_condition;

#define HR_LANE(value, lane) ((void)(lane), (value))

HR_INLINE hr_real hr_constant(double value)
{
    return value;
}

HR_INLINE hr_real hr_choose(hr_condition condition, hr_real yes, hr_real no)
{
    return condition ? yes : no;
}

HR_INLINE hr_real hr_root(hr_real value)
{
    return sqrt(value);
}
#endif

HR_INLINE hr_real hr_lesser(hr_real a, hr_real b)
{
    return hr_choose(a < b, a, b);
}

HR_INLINE hr_real hr_greater(hr_real a, hr_real b)
{
    return hr_choose(a > b, a, b);
}

HR_INLINE hr_real hr_magnitude(hr_real value)
{
    return hr_greater(value, -value);
}

/* 1 for zero. */
HR_INLINE hr_real hr_sign(hr_real value)
{
    return hr_choose(value < 0.0, hr_constant(-1), hr_constant(1));
}

typedef struct {
    hr_real x, y, z;
} hr_triple;

HR_INLINE hr_triple hr_triple_of(hr_real x, hr_real y, hr_real z)
{
    hr_triple triple = {x, y, z};
    return triple;
}

HR_INLINE hr_triple hr_choose_triple(hr_condition condition, hr_triple yes, hr_triple no)
{
    return hr_triple_of(hr_choose(condition, yes.x, no.x), hr_choose(condition, yes.y, no.y),
                        hr_choose(condition, yes.z, no.z));
}

HR_INLINE hr_triple hr_scaled(hr_triple a, hr_real factor)
{
    return hr_triple_of(a.x * factor, a.y * factor, a.z * factor);
}

HR_INLINE hr_triple hr_added(hr_triple a, hr_triple b)
{
    return hr_triple_of(a.x + b.x, a.y + b.y, a.z + b.z);
}

HR_INLINE hr_real hr_dot(hr_triple a, hr_triple b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

HR_INLINE hr_triple hr_cross(hr_triple a, hr_triple b)
{
    return hr_triple_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
