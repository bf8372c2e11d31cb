/* One row's arithmetic, for the CPU and the device. Choices are written so as to become blends. */
#pragma once

#include <math.h>

#include "kernels/inline.h"
#include "kernels/signals/signals.h"

HR_INLINE double hr_signal_at(hr_signal signal, size_t row)
{
    if (!signal.values)
        return signal.constant;
    switch (signal.type) {
    case HR_U8:
        return ((const uint8_t *)signal.values)[row];
    case HR_I8:
        return ((const int8_t *)signal.values)[row];
    case HR_U16:
        return ((const uint16_t *)signal.values)[row];
    case HR_I16:
        return ((const int16_t *)signal.values)[row];
    case HR_U32:
        return ((const uint32_t *)signal.values)[row];
    case HR_I32:
        return ((const int32_t *)signal.values)[row];
    case HR_U64:
        return (double)((const uint64_t *)signal.values)[row];
    case HR_I64:
        return (double)((const int64_t *)signal.values)[row];
    case HR_F32:
        return ((const float *)signal.values)[row];
    default:
        return ((const double *)signal.values)[row];
    }
}

/* Processors differ in which NaN an operation gives. */
HR_INLINE double hr_with_one_nan(double value)
{
    return value != value ? (double)NAN : value;
}

HR_INLINE double hr_length(double x, double y)
{
    return hr_with_one_nan(sqrt(x * x + y * y));
}

/* In degrees, for tangents up to that of 22.5: a Chebyshev fit, good to 1e-13. */
HR_INLINE double hr_small_arctangent(double tangent)
{
    double z = tangent * tangent, w = z * z;
    double even = 57.295779513082266 +
                  w * (11.459155890232614 +
                       w * (6.3661620449460585 + w * (4.396610433878268 + w * 2.8789462004069066)));
    double odd = -19.098593170963305 +
                 w * (-8.18511042826739 + w * (-5.207916900135196 +
                                               w * (-3.7276444220175255 + w * -1.450485797303275)));
    return tangent * (even + z * odd);
}

/* A multiple of 45 degrees, and the tangent of what is left. */
typedef struct {
    double degrees, tangent;
} hr_split_angle;

/* From the cross and dot products, which unlike a cosine stay precise near 0 and 180 degrees. An
 * arm without length leads to 0 / 0. */
HR_INLINE hr_split_angle hr_split_angle_between(double ax, double ay, double bx, double by)
{
    double across = fabs(ax * by - ay * bx), dot = ax * bx + ay * by, along = fabs(dot);
    double less = across > along ? along : across, more = across > along ? across : along;
    bool near_diagonal = less > 0.41421356237309503 * more;
    double tangent = (near_diagonal ? less - more : less) / (near_diagonal ? less + more : more);
    double degrees = near_diagonal ? 45.0 : 0.0;
    degrees = across > along ? 90 - degrees : degrees;
    tangent = across > along ? -tangent : tangent;
    hr_split_angle angle = {dot < 0 ? 180 - degrees : degrees, dot < 0 ? -tangent : tangent};
    return angle;
}

HR_INLINE double hr_whole_angle(double degrees, double tangent)
{
    return hr_with_one_nan(degrees + hr_small_arctangent(tangent));
}

HR_INLINE double hr_angle_between(double ax, double ay, double bx, double by)
{
    hr_split_angle angle = hr_split_angle_between(ax, ay, bx, by);
    return hr_whole_angle(angle.degrees, angle.tangent);
}

HR_INLINE double hr_percentage(hr_scale scale, double value)
{
    double least = scale.range.least, width = scale.range.greatest - least;
    double result = (value - least) / width * 100;
    result = value > scale.range.greatest ? scale.above : result;
    result = value < least ? scale.below : result;
    result = width <= 0 ? 0 : result;
    return hr_with_one_nan(value != value ? value : result);
}

/* A caller that passes the number of knots as a constant gets the loop unrolled. */
HR_INLINE double hr_along_curve(const hr_curve *curve, int knots, double value)
{
    double x = value - curve->centre, result = curve->value[0];
    for (int i = 0; i + 1 < knots; i++) {
        double on_piece = curve->slope[i] * (x - curve->at[i]) + curve->value[i];
        result = x < curve->at[i] ? result : on_piece;
    }
    double last = curve->value[knots - 1];
    return hr_with_one_nan(x >= curve->at[knots - 1] ? last : result);
}

HR_INLINE void hr_widen_range(double value, hr_range valid, double *least, double *greatest)
{
    bool is_valid = (value >= valid.least) & (value <= valid.greatest);
    double kept = is_valid ? value : (double)NAN;
    *least = kept < *least ? kept : *least;
    *greatest = kept > *greatest ? kept : *greatest;
}

/* A window is summed as one run of squares for each bit of its length, the shortest first, and a
 * run as its two halves. Nothing is subtracted, and the order does not depend on where it lies. */

/* The row of a recording that stands `place` rows after the start of the window of `row`. */
HR_INLINE size_t hr_row_in_window(size_t row, size_t place, uint32_t window, size_t start,
                                  size_t end)
{
    size_t ahead = row + place, before = window / 2;
    return ahead < start + before ? start : HR_MIN(ahead - before, end - 1);
}

HR_INLINE double hr_square_or_zero(double value)
{
    return value == value ? value * value : 0;
}

HR_INLINE double hr_root_mean(double squares, int32_t count)
{
    return hr_with_one_nan(sqrt(squares / count));
}
