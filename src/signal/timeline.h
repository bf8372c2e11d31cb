/* Signals in time. A row lasts until the next one, and the last as long as the one before it. NaN
 * is a missing value, which every function here skips. */
#pragma once

#include "base/memory.h"

typedef struct {
    const double *time; /* finite, and never falling */
    size_t rows;
} hr_timeline;

/* Times that differ by less are the same: a container's clock rounds more than this. */
#define HR_SAME_TIME 1e-7

double hr_row_end(hr_timeline timeline, size_t row);

/* Of some rows. Without a value among them, all but the weight are NaN. */
typedef struct {
    double weight, mean, least, greatest; /* the mean is weighted by the rows' lengths */
} hr_extract;

hr_extract hr_extract_rows(hr_timeline timeline, const double *values, size_t first, size_t end);

/* The first row that is not before `time`, or the number of rows. */
size_t hr_first_row_from(hr_timeline timeline, double time);

/* The mean of the rows within half of `seconds` of each. A constant stretch keeps its exact value.
 */
hr_status hr_smooth(hr_timeline timeline, const double *values, double seconds, double *smoothed,
                    hr_error *error);

/* Of the finite values; NaN if there are none. */
hr_status hr_median(const double *values, size_t count, double *median, hr_error *error);
