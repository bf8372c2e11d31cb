/* A picture in grey, smoothed and at several sizes, and its corners. */
#pragma once

#include "kernels/inline.h"
#include "kernels/pictures.h"

/* Rows are packed, and four readable bytes follow the last. */
typedef struct {
    uint8_t *pixels;
    int32_t width, height;
} hr_plane;

enum { HR_PYRAMID_LEVELS = 3, HR_SMALLEST_PYRAMID = 32, HR_LARGEST_PYRAMID = 1 << 14 };

/* Its pixels are where the kernels run. */
typedef struct {
    uint32_t shrink; /* a pixel of level 0 stands for so many of the picture's, each way */
    hr_plane grey;
    hr_plane levels[HR_PYRAMID_LEVELS]; /* each half the size of the one before */
    hr_plane soft;                      /* level 0, blurred for descriptors */
} hr_pyramid;

/* Large pictures are shrunk to about a million pixels. It needs freeing even on failure. */
hr_status hr_pyramid_create(const hr_exec *exec, uint32_t height, uint32_t width,
                            hr_pyramid *pyramid, hr_error *error);
void hr_pyramid_free(const hr_exec *exec, hr_pyramid *pyramid);

/* With `level_0_only`, the other levels and `soft` are left as they were. */
hr_status hr_pyramid_fill(const hr_exec *exec, const uint8_t *pixels, hr_picture picture,
                          bool level_0_only, const hr_pyramid *pyramid, hr_error *error);

typedef struct {
    uint16_t x, y;
    uint32_t strength; /* the lesser eigenvalue of the gradients' moments over 5 × 5 pixels */
} hr_corner;

enum { HR_CORNER_MARGIN = 8 };

/* The square cells that cover a side of a plane, inside the margin. */
HR_INLINE int32_t hr_cells_along(int32_t side, int32_t cell)
{
    return HR_DIVIDE_UP(side - 2 * HR_CORNER_MARGIN, cell);
}

/* For each cell, by rows, its strongest local maximum, and of equals the first; a strength of 0
 * means none. `corners` is on the host, even with a stream. */
hr_status hr_find_corners(const hr_exec *exec, hr_plane plane, int32_t cell, hr_corner *corners,
                          hr_error *error);
