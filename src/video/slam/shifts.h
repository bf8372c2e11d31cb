/* Guessing how a feature has shifted from the matches around it. */
#pragma once

#include "kernels/slam/features.h"

typedef struct {
    hr_spot spot, shift;
} hr_shifted_spot;

/* Gives each of `wanted` the median shift of the seven nearest of `known`, or none if there are no
 * such. There may be HR_MOST_FEATURES known. */
void hr_spread_shifts(hr_isa isa, const hr_shifted_spot *known, size_t known_count,
                      hr_shifted_spot *wanted, size_t count);
