#include "signal/timeline.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

double hr_row_end(hr_timeline timeline, size_t row)
{
    const double *time = timeline.time;
    if (row + 1 < timeline.rows)
        return time[row + 1];
    return row > 0 ? time[row] + (time[row] - time[row - 1]) : time[row];
}

size_t hr_first_row_from(hr_timeline timeline, double time)
{
    size_t low = 0, high = timeline.rows;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (timeline.time[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct {
    double weight, sum, least, greatest;
} total;

static const total nothing = {0, 0, INFINITY, -INFINITY};

static total of_row(hr_timeline timeline, const double *values, size_t row, double longest)
{
    double value = values[row], length = hr_row_end(timeline, row) - timeline.time[row];
    double weight = HR_MAX(HR_MIN(length, longest), HR_SAME_TIME);
    return isnan(value) ? nothing : (total){weight, weight * value, value, value};
}

static total joined(total a, total b)
{
    return (total){a.weight + b.weight, a.sum + b.sum, HR_MIN(a.least, b.least),
                   HR_MAX(a.greatest, b.greatest)};
}

static hr_extract concluded(total t)
{
    if (t.weight == 0)
        return (hr_extract){0, NAN, NAN, NAN};
    double mean = t.sum / t.weight;
    mean = isnan(mean) ? NAN : HR_MIN(HR_MAX(mean, t.least), t.greatest);
    return (hr_extract){t.weight, mean, t.least, t.greatest};
}

hr_extract hr_extract_rows(hr_timeline timeline, const double *values, size_t first, size_t end)
{
    total all = nothing;
    for (size_t row = first; row < end; row++)
        all = joined(all, of_row(timeline, values, row, INFINITY));
    return concluded(all);
}

/* The window is an older part, with the total from each of its rows to its end, and a newer part
 * with one total. Nothing is ever subtracted, so a huge or infinite value leaves no trace. */
hr_status hr_smooth(hr_timeline timeline, const double *values, double seconds, double *smoothed,
                    hr_error *error)
{
    const double *time = timeline.time, half = seconds / 2 + HR_SAME_TIME;
    total newer = nothing, *older = NULL; /* older[i] starts i + 1 rows before `middle` */
    size_t first = 0, middle = 0, end = 0, capacity = 0;
    for (size_t row = 0; row < timeline.rows; row++) {
        for (; end < timeline.rows && time[end] - time[row] <= half; end++)
            newer = joined(newer, of_row(timeline, values, end, half));
        while (time[row] - time[first] > half)
            first++;
        if (first >= middle) {
            if (end - first > capacity) {
                free(older);
                capacity = 2 * (end - first);
                if (!(older = hr_alloc_data(capacity, sizeof *older, error)))
                    return HR_NO_MEMORY;
            }
            middle = end;
            newer = nothing;
            for (size_t i = 0; i < middle - first; i++)
                older[i] = joined(of_row(timeline, values, middle - 1 - i, half),
                                  i ? older[i - 1] : nothing);
        }
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the window always holds its own row */
        smoothed[row] = concluded(joined(older[middle - 1 - first], newer)).mean;
    }
    free(older);
    return HR_OK;
}

hr_status hr_median(const double *values, size_t count, double *median, hr_error *error)
{
    double *sorted = hr_alloc_data(count, sizeof *sorted, error);
    if (!sorted)
        return HR_NO_MEMORY;
    size_t finite = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            sorted[finite++] = values[i];
    qsort(sorted, finite, sizeof *sorted, hr_order_doubles);
    *median = finite ? sorted[(finite - 1) / 2] / 2 + sorted[finite / 2] / 2 : NAN;
    free(sorted);
    return HR_OK;
}
