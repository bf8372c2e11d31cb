/* Every kernel, as `harrow bench` times it. Each also needs a check in tests/kernels. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "kernels/exec.h"

typedef struct {
    const char *name;
    const char *items; /* what it works on, such as "points" */

    /* For one item. Their sum is the least traffic, by which the share of bandwidth is reckoned. */
    size_t input_bytes, output_bytes;

    /* Fills host memory with typical input, the same every time. */
    void (*make_input)(void *input, size_t items);

    /* Both arrays are where `exec` runs. */
    hr_status (*run)(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error);
} hr_kernel;

extern const hr_kernel hr_kernel_boxes;
extern const hr_kernel hr_kernel_angle;
extern const hr_kernel hr_kernel_rms;
extern const hr_kernel hr_kernel_features;
extern const hr_kernel hr_kernel_denoise;
extern const hr_kernel hr_kernel_curvature;
extern const hr_kernel hr_kernel_radiometry;
extern const hr_kernel hr_kernel_neighbors;
extern const hr_kernel hr_kernel_nearest;
extern const hr_kernel hr_kernel_voxelize;
extern const hr_kernel hr_kernel_ground;
extern const hr_kernel hr_kernel_classify;
extern const hr_kernel hr_kernel_poisson;
extern const hr_kernel hr_kernel_flow;
extern const hr_kernel hr_kernel_motion;
extern const hr_kernel hr_kernel_corners;
extern const hr_kernel hr_kernel_match;
extern const hr_kernel hr_kernel_ransac;
extern const hr_kernel hr_kernel_stereo;
extern const hr_kernel hr_kernel_rectify;
extern const hr_kernel hr_kernel_stats;
extern const hr_kernel hr_kernel_preprocess;
extern const hr_kernel hr_kernel_colour;
extern const hr_kernel hr_kernel_demosaic;
extern const hr_kernel hr_kernel_drape;
extern const hr_kernel hr_kernel_graph;

/* Ends with NULL. */
extern const hr_kernel *const hr_kernels[];
