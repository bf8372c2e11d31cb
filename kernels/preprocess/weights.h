/* The arithmetic of resizing, for the CPU and the device. Each axis has a table that says which
 * source pixels make an output pixel, and with what fixed-point weights. Rows are resized along
 * their length first, and rounded, before they are blended. The order of every floating-point
 * operation here is what decides the parity with Pillow and OpenCV. */
#pragma once

#include <math.h>

#include "kernels/inline.h"
#include "kernels/preprocess/preprocess.h"

enum {
    HR_WEIGHT_BITS = 22,
    HR_HALF_LEVEL = 1 << (HR_WEIGHT_BITS - 1),
    HR_PLAIN_WEIGHT_BITS = 11, /* for HR_FILTER_PLAIN_BILINEAR */
};

/* The table is `count` first source pixels, then `count` weights for each tap in turn. All taps lie
 * in the source, except that those of HR_FILTER_PLAIN_BILINEAR must be clamped to it. */
typedef struct {
    uint32_t source, resized;
    uint32_t skipped, count; /* of the resized pixels: those cropped away first, and those shown */
    uint32_t taps;
    hr_filter filter;
    uint64_t table; /* where it starts among the plan's tables */
} hr_axis;

HR_INLINE double hr_filter_support(hr_filter filter)
{
    switch (filter) {
    case HR_FILTER_LANCZOS:
        return 3;
    case HR_FILTER_BICUBIC:
        return 2;
    case HR_FILTER_BOX:
        return 0.5;
    default:
        return 1;
    }
}

HR_INLINE double hr_sinc(double x)
{
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

HR_INLINE double hr_filter_at(hr_filter filter, double x)
{
    double far = fabs(x);
    switch (filter) {
    case HR_FILTER_LANCZOS:
        return x >= -3 && x < 3 ? hr_sinc(x) * hr_sinc(x / 3) : 0;
    case HR_FILTER_BICUBIC:
        if (far < 1)
            return (1.5 * far - 2.5) * far * far + 1;
        return far < 2 ? (((far - 5) * far + 8) * far - 4) * -0.5 : 0;
    case HR_FILTER_BOX:
        return x > -0.5 && x <= 0.5;
    case HR_FILTER_HAMMING:
        if (far == 0 || far >= 1)
            return far == 0;
        return hr_sinc(far) * ((double)0.54F + (double)0.46F * cos(far * M_PI));
    default:
        return far < 1 ? 1 - far : 0;
    }
}

/* Entry i of the table of a filter that widens as the picture shrinks. */
HR_INLINE void hr_weigh_antialiased(const hr_axis *axis, uint32_t i, int32_t *table)
{
    double step = (double)axis->source / axis->resized;
    double widening = HR_MAX(step, 1.0);
    double narrowing = 1 / widening;
    double support = hr_filter_support(axis->filter) * widening;
    double centre = (axis->skipped + i + 0.5) * step;
    int32_t first = HR_MAX((int32_t)(centre - support + 0.5), 0);
    int32_t end = HR_MIN((int32_t)(centre + support + 0.5), (int32_t)axis->source);
    double total = 0;
    for (int32_t x = first; x < end; x++)
        total += hr_filter_at(axis->filter, (x - centre + 0.5) * narrowing);

    table[i] = HR_MIN(first, (int32_t)(axis->source - axis->taps));
    for (uint32_t tap = 0; tap < axis->taps; tap++) {
        int32_t x = table[i] + (int32_t)tap;
        double weight = 0;
        if (x >= first && x < end && total != 0)
            weight = hr_filter_at(axis->filter, (x - centre + 0.5) * narrowing) / total;
        table[(size_t)(tap + 1) * axis->count + i] =
            (int32_t)(weight * (1 << HR_WEIGHT_BITS) + (weight < 0 ? -0.5 : 0.5));
    }
}

HR_INLINE void hr_weigh_plain(const hr_axis *axis, uint32_t i, int32_t *table)
{
    double step = 1 / ((double)axis->resized / axis->source);
    float place = (float)((axis->skipped + i + 0.5) * step - 0.5);
    float first = floorf(place);
    float beyond = place - first;
    table[i] = (int32_t)first;
    table[axis->count + i] = (int32_t)rintf((1 - beyond) * (1 << HR_PLAIN_WEIGHT_BITS));
    table[2 * axis->count + i] = (int32_t)rintf(beyond * (1 << HR_PLAIN_WEIGHT_BITS));
}

/* For any filter but the nearest, unless the axis keeps its size. */
HR_INLINE void hr_weigh(const hr_axis *axis, uint32_t i, int32_t *table)
{
    if (axis->filter == HR_FILTER_PLAIN_BILINEAR) {
        hr_weigh_plain(axis, i, table);
    } else if (axis->source == axis->resized) {
        table[i] = (int32_t)(axis->skipped + i);
        table[axis->count + i] = 1 << HR_WEIGHT_BITS;
    } else {
        hr_weigh_antialiased(axis, i, table);
    }
}

/* `sum` started at HR_HALF_LEVEL. */
HR_INLINE uint8_t hr_level_of_sum(int32_t sum)
{
    int32_t level = sum >> HR_WEIGHT_BITS;
    return (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
}

HR_INLINE uint32_t hr_clamp_tap(int32_t place, uint32_t source)
{
    return place < 0 ? 0 : HR_MIN((uint32_t)place, source - 1);
}

/* Without antialiasing, a resized row keeps seven bits below the level. */
HR_INLINE int16_t hr_plain_along(int32_t left, int32_t right, int32_t left_weight,
                                 int32_t right_weight)
{
    return (int16_t)((left * left_weight + right * right_weight) >> 4);
}

HR_INLINE uint8_t hr_plain_across(int32_t upper, int32_t lower, int32_t upper_weight,
                                  int32_t lower_weight)
{
    return (uint8_t)(((upper * upper_weight >> 16) + (lower * lower_weight >> 16) + 2) >> 2);
}
