/* The conversion of one pixel, in integers that fit 16-bit vector lanes. */
#pragma once

#include "kernels/colour/colour.h"
#include "kernels/device/device.h"
#include "kernels/inline.h"

/* Samples are first widened to 16 bits. Results have this many fractional bits until rounded. */
enum { HR_COLOUR_FRACTION = 6 };

typedef struct {
    hr_yuv yuv;
    int widening;                                                /* left shift to 16 bits */
    int16_t black;                                               /* of luma at 15 bits */
    int16_t luma_gain;                                           /* Q14 */
    int16_t red_from_v, green_from_u, green_from_v, blue_from_u; /* Q13 */
} hr_conversion;

typedef struct {
    uint8_t channels[3];
} hr_colour;

/* As x86's pmulhrsw and Arm's sqrdmulh. */
HR_INLINE int hr_rounded_product(int a, int b)
{
    return (a * b + (1 << 14)) >> 15;
}

HR_INLINE int hr_widened_sample(const hr_conversion *how, const uint8_t *row, size_t at)
{
    unsigned sample = how->yuv.depth > 8 ? ((const uint16_t *)row)[at] : row[at];
    return (int)((sample << how->widening) & 0xffff);
}

HR_INLINE uint8_t hr_colour_level(int value)
{
    value >>= HR_COLOUR_FRACTION;
    return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

HR_INLINE const uint8_t *hr_plane_row(const hr_yuv *yuv, int plane, uint32_t y)
{
    return yuv->planes[plane] + (plane ? y >> yuv->chroma_shift_y : y) * yuv->pitches[plane];
}

/* The chroma row that is second nearest to picture row y. */
HR_INLINE const uint8_t *hr_further_row(const hr_yuv *yuv, int plane, uint32_t y)
{
    return hr_plane_row(yuv, plane, y % 2 ? y + (y + 1 < yuv->height) : y - (y > 0));
}

HR_INLINE int hr_chroma_at(const hr_conversion *how, int plane, size_t at, uint32_t y)
{
    int value = hr_widened_sample(how, hr_plane_row(&how->yuv, plane, y), at);
    if (how->yuv.blends_rows) {
        int further = hr_widened_sample(how, hr_further_row(&how->yuv, plane, y), at);
        value = (value + ((value + further + 1) >> 1) + 1) >> 1;
    }
    return value - 0x8000;
}

HR_INLINE hr_colour hr_colour_at(const hr_conversion *how, uint32_t x, uint32_t y)
{
    const hr_yuv *yuv = &how->yuv;
    size_t column = x >> yuv->chroma_shift_x;
    int u = hr_chroma_at(how, 1, yuv->interleaved ? 2 * column : column, y);
    int v = yuv->interleaved ? hr_chroma_at(how, 1, 2 * column + 1, y)
                             : hr_chroma_at(how, 2, column, y);
    int above_black = (hr_widened_sample(how, hr_plane_row(yuv, 0, y), x) >> 1) - how->black;
    int luma = hr_rounded_product(above_black, how->luma_gain) + (1 << (HR_COLOUR_FRACTION - 1));
    int green = hr_rounded_product(u, how->green_from_u) + hr_rounded_product(v, how->green_from_v);
    hr_colour colour = {{hr_colour_level(luma + hr_rounded_product(v, how->red_from_v)),
                         hr_colour_level(luma + green),
                         hr_colour_level(luma + hr_rounded_product(u, how->blue_from_u))}};
    return colour;
}

/* Converts pixels of row y from column `first`, which is even, and returns how many: `count`, or
 * none if that is below the vector's width. It may leave one last pixel. */
uint32_t hr_convert_span_avx2(const hr_conversion *how, uint32_t y, uint32_t first, uint32_t count,
                              uint8_t *rgb);

HR_CUDA_ENTRY hr_status hr_yuv_to_rgb_cuda(hr_stream *stream, const hr_conversion *how,
                                           hr_turn turn, uint8_t *rgb, hr_error *error);
HR_CUDA_ENTRY hr_status hr_wait_for_decoder_cuda(hr_error *error);
