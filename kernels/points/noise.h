/* Statistical outliers: points whose mean distance to their k nearest, themselves included, is
 * unusually great. Arrays are where `exec` runs. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/points/tree.h"

typedef struct {
    int k;            /* 2 to HR_MOST_NEIGHBOURS */
    double std_ratio; /* deviations above the mean */
    double radius;    /* metres, at most HR_WIDEST_RADIUS */
    double cell;      /* metres, from 0.01 to HR_WIDEST_RADIUS */
} hr_noise_options;

/* A point's threshold comes from the 2 × 2 world cells nearest to it. */
#define HR_NOISE_CELLS_REACHED 1.5

/* With the index. Cells take more where they hold only a point or two each. */
enum { HR_NOISE_SCRATCH_PER_ROW = 48 };

/* Sets `noise` to 0 or 1 for the first `rows`. The tree's queries must include all within
 * HR_NOISE_CELLS_REACHED cells of those. */
hr_status hr_mark_noise(const hr_exec *exec, const hr_tree *tree, const hr_noise_options *options,
                        size_t rows, uint8_t *noise, hr_error *error);

/* The same with one threshold for all, no radius and no cells: Open3D's remove_statistical_outlier.
 * The positions may span any distance. `host_positions` are the same ones, on the host. */
hr_status hr_mark_noise_of_whole(const hr_exec *exec, const double *positions,
                                 const double *host_positions, size_t rows,
                                 const hr_noise_options *options, uint8_t *noise, hr_error *error);
