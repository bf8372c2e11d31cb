#include "run/regions.h"

#include <stdlib.h>

#include "base/memory.h"

/* Rows of other ranges that ranges need, as a share of all rows. */
static const double MOST_OVERLAP = 0.75;

void hr_take_samples(const double *positions, size_t rows, hr_sample samples[HR_SAMPLES_PER_PART])
{
    for (size_t i = 0; i < HR_SAMPLES_PER_PART; i++) {
        const double *position = &positions[3 * (i * rows / HR_SAMPLES_PER_PART)];
        samples[i] = (hr_sample){{position[0], position[1]}};
    }
}

bool hr_ranges_overlap(const hr_sample *samples, const hr_footprint *halos, size_t ranges)
{
    size_t count = ranges * HR_SAMPLES_PER_PART, needed = 0;
    uint32_t row;
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; other < ranges; other++)
            if (other != i / HR_SAMPLES_PER_PART)
                needed += hr_footprint_select(&halos[other], samples[i].at, 1, &row);
    return (double)needed > MOST_OVERLAP * (double)count;
}

static int compare_along(const void *first, const void *second, void *axis)
{
    double a = ((const hr_sample *)first)->at[*(int *)axis];
    double b = ((const hr_sample *)second)->at[*(int *)axis];
    return (a > b) - (a < b);
}

/* Between the quartiles, so that a stray does not decide the axis. Leaves the samples sorted. */
static double spread_along(hr_sample *samples, size_t count, int axis)
{
    qsort_r(samples, count, sizeof *samples, compare_along, &axis);
    return samples[3 * count / 4].at[axis] - samples[count / 4].at[axis];
}

void hr_cut_regions(hr_sample *samples, uint32_t regions, hr_cut *cuts)
{
    if (regions < 2)
        return;
    size_t count = (size_t)regions * HR_SAMPLES_PER_PART;
    double across = spread_along(samples, count, 0);
    int axis = spread_along(samples, count, 1) >= across;
    if (axis == 0)
        spread_along(samples, count, 0);
    uint32_t before = regions / 2;
    hr_sample *after = samples + (size_t)before * HR_SAMPLES_PER_PART;
    cuts[before - 1] = (hr_cut){after->at[axis], (uint64_t)axis};
    hr_cut_regions(samples, before, cuts);
    hr_cut_regions(after, regions - before, cuts + before);
}

uint32_t hr_region_of(const hr_cut *cuts, uint32_t regions, const double *position)
{
    uint32_t first = 0;
    while (regions > 1) {
        uint32_t before = regions / 2;
        const hr_cut *cut = &cuts[first + before - 1];
        uint32_t is_after = position[cut->axis] >= cut->at;
        first += is_after * before;
        regions = before + is_after * (regions & 1);
    }
    return first;
}

hr_box hr_region_box(const hr_cut *cuts, uint32_t regions, uint32_t region, hr_box whole)
{
    if (regions < 2)
        return whole;
    uint32_t before = regions / 2;
    const hr_cut *cut = &cuts[before - 1];
    if (region < before) {
        whole.high[cut->axis] = cut->at;
        return hr_region_box(cuts, before, region, whole);
    }
    whole.low[cut->axis] = cut->at;
    return hr_region_box(cuts + before, regions - before, region - before, whole);
}
