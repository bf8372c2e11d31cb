/* A short cut for floats of like size, such as pixels: all are whole multiples of one small unit,
 * so vectors of integers add them up exactly. */
#pragma once

#include "kernels/stats/terms.h"

enum { HR_MOST_NARROW_VALUES = 1 << 14 };

typedef struct {
    hr_subtotal subtotal;
    uint32_t place;
    float least, greatest;
} hr_narrow_sums;

/* False if any value is not finite, or their sizes are too far apart. */
bool hr_sum_narrow(hr_isa isa, const float *values, size_t count, hr_narrow_sums *sums);

/* Makes the bits of floats order as signed integers do, and undoes that. */
static inline uint32_t hr_flip_negative(uint32_t bits)
{
    return bits ^ ((0 - (bits >> 31)) >> 1);
}
