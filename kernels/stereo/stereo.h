/* Disparity and depth of rectified pairs, by semi-global matching of census codes. */
#pragma once

#include "kernels/camera.h"
#include "kernels/pictures.h"

enum { HR_MOST_DISPARITIES = 256 };

typedef struct {
    int disparities; /* whole ones that are tried, from 0; 1 to HR_MOST_DISPARITIES */
    bool fills;      /* pixels that are not valid take their background's value, not NaN */
    hr_camera camera;
    /* Each is rows × height × width, where the kernel runs, or NULL. */
    float *disparity;
    uint8_t *valid;
    float *depth; /* NaN without a baseline, and from infinity on */
} hr_stereo_args;

/* The view's pictures are the left ones of pairs, all of one size. */
hr_status hr_stereo(const hr_exec *exec, const hr_picture_view *pairs, const hr_stereo_args *args,
                    hr_error *error);
