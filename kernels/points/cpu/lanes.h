/* Vectors of HR_LANES 32-bit values, and of half as many doubles, with the few operations that C's
 * operators lack. Without HR_PORTABLE_LANES, 8 lanes are AVX2 and 16 are AVX-512. Include this
 * first. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "kernels/inline.h"

#define HR_REAL_LANES (HR_LANES / 2)
#define HR_LANE(value, lane) ((value)[lane])

typedef int32_t hr_ints __attribute__((vector_size(4 * HR_LANES)));
typedef float hr_floats __attribute__((vector_size(4 * HR_LANES)));
typedef double hr_real __attribute__((vector_size(4 * HR_LANES)));
typedef __typeof__((hr_real){0} < (hr_real){0}) hr_condition;

HR_INLINE hr_ints hr_splat(int32_t value)
{
    return (hr_ints){0} + value;
}

HR_INLINE hr_real hr_constant(double value)
{
    return value - (hr_real){0};
}

#ifdef HR_PORTABLE_LANES
#include "kernels/points/cpu/lanes_plain.h"
#elif HR_LANES == 8
#include "kernels/points/cpu/lanes_avx2.h"
#else
#include "kernels/points/cpu/lanes_avx512.h"
#endif
