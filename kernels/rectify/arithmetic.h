/* Where a rectified pixel comes from, and its colour. */
#pragma once

#include <math.h>

#include "kernels/inline.h"
#include "kernels/rectify/rectify.h"

enum { HR_WARP_STEPS = 32 };

/* In steps, from one pixel above and left of the picture's first. Zeros give black. */
typedef struct hr_warp_tap {
    uint32_t x, y;
} hr_warp_tap;

/* For a tangent that is not negative. Halving the angle three times makes the series short. */
HR_INLINE double hr_arc_tangent(double tangent)
{
    for (int i = 0; i < 3; i++)
        tangent = tangent / (1 + sqrt(1 + tangent * tangent));
    double t = tangent * tangent;
    return 8 * tangent *
           (1 - t * (1. / 3 - t * (1. / 5 - t * (1. / 7 - t * (1. / 9 - t * (1. / 11))))));
}

/* Applies the lens to a point in the plane at distance 1. */
HR_INLINE void hr_distort(const hr_warp *warp, double *x, double *y)
{
    const double *k = warp->distortion;
    double u = *x, v = *y, r2 = u * u + v * v;
    if (warp->kind == HR_WARP_EQUIDISTANT) {
        double r = sqrt(r2), angle = hr_arc_tangent(r), a2 = angle * angle;
        double bent = angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))));
        double scale = r > 0 ? bent / r : 1;
        *x = u * scale;
        *y = v * scale;
        return;
    }
    double scale =
        (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
    *x = u * scale + 2 * k[2] * u * v + k[3] * (r2 + 2 * u * u) + r2 * (k[8] + r2 * k[9]);
    *y = v * scale + k[2] * (r2 + 2 * v * v) + 2 * k[3] * u * v + r2 * (k[10] + r2 * k[11]);
}

/* Takes a rectified pixel to the picture as it was taken. Returns false if it is behind the lens.
 */
HR_INLINE bool hr_warp_pixel(const hr_warp *warp, double *x, double *y)
{
    const double *m = warp->rays;
    double depth = m[6] * *x + m[7] * *y + m[8];
    double u = (m[0] * *x + m[1] * *y + m[2]) / depth, v = (m[3] * *x + m[4] * *y + m[5]) / depth;
    hr_distort(warp, &u, &v);
    *x = warp->fx * u + warp->skew * v + warp->cx;
    *y = warp->fy * v + warp->cy;
    return depth > 0;
}

HR_INLINE hr_warp_tap hr_find_warp_tap(const hr_warp *warp, int column, int row, hr_picture size)
{
    double x = column, y = row;
    bool is_seen = warp->kind == HR_NO_WARP || hr_warp_pixel(warp, &x, &y);
    is_seen &= (x > -1) & (x < size.width) & (y > -1) & (y < size.height);
    x = is_seen ? (x + 1) * HR_WARP_STEPS + 0.5 : 0;
    y = is_seen ? (y + 1) * HR_WARP_STEPS + 0.5 : 0;
    hr_warp_tap tap = {(uint32_t)(int32_t)x, (uint32_t)(int32_t)y};
    return tap;
}

/* Red, green and blue, 21 bits apart, so that one multiplication weighs all three. */
HR_INLINE uint64_t hr_spread_pixel(const uint8_t *pixels, hr_picture size, uint32_t x, uint32_t y)
{
    if (x >= size.width || y >= size.height)
        return 0;
    const uint8_t *rgb = pixels + 3 * ((size_t)y * size.width + x);
    return rgb[0] | (uint64_t)rgb[1] << 21 | (uint64_t)rgb[2] << 42;
}

HR_INLINE void hr_sample_tap(const uint8_t *pixels, hr_picture size, hr_warp_tap tap, uint8_t *rgb)
{
    uint32_t x = tap.x / HR_WARP_STEPS, y = tap.y / HR_WARP_STEPS;
    uint64_t right = tap.x % HR_WARP_STEPS, down = tap.y % HR_WARP_STEPS;
    uint64_t upper = hr_spread_pixel(pixels, size, x - 1, y - 1) * (HR_WARP_STEPS - right) +
                     hr_spread_pixel(pixels, size, x, y - 1) * right;
    uint64_t lower = hr_spread_pixel(pixels, size, x - 1, y) * (HR_WARP_STEPS - right) +
                     hr_spread_pixel(pixels, size, x, y) * right;
    const uint64_t halves = (1 | 1ULL << 21 | 1ULL << 42) * (HR_WARP_STEPS * HR_WARP_STEPS / 2);
    uint64_t sums = upper * (HR_WARP_STEPS - down) + lower * down + halves;
    rgb[0] = (uint8_t)(sums >> 10);
    rgb[1] = (uint8_t)(sums >> 31);
    rgb[2] = (uint8_t)(sums >> 52);
}

/* One camera's pictures. `from` and `to` list `count` each, and are on the host. */
typedef struct {
    const hr_warp *warp;
    const uint8_t *taken;
    uint8_t *rectified;
    const hr_picture *from, *to;
    size_t count;
} hr_warping;

HR_CUDA_ENTRY hr_status hr_warp_cuda(hr_stream *stream, const hr_warping *warping, hr_error *error);
