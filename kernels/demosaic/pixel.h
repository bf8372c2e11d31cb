/* One pixel from the 3×3 samples around it. Every row has green and one other colour, its own. */
#pragma once

#include "kernels/demosaic/demosaic.h"
#include "kernels/device/device.h"
#include "kernels/inline.h"

typedef struct {
    uint8_t own, green, other;
} hr_row_colours;

HR_INLINE hr_row_colours hr_around_green(const uint8_t *at, ptrdiff_t pitch)
{
    hr_row_colours colours = {(uint8_t)((at[-1] + at[1] + 1) >> 1), at[0],
                              (uint8_t)((at[-pitch] + at[pitch] + 1) >> 1)};
    return colours;
}

HR_INLINE hr_row_colours hr_around_colour(const uint8_t *at, ptrdiff_t pitch)
{
    uint16_t sides = (uint16_t)(at[-1] + at[1] + at[-pitch] + at[pitch] + 2);
    uint16_t corners =
        (uint16_t)(at[-pitch - 1] + at[1 - pitch] + at[pitch - 1] + at[pitch + 1] + 2);
    hr_row_colours colours = {at[0], (uint8_t)(sides >> 2), (uint8_t)(corners >> 2)};
    return colours;
}

/* The nearest row or column that has a neighbour on both sides. */
HR_INLINE uint32_t hr_inner(uint32_t at, uint32_t count)
{
    return at == 0 ? 1 : at == count - 1 ? count - 2 : at;
}

HR_INLINE bool hr_is_green(const hr_mosaic *mosaic, uint32_t x, uint32_t y)
{
    return (x ^ y ^ mosaic->red_x ^ mosaic->red_y) & 1;
}

/* Red is the lowest byte. */
HR_INLINE uint32_t hr_demosaic_at(const hr_mosaic *mosaic, uint32_t x, uint32_t y)
{
    x = hr_inner(x, mosaic->width);
    y = hr_inner(y, mosaic->height);
    const uint8_t *at = mosaic->samples + y * mosaic->pitch + x;
    ptrdiff_t pitch = (ptrdiff_t)mosaic->pitch;
    hr_row_colours colours =
        hr_is_green(mosaic, x, y) ? hr_around_green(at, pitch) : hr_around_colour(at, pitch);
    int own_shift = y % 2 == mosaic->red_y ? 0 : 16;
    return (uint32_t)(colours.own << own_shift | colours.green << 8 |
                      colours.other << (16 - own_shift));
}

HR_CUDA_ENTRY hr_status hr_demosaic_cuda(hr_stream *stream, const hr_mosaic *mosaic, uint8_t *rgb,
                                         hr_error *error);
