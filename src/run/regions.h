/* Where the parts of an input cover the same ground, as flight lines do, computing each part would
 * search that ground again and again. Unit i then computes region i of the input instead: the rows
 * of every part that lie there. */
#pragma once

#include <stdbool.h>

#include "run/footprint.h"

enum { HR_SAMPLES_PER_PART = 1024 };

typedef struct {
    double at[2];
} hr_sample;

/* Rows below `at` along `axis` belong to the regions before the cut. There is one cut fewer than
 * regions, and cut i is the one between regions i and i + 1. */
typedef struct {
    double at;
    uint64_t axis;
} hr_cut;

/* Evenly through `rows` × 3 positions, of which there is at least one. */
void hr_take_samples(const double *positions, size_t rows, hr_sample samples[HR_SAMPLES_PER_PART]);

/* Whether ranges of rows lie on each other's ground too much to be computed one by one. Each has
 * its samples, and the footprint of its halo. */
bool hr_ranges_overlap(const hr_sample *samples, const hr_footprint *halos, size_t ranges);

/* Gives each region about as many of the samples, which it reorders. */
void hr_cut_regions(hr_sample *samples, uint32_t regions, hr_cut *cuts);

uint32_t hr_region_of(const hr_cut *cuts, uint32_t regions, const double *position);

/* The share of `whole` that a region has. */
hr_box hr_region_box(const hr_cut *cuts, uint32_t regions, uint32_t region, hr_box whole);
