/* Count, extremes and exact sums of x and x². Everything is an integer, so neither the order of the
 * values nor their cut into parts changes a bit. */
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "kernels/exec.h"

enum {
    HR_DIGIT_BITS = 32,
    HR_MOMENTS_POINT = 1088, /* the bit of `sum` that is worth 1, and half that bit of `squares` */
    HR_SUM_DIGITS = 70,      /* both hold 2^64 of the largest float64 */
    HR_SQUARES_DIGITS = 136,
};

/* All zeros is no values. NaN is left out altogether, and infinities out of the sums. The sums are
 * fixed-point numbers, least digit first. Digits have room to take many additions before carrying;
 * outside the kernel each is below 2^32, and only the last may be negative. */
typedef struct {
    uint64_t count;
    uint64_t inverted_least, greatest; /* as hr_term's keys */
    int64_t sum[HR_SUM_DIGITS];
    int64_t squares[HR_SQUARES_DIGITS];
} hr_moments;

/* Adds each component of rows × width `values`, which are where `exec` runs, to its own one of
 * `width` moments, which are on the host and complete on return. */
hr_status hr_moments_add(const hr_exec *exec, const void *values, hr_type type, size_t rows,
                         uint32_t width, hr_moments *moments, hr_error *error);

/* Also carries, so the digits of `part` need not have been. */
void hr_moments_merge(hr_moments *total, const hr_moments *part);

/* Some tens of bytes for most data. Taking fails on bytes that putting cannot have made. */
void hr_moments_put(hr_bytes *bytes, const hr_moments *moments);
bool hr_moments_take(hr_cursor *cursor, hr_moments *moments);

/* Each is the float64 nearest to the exact value, or NaN if there were no values. With infinite
 * values the deviation is NaN and the mean is infinite, or NaN if both signs occur. */
typedef struct {
    double mean, deviation, least, greatest;
} hr_statistics;

/* `type` is that of the values. The deviation is the population's. */
hr_statistics hr_moments_conclude(const hr_moments *moments, hr_type type);
