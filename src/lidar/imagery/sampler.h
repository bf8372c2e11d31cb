/* Sampling a mosaic under a block's points. A point belongs to the first photo that has a valid
 * pixel under it. Bilinear sampling takes the pixels that this photo lacks from the others. */
#pragma once

#include "kernels/drape/drape.h"
#include "lidar/imagery/atlas.h"

typedef struct {
    hr_atlas *atlas;
    const hr_mosaic *mosaic;
    hr_band_choice bands;
    bool bilinear;
} hr_sampling;

/* Pixels around a box on which its points' samples may depend. */
static inline double hr_sampling_margin(const hr_sampling *sampling)
{
    return sampling->bilinear ? 2 : 1.0 / HR_PIXEL_STEPS;
}

typedef struct {
    const hr_exec *exec;
    hr_point_frame frame;
    const double *xyz; /* on the host */
    size_t count;
} hr_sampled_points;

/* `samples` is where the points' `exec` runs, and starts as zeros. */
hr_status hr_sample_mosaic(const hr_sampling *sampling, const hr_sampled_points *points,
                           hr_drape_sample *samples, size_t *coloured, hr_error *error);
