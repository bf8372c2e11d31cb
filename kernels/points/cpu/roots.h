/* The vector form of noise_rule.h's sum of distances. */
#pragma once

#include "kernels/points/cpu/lanes.h"
#include "kernels/points/noise_rule.h"

static double sum_distances(const hr_found *found, uint64_t *farthest)
{
    const hr_point *points = found->tree->points, query = points[found->query];
    union {
        double each[HR_MOST_NEIGHBOURS + HR_REAL_LANES];
        hr_real vectors[HR_MOST_NEIGHBOURS / HR_REAL_LANES + 1];
    } squares;
    const int count = found->count;
    uint64_t most = 0;
    squares.vectors[count / HR_REAL_LANES] = hr_constant(0);
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        uint64_t squared = hr_offset_to(points[found->places[i]], query).squared_distance;
        squares.each[i] = (double)(int64_t)squared;
        most = HR_MAX(most, squared);
    }
    hr_real sums = hr_constant(0);
    for (int v = 0; v < HR_DIVIDE_UP(count, HR_REAL_LANES); v++)
        sums += hr_rounded_root(squares.vectors[v]);
    double sum = 0;
    for (int lane = 0; lane < HR_REAL_LANES; lane++)
        sum += sums[lane];
    *farthest = most;
    return sum;
}
