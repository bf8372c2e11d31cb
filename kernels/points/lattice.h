/* Points are searched on one world lattice, so that their differences are exact integers whatever
 * block they were read in. */
#pragma once

#include <stdint.h>

#include "kernels/inline.h"

#define HR_STEPS_PER_METRE 1e5

/* Metres. A block plus a radius must stay below 2^31 steps, where padding points lie. */
#define HR_WIDEST_BLOCK 20400.0
#define HR_WIDEST_RADIUS 1000.0
#define HR_FARTHEST_POSITION 1e10

enum { HR_MOST_NEIGHBOURS = 128 };

/* `at` counts steps from the block's lowest corner. */
typedef struct __attribute__((aligned(16))) {
    int32_t at[3];
    uint32_t row;
} hr_point;

/* The nearest step, ties to even, for |metres| up to HR_FARTHEST_POSITION. */
HR_INLINE int64_t hr_to_lattice(double metres)
{
    const double drops_fraction = 6755399441055744.0; /* 1.5 × 2^52 */
    return (int64_t)((metres * HR_STEPS_PER_METRE + drops_fraction) - drops_fraction);
}

HR_INLINE hr_point hr_point_at(const double *position, const int64_t *origin, uint32_t row)
{
    hr_point point;
    for (int axis = 0; axis < 3; axis++)
        point.at[axis] = (int32_t)(hr_to_lattice(position[axis]) - origin[axis]);
    point.row = row;
    return point;
}

/* Fills the last leaf. It is no query, and lies outside every radius. */
HR_INLINE hr_point hr_padding_point(void)
{
    hr_point point = {{INT32_MAX, INT32_MAX, INT32_MAX}, UINT32_MAX};
    return point;
}

HR_INLINE uint64_t hr_square(int32_t steps)
{
    return (uint64_t)((int64_t)steps * steps);
}
