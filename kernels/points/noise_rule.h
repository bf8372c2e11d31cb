/* The arithmetic of noise.h. */
#pragma once

#include <math.h>

#include "kernels/points/exact.h"
#include "kernels/points/noise.h"

/* A point's spacing is its mean distance in 2^-20 of the radius, with a bit for being isolated. */
enum { HR_WHOLE_RADIUS = 1 << 20, HR_ISOLATED = 1 << 30 };

/* A deviation counts as at least this share of its mean. Otherwise the more regular a scan was, the
 * more of its edges and its sparser strips would be outliers. */
#define HR_LEAST_DEVIATION 0.5

typedef struct {
    uint32_t *spacings; /* by place, or NULL */
    double *distances;  /* by row, in steps, or NULL; negative with fewer than k neighbours */
} hr_spacings;

/* Distances are rounded to 2^-16 steps, so that their sum is exact in any order. */
#define HR_ROUNDS_DISTANCE 0x1.8p36

HR_INLINE double hr_sum_distances(const hr_found *found)
{
    double sum = 0;
    for (int i = 0; i < found->count; i++) {
        double distance = sqrt((double)(int64_t)hr_found_offset(found, i).squared_distance);
        sum += (distance + HR_ROUNDS_DISTANCE) - HR_ROUNDS_DISTANCE;
    }
    return sum;
}

/* Whether no neighbour lies in the outer half of the radius. */
HR_INLINE bool hr_is_island(const hr_found *found)
{
    for (int i = 0; i < found->count; i++)
        if (4 * hr_found_offset(found, i).squared_distance > found->reach.squared_radius)
            return false;
    return true;
}

/* From the sum of the neighbours' distances. */
HR_INLINE void hr_store_spacing(hr_spacings out, const hr_found *found, double sum)
{
    const hr_reach reach = found->reach;
    int missing = reach.k - found->count;
    if (out.distances)
        out.distances[found->tree->points[found->query].row] = missing ? -1 : sum / reach.k;
    if (!out.spacings)
        return;
    bool isolated = missing && (4 * found->count <= reach.k || hr_is_island(found));
    double radii = sum / sqrt((double)(int64_t)reach.squared_radius) + missing;
    out.spacings[found->query] =
        (uint32_t)(radii / reach.k * HR_WHOLE_RADIUS) | (isolated ? HR_ISOLATED : 0);
}

typedef struct {
    unsigned long long count, sum, squares;
} hr_tally;

HR_INLINE void hr_tally_spacing(hr_tally *tally, uint32_t spacing)
{
    unsigned long long value = spacing & (HR_ISOLATED - 1);
    tally->count++;
    tally->sum += value;
    tally->squares += value * value;
}

typedef struct {
    unsigned long long key; /* 0 while the slot is free */
    hr_tally tally;
} hr_cell_slot;

/* The world cells that have points, hashed, since strays can make a block wide and nearly empty. */
typedef struct {
    hr_cell_slot *slots; /* a power of two of them, at most half in use */
    uint32_t last_slot;
    uint32_t side;     /* in steps */
    uint32_t phase[2]; /* added to a point's place, so that cells start at multiples of `side` */
    int k;
    double std_ratio;
} hr_noise_cells;

/* Of the cell that holds the place `back` steps south and west of the point. */
HR_INLINE unsigned long long hr_cell_key(const hr_noise_cells *cells, hr_point point, uint32_t back)
{
    unsigned long long x = ((uint32_t)point.at[0] + cells->phase[0] - back) / cells->side;
    unsigned long long y = ((uint32_t)point.at[1] + cells->phase[1] - back) / cells->side;
    return (x << 32 | y) + 1;
}

HR_INLINE uint32_t hr_first_slot(const hr_noise_cells *cells, unsigned long long key)
{
    return (uint32_t)(key * 0x9e3779b97f4a7c15ULL >> 32) & cells->last_slot;
}

/* A free slot's tally is zeros. */
HR_INLINE hr_tally hr_tally_of(const hr_noise_cells *cells, unsigned long long key)
{
    uint32_t slot = hr_first_slot(cells, key);
    while (cells->slots[slot].key != key && cells->slots[slot].key != 0)
        slot = (slot + 1) & cells->last_slot;
    return cells->slots[slot].tally;
}

HR_INLINE double hr_threshold_of(hr_tally tally, double std_ratio)
{
    double mean = (double)tally.sum / (double)tally.count;
    double variance = (double)tally.squares / (double)tally.count - mean * mean;
    double least = HR_LEAST_DEVIATION * mean;
    return mean + std_ratio * (variance > least * least ? sqrt(variance) : least);
}

HR_INLINE unsigned long long hr_window_key(const hr_noise_cells *cells, hr_point point)
{
    return hr_cell_key(cells, point, cells->side / 2);
}

/* That of the four cells together, or of one of them if it is higher: where sparse ground meets
 * dense, the dense side's points would outvote it. A cell needs k points to have a say. */
HR_INLINE double hr_window_threshold(const hr_noise_cells *cells, unsigned long long window)
{
    hr_tally all = {0, 0, 0};
    double threshold = 0;
    for (unsigned long long i = 0; i < 4; i++) {
        hr_tally one = hr_tally_of(cells, window + (i / 2 << 32) + i % 2);
        all.count += one.count;
        all.sum += one.sum;
        all.squares += one.squares;
        if (one.count >= (unsigned long long)cells->k)
            threshold = fmax(threshold, hr_threshold_of(one, cells->std_ratio));
    }
    return fmax(threshold, hr_threshold_of(all, cells->std_ratio));
}

HR_INLINE uint8_t hr_is_noise(uint32_t spacing, double threshold)
{
    return spacing >= HR_ISOLATED || spacing > threshold;
}

/* Fills `out` for the tree's queries. */
hr_status hr_measure_spacings(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                              hr_spacings out, hr_error *error);

HR_CUDA_ENTRY hr_status hr_measure_spacings_cuda(hr_stream *stream, const hr_tree *tree,
                                                 hr_reach reach, hr_spacings out, hr_error *error);

/* Tallies the queries' spacings in the cells, which start as zeros, and judges the first `rows`. */
HR_CUDA_ENTRY hr_status hr_judge_spacings_cuda(hr_stream *stream, const hr_tree *tree,
                                               const hr_noise_cells *cells,
                                               const uint32_t *spacings, size_t rows,
                                               uint8_t *noise, hr_error *error);
