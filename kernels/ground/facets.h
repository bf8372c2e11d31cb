/* Planes through the ground's lows, and the ground's growth along them. Both filters cut off crests
 * and the floors of cliffs; a plane carries on from its own side of the edge, and wins them back.
 */
#pragma once

#include "kernels/ground/sheet.h"

/* The outer ring of cells is used only where the inner has too little ground. */
enum { HR_FACET_REACH = 2, HR_FACET_NEIGHBOURS = 24, HR_ENOUGH_NEIGHBOURS = 7 };

/* The support that a low needs to join the ground: about that of two planes. */
#define HR_ENOUGH_SUPPORT 0.4F

/* The ground's lows around a cell, measured from its own low. */
typedef struct {
    int count;
    hr_low lows[HR_FACET_NEIGHBOURS];
} hr_neighbours;

HR_INLINE void hr_gather_ground(const hr_sheet *sheet, ptrdiff_t at, hr_neighbours *near)
{
    hr_low own = sheet->lows[at];
    near->count = 0;
    for (int ring = 1; ring <= HR_FACET_REACH && near->count < HR_ENOUGH_NEIGHBOURS; ring++)
        for (int dy = -ring; dy <= ring; dy++)
            for (int dx = -ring; dx <= ring; dx += dy == -ring || dy == ring ? 1 : 2 * ring) {
                if (!sheet->was_ground[at + (ptrdiff_t)dy * sheet->width + dx])
                    continue;
                hr_low low = hr_low_near(sheet, at, dx, dy);
                low.x -= own.x;
                low.y -= own.y;
                low.z -= own.z;
                near->lows[near->count++] = low;
            }
}

/* For a plane through the origin. */
HR_INLINE float hr_above_plane(hr_low low, hr_facet plane)
{
    return low.z - (plane.east * low.x + plane.north * low.y);
}

/* One round of reweighted least squares, for a plane through the origin. Lows further off the last
 * plane than `give` metres for each metre count for little. The allowance is their spread. */
HR_INLINE hr_facet hr_refit(const hr_neighbours *near, hr_facet last, float give)
{
    float xx = 0, xy = 0, yy = 0, xz = 0, yz = 0, squares = 0, total = 0;
    for (int i = 0; i < near->count; i++) {
        hr_low low = near->lows[i];
        float off = hr_above_plane(low, last);
        float span = low.x * low.x + low.y * low.y + 1;
        float doubt = span + off * off / (give * give);
        float weight = span / (doubt * doubt);
        xx += weight * low.x * low.x;
        xy += weight * low.x * low.y;
        yy += weight * low.y * low.y;
        xz += weight * low.x * low.z;
        yz += weight * low.y * low.z;
        squares += weight * off * off;
        total += weight;
    }
    /* Keeps the plane level in a direction that the lows say nothing about. */
    float damping = 0.01F * (xx + yy + 1);
    xx += damping;
    yy += damping;
    float determinant = xx * yy - xy * xy;
    hr_facet facet = {0, (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant,
                      sqrtf(squares / (total + 1e-6F))};
    return facet;
}

HR_INLINE hr_facet hr_fit_facet(const hr_sheet *sheet, ptrdiff_t at)
{
    hr_neighbours near;
    hr_gather_ground(sheet, at, &near);
    hr_facet facet = {0, 0, 0, 0};
    facet = hr_refit(&near, facet, 1);
    facet = hr_refit(&near, facet, 0.4F);
    hr_low own = sheet->lows[at];
    facet.z = hr_above_plane(own, facet);
    facet.allowance = facet.allowance / 2 + hr_slope_allowance(facet);
    return facet;
}

/* The votes of the planes around, nearer ones counting for more. One that passes through the cell's
 * low is for it. One a little below is against it, as under a bush; one far below may be at the
 * foot of a cliff, and abstains. */
HR_INLINE float hr_support(const hr_sheet *sheet, ptrdiff_t at)
{
    hr_low own = sheet->lows[at];
    const float least_cliff = 2.5F;
    float support = 0;
    for (int dy = -HR_FACET_REACH; dy <= HR_FACET_REACH; dy++)
        for (int dx = -HR_FACET_REACH; dx <= HR_FACET_REACH; dx++) {
            ptrdiff_t other = at + (ptrdiff_t)dy * sheet->width + dx;
            if (!sheet->was_ground[other] || other == at)
                continue;
            hr_facet facet = sheet->facets[other];
            hr_low low = hr_low_near(sheet, at, dx, dy);
            float x = own.x - low.x, y = own.y - low.y, distance = sqrtf(x * x + y * y);
            float off = own.z - (low.z + (facet.east * x + facet.north * y));
            float tolerance = 0.25F + distance * (0.07F + 0.15F * hr_facet_slope(facet));
            float weight = 1 / (1 + distance);
            if (off < tolerance && off > -3 * tolerance)
                support += weight;
            else if (off > 0 && off < least_cliff)
                support -= weight / 2;
            else if (off < 0)
                support -= weight / 8;
        }
    return support;
}

HR_INLINE void hr_fit_cell(const hr_sheet *sheet, ptrdiff_t at)
{
    if (sheet->was_ground[at])
        sheet->facets[at] = hr_fit_facet(sheet, at);
}

/* Drops a low that the planes around it speak against. One under another surface needs their
 * support. */
HR_INLINE void hr_prune_cell(const hr_sheet *sheet, ptrdiff_t at)
{
    bool is_covered = sheet->floors[at] > sheet->lows[at].z + 1;
    sheet->is_ground[at] =
        sheet->was_ground[at] && hr_support(sheet, at) >= (is_covered ? HR_ENOUGH_SUPPORT : 0);
}

HR_INLINE void hr_grow_cell(const hr_sheet *sheet, ptrdiff_t at)
{
    bool joins = !sheet->was_ground[at] && hr_is_level(sheet->lows[at].z) &&
                 hr_support(sheet, at) > HR_ENOUGH_SUPPORT;
    if (joins)
        sheet->facets[at] = hr_fit_facet(sheet, at);
    sheet->is_ground[at] = sheet->was_ground[at] || joins;
}
