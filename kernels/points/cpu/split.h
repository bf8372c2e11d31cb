/* One split of the k-d tree: a selection that has no branch on the data in its inner loops. */
#pragma once

#include <stdlib.h>

#include "base/random.h"
#include "kernels/points/cpu/lanes.h"
#include "kernels/points/tree.h"

enum { FEW_POINTS = 32, SAMPLE = 16 };

/* A point as one register. Moved field by field, it could not be read back without a stall. */
typedef int32_t quad __attribute__((vector_size(16), may_alias));

/* Sums the distances within pairs of points. Unlike the bounding box, this is not ruled by an
 * outlier, which would have flat ground cut into thin layers. */
static int widest_axis(const hr_point *points, size_t count)
{
    typedef float float_quad __attribute__((vector_size(16)));
    size_t pairs = HR_MIN(count / 2, count > 1024 ? 256 : 16);
    float_quad squares = {0};
    hr_random random = {count};
    for (size_t i = 0; i < pairs; i++) {
        uint64_t bits = hr_random_bits(&random);
        size_t a = (bits >> 32) * count >> 32, b = (bits & UINT32_MAX) * count >> 32;
        quad step = *(const quad *)&points[a] - *(const quad *)&points[b];
        squares += (float_quad)((quad) __builtin_convertvector(step, float_quad) & INT32_MAX);
    }
    int axis = squares[1] > squares[0];
    return squares[2] > squares[axis] ? 2 : axis;
}

/* ranks[i] becomes the number of keys below keys[i]. `vectors` is a constant. */
HR_INLINE void rank_keys(const hr_ints *keys, size_t count, int vectors, hr_ints *ranks)
{
    for (int v = 0; v < vectors; v++)
        ranks[v] = hr_splat(0);
    for (size_t i = 0; i < count; i++) {
        hr_ints key = hr_splat(((const int32_t *)keys)[i]);
        for (int v = 0; v < vectors; v++)
            ranks[v] -= key < keys[v];
    }
}

/* A coordinate's lowest bits give way to an index, so that no two keys are equal. */
HR_INLINE int32_t unique_key(const hr_point *point, int axis, size_t index)
{
    return (point->at[axis] & -FEW_POINTS) | (int32_t)index;
}

HR_INLINE void sort_few(hr_point *points, size_t count, int axis, int vectors)
{
    hr_ints keys[FEW_POINTS / HR_LANES] = {0}, ranks[FEW_POINTS / HR_LANES];
    quad copy[FEW_POINTS], *quads = (quad *)points;
    for (size_t i = 0; i < count; i++) {
        copy[i] = quads[i];
        ((int32_t *)keys)[i] = unique_key(&points[i], axis, i);
    }
    rank_keys(keys, count, vectors, ranks);
    for (size_t i = 0; i < count; i++)
        quads[((const int32_t *)ranks)[i]] = copy[i];
}

/* A coordinate that about `lower` of the points lie below. */
static int32_t choose_pivot(const hr_point *points, size_t count, size_t lower, int axis)
{
    hr_ints keys[SAMPLE / HR_LANES], ranks[SAMPLE / HR_LANES];
    int32_t values[SAMPLE], sorted[SAMPLE];
    for (size_t i = 0; i < SAMPLE; i++) {
        const hr_point *point = &points[(2 * i + 1) * count / (2 * SAMPLE)];
        values[i] = point->at[axis];
        ((int32_t *)keys)[i] = unique_key(point, axis, i);
    }
    rank_keys(keys, SAMPLE, SAMPLE / HR_LANES, ranks);
    for (size_t i = 0; i < SAMPLE; i++)
        sorted[((const int32_t *)ranks)[i]] = values[i];
    /* Erring towards the middle leaves the sought place in the smaller part. */
    size_t rank = lower * SAMPLE / count;
    return sorted[rank < SAMPLE / 2 - 1 ? rank + 1 : rank > SAMPLE / 2 ? rank - 1 : rank];
}

/* Moves the points below `pivot` to the front, and counts them. */
static size_t partition(hr_point *points, size_t count, int axis, int32_t pivot)
{
    size_t below = 0;
    quad *quads = (quad *)points;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        quad point = quads[i];
        bool is_below = points[i].at[axis] < pivot;
        quads[i] = quads[below];
        quads[below] = point;
        below += is_below;
    }
    return below;
}

static void split_points(hr_point *points, size_t count, size_t lower)
{
    int axis = widest_axis(points, count);
    while (count > FEW_POINTS) {
        int32_t pivot = choose_pivot(points, count, lower, axis);
        size_t below = partition(points, count, axis, pivot);
        if (below == 0) {
            below = partition(points, count, axis, pivot + 1);
            if (lower <= below)
                return;
        }
        if (below == lower)
            return;
        if (below > lower) {
            count = below;
        } else {
            points += below;
            count -= below;
            lower -= below;
        }
    }
    if (count > FEW_POINTS / 2)
        sort_few(points, count, axis, FEW_POINTS / HR_LANES);
    else
        sort_few(points, count, axis, FEW_POINTS / 2 / HR_LANES);
}
