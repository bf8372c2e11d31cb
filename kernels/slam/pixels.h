/* The arithmetic of pyramids and corners, for one pixel. */
#pragma once

#include <math.h>

#include "kernels/flow/grey.h"
#include "kernels/slam/pyramid.h"

typedef enum { HR_TO_GREY, HR_TO_SMOOTH, HR_TO_HALF } hr_plane_change;

typedef struct {
    hr_plane_change change;
    const uint8_t *from;
    int32_t from_width;
    int32_t step; /* the shrinking for grey, and the distance between the taps for smoothing */
    hr_plane to;
} hr_plane_pass;

HR_INLINE int32_t hr_within(int32_t value, int32_t least, int32_t most)
{
    return value < least ? least : value > most ? most : value;
}

HR_INLINE uint8_t hr_grey_pixel(const hr_plane_pass *pass, int32_t shrink, int32_t x, int32_t y)
{
    const uint8_t *rgb = pass->from + 3 * (size_t)shrink * ((size_t)y * pass->from_width + x);
    uint32_t sum = 0, whole = HR_GREY_STEPS * shrink * shrink;
    for (int32_t row = 0; row < shrink; row++)
        for (int32_t column = 0; column < shrink; column++)
            sum += hr_grey_of(rgb + 3 * ((size_t)row * pass->from_width + column));
    return (uint8_t)((sum + whole / 2) / whole);
}

/* Taps of 1, 2, 1 each way, at the columns given. */
HR_INLINE uint8_t hr_smooth_between(const hr_plane_pass *pass, ptrdiff_t left, ptrdiff_t x,
                                    ptrdiff_t right, int32_t y)
{
    size_t width = pass->from_width;
    const uint8_t *above = pass->from + HR_MAX(y - pass->step, 0) * width;
    const uint8_t *own = pass->from + y * width;
    const uint8_t *below = pass->from + HR_MIN(y + pass->step, pass->to.height - 1) * width;
    uint16_t sum = above[left] + above[right] + below[left] + below[right] +
                   2 * (above[x] + own[left] + own[right] + below[x]) + 4 * own[x] + 8;
    return (uint8_t)(sum >> 4);
}

HR_INLINE uint8_t hr_smooth_pixel(const hr_plane_pass *pass, int32_t x, int32_t y)
{
    return hr_smooth_between(pass, HR_MAX(x - pass->step, 0), x,
                             HR_MIN(x + pass->step, pass->to.width - 1), y);
}

HR_INLINE uint8_t hr_half_pixel(const hr_plane_pass *pass, ptrdiff_t x, int32_t y)
{
    const uint8_t *above = pass->from + 2 * (size_t)y * pass->from_width + 2 * x;
    const uint8_t *below = above + pass->from_width;
    return (uint8_t)((above[0] + above[1] + below[0] + below[1] + 2) >> 2);
}

typedef struct {
    int32_t xx, xy, yy;
} hr_gradient_moments;

/* Over the five pixels of a column that are centred on `centre`. */
HR_INLINE hr_gradient_moments hr_column_moments(const uint8_t *centre, ptrdiff_t width)
{
    hr_gradient_moments sums = {0, 0, 0};
    for (ptrdiff_t row = -2; row <= 2; row++) {
        const uint8_t *pixel = centre + row * width;
        int16_t x = (int16_t)(pixel[1] - pixel[-1]), y = (int16_t)(pixel[width] - pixel[-width]);
        sums.xx += x * x;
        sums.xy += x * y;
        sums.yy += y * y;
    }
    return sums;
}

/* Each array holds the moments of five neighbouring columns. */
HR_INLINE int32_t hr_corner_strength(const int32_t *xx, const int32_t *xy, const int32_t *yy)
{
    int32_t a = xx[0] + xx[1] + xx[2] + xx[3] + xx[4], c = yy[0] + yy[1] + yy[2] + yy[3] + yy[4];
    float b = (float)(2 * (xy[0] + xy[1] + xy[2] + xy[3] + xy[4])), gap = (float)(a - c);
    return (int32_t)(((float)(a + c) - sqrtf(gap * gap + b * b)) * 0.5F);
}

HR_INLINE bool hr_is_local_maximum(const int32_t *strength, ptrdiff_t width)
{
    int32_t most = *strength;
    for (ptrdiff_t row = -1; row <= 1; row++)
        for (ptrdiff_t column = -1; column <= 1; column++)
            most = HR_MAX(most, strength[row * width + column]);
    return most == *strength;
}

HR_CUDA_ENTRY hr_status hr_plane_pass_cuda(hr_stream *stream, const hr_plane_pass *pass,
                                           hr_error *error);
HR_CUDA_ENTRY hr_status hr_find_corners_cuda(hr_stream *stream, hr_plane plane, int32_t cell,
                                             hr_corner *corners, hr_error *error);
