/* Choosing each cell's low point. Multipath echoes lie under the ground, alone or in clusters, and
 * must be told from the few returns that reach the ground under trees and in alleys. */
#pragma once

#include "kernels/ground/facets.h"

/* A low is no outlier if so many cells within that reach keep it company. */
enum { HR_LONE_REACH = 2, HR_LONE_COMPANY = 4, HR_CLUSTER_REACH = 6, HR_CLUSTER_COMPANY = 8 };

HR_INLINE void hr_bin_point(const hr_sheet *sheet, size_t point)
{
    const double *position = sheet->positions + 3 * point;
    int64_t column = hr_cell_of(position[0]), row = hr_cell_of(position[1]);
    if (!hr_cells_hold(sheet->cells, column, row))
        return;
    bool may_be_ground = !sheet->classes || sheet->classes[point] == HR_GROUND_CLASS;
    hr_keep_lowest(sheet->keys + HR_LOWEST_KEPT * hr_cells_index(sheet->cells, column, row),
                   hr_low_key(position, column, row, may_be_ground));
}

/* Outliers scatter, so the lowest three points that are level with each other show a surface, or
 * failing that the lowest two. */
HR_INLINE float hr_likely_floor(const uint64_t *keys)
{
    const float level_within = 0.05F;
    float z[HR_LOWEST_KEPT];
    int count = 0;
    for (; count < HR_LOWEST_KEPT && keys[count] != HR_NO_KEY; count++)
        z[count] = hr_low_of(keys[count]).z;
    for (int others = 2; others > 0; others--)
        for (int i = 0; i + others < count && hr_is_level(z[i]); i++)
            if (z[i + others] - z[i] < level_within * (float)others)
                return z[i];
    return count > 0 ? z[0] : HR_NO_LEVEL;
}

/* Also starts the cell's other values, which the rim keeps. */
HR_INLINE void hr_unpack_cell(const hr_sheet *sheet, int x, int y, ptrdiff_t at)
{
    const uint64_t *keys = sheet->keys + HR_LOWEST_KEPT * at;
    sheet->floors[at] = hr_likely_floor(keys);
    sheet->lows[at] = sheet->raw_lows[at] = hr_low_of(keys[0]);
    sheet->is_ground[at] = sheet->was_ground[at] = 0;
    sheet->levels[at] = HR_NO_LEVEL;
    for (int i = 0; i < HR_WORK_ARRAYS; i++)
        sheet->work[i][at] = HR_NO_LEVEL;
    sheet->facets[at] = hr_no_facet();
    if (x % 2 == 0 && y % 2 == 0)
        sheet->squares[hr_square_of(sheet, x, y)] = sheet->bridged[hr_square_of(sheet, x, y)] =
            HR_NO_LEVEL;
}

/* This quick look settles most, which matters as the whole wide reach is looked at. */
HR_INLINE bool hr_has_level_company(const hr_sheet *sheet, ptrdiff_t at, float z, float near)
{
    int company = 0;
    for (int dy = -HR_LONE_REACH; dy <= HR_LONE_REACH; dy++) {
        const float *row = sheet->floors + at + (ptrdiff_t)dy * sheet->width;
        for (int dx = -HR_LONE_REACH; dx <= HR_LONE_REACH; dx++)
            company += fabsf(row[dx] - z) < near;
        if (dy >= 0 && company >= HR_LONE_COMPANY)
            return true;
    }
    return false;
}

/* Whether it has no company at its own height, and lies beyond Tukey's fence below the cells around
 * it. A canopy is too uneven to have a near fence. */
