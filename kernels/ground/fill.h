/* The ground's level where it was not seen: under objects, and across water. */
#pragma once

#include "kernels/ground/roofs.h"

enum { HR_FILL_REACH = 16 };

HR_INLINE hr_ray hr_find_ground(const hr_sheet *sheet, int x, int y, ptrdiff_t at, int direction)
{
    hr_ray ray = {HR_RAY_ABSTAINS, 0, 0};
    int steps = hr_steps_within(x, y, sheet->width, sheet->height, direction, HR_FILL_REACH);
    ptrdiff_t stride = hr_stride(direction, sheet->width);
    for (int step = 1; step <= steps && ray.end != HR_RAY_ARRIVES; step++)
        if (sheet->was_ground[at + step * stride]) {
            ray.end = HR_RAY_ARRIVES;
            ray.z = sheet->facets[at + step * stride].z;
            ray.distance = HR_GROUND_CELL * hr_step_length(direction) * (float)step;
        }
    return ray;
}

/* An arrival without an opposite counts for little. Returns the number of pairs. */
HR_INLINE int hr_blend_rays(hr_blend *blend, const hr_ray *rays)
{
    int pairs = 0;
    for (int direction = 0; direction < HR_DIRECTIONS / 2; direction++) {
        hr_ray a = rays[direction], b = rays[direction + HR_DIRECTIONS / 2];
        hr_ray either = a.end == HR_RAY_ARRIVES ? a : b;
        float between = hr_between(a, b);
        pairs += hr_is_level(between);
        if (hr_is_level(between))
            hr_blend_add(blend, between, 1 / (a.distance * b.distance));
        else if (either.end == HR_RAY_ARRIVES)
            hr_blend_add(blend, either.z, 0.01F / (either.distance * either.distance));
    }
    return pairs;
}

/* For ground so sparse that it slips between the rays. Amid buildings with no ground at all, the
 * lowest of their surface has to do. */
HR_INLINE float hr_level_from_afar(const hr_sheet *sheet, int x, int y)
{
    hr_cells own = {x, y, x + 1, y + 1}, all = {0, 0, sheet->width, sheet->height};
    hr_cells near = hr_cells_shared(hr_cells_grown(own, HR_FILL_REACH), all);
    hr_blend blend = {0, 0, 0};
    float lowest = HR_NO_LEVEL;
    int surveyed = 0;
    for (int64_t row = near.south; row < near.north; row++)
        for (int64_t column = near.west; column < near.east; column++) {
            size_t other = hr_cells_index(all, column, row);
            lowest = hr_lesser(lowest, sheet->work[0][other]);
            surveyed += hr_is_level(sheet->work[0][other]);
            if (!sheet->was_ground[other])
                continue;
            float span = (float)((column - x) * (column - x) + (row - y) * (row - y));
            hr_blend_add(&blend, sheet->facets[other].z, 1 / (span * span));
        }
    return blend.weight == 0 && surveyed > HR_FILL_REACH * HR_FILL_REACH ? lowest
                                                                         : hr_blend_level(blend);
}

HR_INLINE bool hr_is_beside_points(const hr_sheet *sheet, ptrdiff_t at)
{
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (sheet->floors[at + (ptrdiff_t)dy * sheet->width + dx] < HR_NO_LEVEL)
                return true;
    return false;
}

/* Beyond the survey's edge there is none. */
HR_INLINE float hr_fill_level(const hr_sheet *sheet, int x, int y, ptrdiff_t at)
{
    if (sheet->was_ground[at])
        return sheet->facets[at].z;
    float bridged = sheet->bridged[hr_square_of(sheet, x, y)];
    if (!hr_is_level(bridged) && !hr_is_beside_points(sheet, at))
        return HR_NO_LEVEL;
    hr_ray rays[HR_DIRECTIONS];
    for (int direction = 0; direction < HR_DIRECTIONS; direction++)
        rays[direction] = hr_find_ground(sheet, x, y, at, direction);
    hr_blend blend = {0, 0, 0};
    const float far = HR_FILL_REACH * HR_GROUND_CELL;
    if (hr_blend_rays(&blend, rays) == 0 && hr_is_level(bridged))
        hr_blend_add(&blend, bridged, 4 / (far * far));
    if (blend.weight == 0)
        return hr_level_from_afar(sheet, x, y);
    return hr_blend_level(blend);
}

HR_INLINE float hr_gradient(float before, float here, float after)
{
    bool has_before = hr_is_level(before), has_after = hr_is_level(after);
    float rise = (has_after ? after : here) - (has_before ? before : here);
    return rise / (has_before && has_after ? 2 * HR_GROUND_CELL : HR_GROUND_CELL);
}

/* Gives a cell without ground its plane, smoothed so that the rays leave no streaks. */
HR_INLINE void hr_fill_facet(const hr_sheet *sheet, ptrdiff_t at)
{
    if (sheet->was_ground[at])
        return;
    const float *level = sheet->levels + at;
    hr_facet facet = hr_no_facet();
    if (hr_is_level(*level)) {
        hr_blend blend = {*level, 0, 1};
        for (int direction = 0; direction < HR_DIRECTIONS / 2; direction++) {
            ptrdiff_t step = hr_stride(direction, sheet->width);
            if (hr_is_level(level[step]) && hr_is_level(level[-step]))
                hr_blend_add(&blend, (level[step] + level[-step]) / 2, direction % 2 ? 1 : 2);
        }
        facet.z = hr_blend_level(blend);
        facet.east = hr_gradient(level[-1], *level, level[1]);
        facet.north = hr_gradient(level[-sheet->width], *level, level[sheet->width]);
        facet.allowance = -hr_greater(hr_slope_allowance(facet), 1e-6F);
    }
    sheet->facets[at] = facet;
}
