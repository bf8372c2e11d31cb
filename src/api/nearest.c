#include <math.h>

#include "api/context.h"
#include "harrow/kernels.h"
#include "kernels/points/between.h"

harrow_status harrow_nearest(harrow_context *context, const double *points, size_t point_count,
                             const double *queries, size_t query_count, int k, double radius,
                             int32_t *rows, float *distances)
{
    if (k < 1 || k > HR_MOST_NEIGHBOURS)
        return harrow_fail(HARROW_BAD_USAGE, "k must be from 1 to %d, not %d", HR_MOST_NEIGHBOURS,
                           k);
    if (!isgreaterequal(radius, 0))
        return harrow_fail(HARROW_BAD_USAGE, "the radius must be at least 0, or INFINITY");
    if (point_count > HR_MOST_POINTS || query_count > HR_MOST_POINTS)
        return harrow_fail(HARROW_BAD_USAGE, "a cloud may have %d points", HR_MOST_POINTS);
    if ((!points && point_count) || (!queries && query_count))
        return harrow_fail(HARROW_BAD_USAGE, "the %s are NULL",
                           !points && point_count ? "points" : "queries");
    hr_visit visit = hr_visit_begin(context);
    hr_between_args args = {
        .point_count = point_count, .query_count = query_count, .k = k, .radius = radius};
    args.points = hr_visit_input(&visit, points, 3 * point_count * sizeof *points);
    args.queries = hr_visit_input(&visit, queries, 3 * query_count * sizeof *queries);
    args.rows = hr_visit_output(&visit, rows, query_count * (size_t)k * sizeof *rows);
    args.distances =
        hr_visit_output(&visit, distances, query_count * (size_t)k * sizeof *distances);
    if (visit.status == HR_OK)
        visit.status = hr_nearest_between(&visit.exec, &args, &visit.error);
    return hr_visit_end(&visit);
}