HR_INLINE bool hr_is_lone_outlier(const hr_sheet *sheet, ptrdiff_t at, float z)
{
    const float near = 0.5F;
    if (hr_has_level_company(sheet, at, z, near))
        return false;
    enum { SIDE = 2 * HR_LONE_REACH + 1 };
    float sorted[SIDE * SIDE];
    int count = 0, not_above = 0;
    for (int dy = -HR_LONE_REACH; dy <= HR_LONE_REACH; dy++)
        for (int dx = -HR_LONE_REACH; dx <= HR_LONE_REACH; dx++) {
            float other = sheet->floors[at + (ptrdiff_t)dy * sheet->width + dx];
            not_above += other - near <= z;
            sorted[count] = other;
            count += hr_is_level(other);
        }
    if (not_above > count / 4 || count < 5)
        return false;
    for (int i = 1; i < count; i++) {
        float other = sorted[i];
        int place = i;
        for (; place > 0 && sorted[place - 1] > other; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = other;
    }
    float lower = sorted[count / 4], upper = sorted[count - 1 - count / 4];
    /* Beside a wall the quartiles are on two surfaces, and only the lower one's spread counts. */
    float spread = hr_lesser(upper - lower, 4 * (lower - sorted[count / 12]) + 0.2F);
    return z < lower - hr_greater(near, 1.5F * spread);
}

/* Whether the origin lies well under the plane of the lows. If not, the deepest of them is dropped.
 */
HR_INLINE bool hr_is_under_plane(hr_neighbours *near)
{
    const float each = 1 / (float)near->count, any_slope = 100;
    hr_low mean = {0, 0, 0};
    for (int i = 0; i < near->count; i++) {
        mean.x += each * near->lows[i].x;
        mean.y += each * near->lows[i].y;
        mean.z += each * near->lows[i].z;
    }
    hr_neighbours centred;
    centred.count = near->count;
    for (int i = 0; i < near->count; i++) {
        hr_low low = {near->lows[i].x - mean.x, near->lows[i].y - mean.y, near->lows[i].z - mean.z};
        centred.lows[i] = low;
    }
    hr_facet plane = {0, 0, 0, 0};
    plane = hr_refit(&centred, hr_refit(&centred, plane, any_slope), any_slope);
    if (hr_above_plane(mean, plane) > 0.6F + 4 * plane.allowance)
        return true;
    int deepest = 0;
    for (int i = 1; i < near->count; i++)
        if (hr_above_plane(near->lows[i], plane) < hr_above_plane(near->lows[deepest], plane))
            deepest = i;
    near->lows[deepest] = near->lows[--near->count];
    return false;
}

/* Until the strays are dropped, `lows` has each cell's lowest point. */
HR_INLINE hr_low hr_lowest_beside(const hr_sheet *sheet, ptrdiff_t at, int direction)
{
    return sheet->lows[at + hr_stride(direction, sheet->width)];
}

/* Whether enough lowest points are around, and rise by over a metre in all. Few do. */
HR_INLINE bool hr_is_in_hollow(const hr_sheet *sheet, ptrdiff_t at, float z, int fewest)
{
    int count = 0;
    float rises = 0;
    for (int direction = 0; direction < HR_DIRECTIONS; direction++) {
        float other = hr_lowest_beside(sheet, at, direction).z;
        count += hr_is_level(other);
        rises += hr_is_level(other) ? other - z : 0;
    }
    return count >= fewest && rises > 1;
}

/* On a slope an outlier has company at its own height, further down. But it lies under the plane of
 * the lowest points around it, of which one may be another outlier. A ditch has two. */
HR_INLINE bool hr_is_pit(const hr_sheet *sheet, ptrdiff_t at, hr_low own)
{
    const int fewest = 6;
    if (!hr_is_in_hollow(sheet, at, own.z, fewest))
        return false;
    hr_neighbours near;
    near.count = 0;
    for (int direction = 0; direction < HR_DIRECTIONS; direction++) {
        hr_low low = hr_lowest_beside(sheet, at, direction);
        if (!hr_is_level(low.z))
            continue;
        low.x += HR_GROUND_CELL * (float)hr_step_east(direction) - own.x;
        low.y += HR_GROUND_CELL * (float)hr_step_north(direction) - own.y;
        low.z -= own.z;
        near.lows[near.count++] = low;
    }
    return hr_is_under_plane(&near) || (near.count >= fewest && hr_is_under_plane(&near));
}

HR_INLINE void hr_choose_low(const hr_sheet *sheet, ptrdiff_t at)
{
    hr_low low = hr_low_of(HR_NO_KEY);
    for (int i = 0; i < HR_LOWEST_KEPT; i++) {
        hr_low kept = hr_low_of(sheet->keys[HR_LOWEST_KEPT * at + i]);
        if (!hr_is_level(kept.z) ||
            !(hr_is_pit(sheet, at, kept) || hr_is_lone_outlier(sheet, at, kept.z))) {
            low = kept;
            break;
        }
    }
    sheet->raw_lows[at] = low;
}

/* Of the other cells up to two away. This quick look settles most. */
HR_INLINE int hr_count_near(const hr_sheet *sheet, ptrdiff_t at, float z, float near)
{
    int count = -1;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            count += fabsf(sheet->raw_lows[at + (ptrdiff_t)dy * sheet->width + dx].z - z) < near;
    return count;
}

/* Whether hardly any cells around are near its height. Under water and beyond
 * the survey's edge, all that is around an outlier may be other outliers. */
HR_INLINE bool hr_lacks_company(const hr_sheet *sheet, ptrdiff_t at, float z)
{
    const float depth = 1, slope = 0.3F;
    if (hr_count_near(sheet, at, z, depth + slope * HR_GROUND_CELL) >= HR_CLUSTER_COMPANY)
        return false;
    int cells = 0, company = 0;
    for (int ring = 1; ring <= HR_CLUSTER_REACH; ring++) {
        float near = depth + slope * HR_GROUND_CELL * (float)ring;
        for (int dy = -ring; dy <= ring; dy++)
            for (int dx = -ring; dx <= ring; dx += dy == -ring || dy == ring ? 1 : 2 * ring) {
                float other = sheet->raw_lows[at + (ptrdiff_t)dy * sheet->width + dx].z;
                cells += hr_is_level(other);
                company += fabsf(other - z) < near;
            }
        if (company >= HR_CLUSTER_COMPANY)
            return false;
    }
    return company < 2 || 2 * company < cells;
}

HR_INLINE void hr_drop_stray(const hr_sheet *sheet, ptrdiff_t at)
{
    hr_low low = sheet->raw_lows[at];
    if (hr_is_level(low.z) && hr_lacks_company(sheet, at, low.z))
        low.z = HR_NO_LEVEL;
    sheet->lows[at] = low;
}
