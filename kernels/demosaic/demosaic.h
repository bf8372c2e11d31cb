/* A Bayer mosaic to RGB by bilinear interpolation. The outermost pixels copy their neighbours. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/exec.h"

typedef struct {
    const uint8_t *samples; /* where the kernel runs */
    size_t pitch;           /* bytes from one row to the next */
    uint32_t height, width; /* each at least 3 */
    uint32_t red_x, red_y;  /* 0 or 1: where the first red sample is */
} hr_mosaic;

/* `rgb` has packed rows. */
hr_status hr_demosaic(const hr_exec *exec, const hr_mosaic *mosaic, uint8_t *rgb, hr_error *error);
