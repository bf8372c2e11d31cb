/* How much each frame differs from the one before. */
#pragma once

#include <stdlib.h>

#include "kernels/flow/grey.h"
#include "kernels/pictures.h"

typedef struct {
    uint32_t left, top, width, height; /* not empty, and within every picture */
    bool counts_pixels;                /* those that change by more than the threshold */
    int32_t threshold;                 /* in the steps of hr_grey_of */
} hr_difference_args;

/* For each picture, the region's mean absolute change in grey levels, or the share of its pixels
 * that count. NaN for a first picture without a previous one. All pictures must have one size. */
hr_status hr_frame_difference(const hr_exec *exec, const hr_picture_view *pictures,
                              hr_difference_args args, double *differences, hr_error *error);

HR_INLINE uint32_t hr_pixel_difference(hr_difference_args args, const uint8_t *before,
                                       const uint8_t *after)
{
    int32_t change = abs(hr_grey_of(after) - hr_grey_of(before));
    return args.counts_pixels ? change > args.threshold : (uint32_t)change;
}

HR_INLINE double hr_mean_difference(hr_difference_args args, uint64_t sum)
{
    double pixels = (double)args.width * args.height;
    return (double)sum / (args.counts_pixels ? pixels : pixels * HR_GREY_STEPS);
}

HR_CUDA_ENTRY hr_status hr_frame_difference_cuda(hr_stream *stream, const hr_picture_view *pictures,
                                                 hr_difference_args args, double *differences,
                                                 hr_error *error);
