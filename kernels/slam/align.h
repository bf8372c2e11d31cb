/* Aligning a patch with a picture, for a team: inverse compositional Lucas-Kanade on values whose
 * mean and deviation are made equal. */
#pragma once

#include "kernels/slam/cholesky.h"
#include "kernels/slam/team.h"

enum {
    HR_INNER_SIDE = HR_PATCH_SIDE - 2,
    HR_INNER_PIXELS = HR_INNER_SIDE * HR_INNER_SIDE,
    HR_PATCH_SLOTS = 128, /* the pixels, and zeros to fill a vector */
    HR_OWN_SLOTS = HR_PATCH_SLOTS / HR_TEAM_SIZE,
};

/* A warp in 1/65536 pixels, from the patch's middle. */
typedef struct {
    int32_t x, y, xx, xy, yx, yy;
} hr_fixed_warp;

/* Gives a member's slots their values, in 1/16 levels. */
typedef void hr_patch_sampler(hr_plane plane, const hr_fixed_warp *warp, int16_t *values);

HR_TEAM_INLINE int32_t hr_slot_u(int32_t slot)
{
    return slot % HR_INNER_SIDE - HR_INNER_SIDE / 2;
}

HR_TEAM_INLINE int32_t hr_slot_v(int32_t slot)
{
    return slot / HR_INNER_SIDE - HR_INNER_SIDE / 2;
}

HR_TEAM_INLINE void hr_sample_patch(hr_plane plane, const hr_fixed_warp *warp, int16_t *values)
{
    for (int32_t own = 0; own < HR_OWN_SLOTS; own++) {
        int32_t slot = HR_TEAM_ITEM(own), u = hr_slot_u(slot), v = hr_slot_v(slot);
        int32_t x =
            hr_within(warp->x + warp->xx * u + warp->xy * v, 0, ((plane.width - 1) << 16) - 1);
        int32_t y =
            hr_within(warp->y + warp->yx * u + warp->yy * v, 0, ((plane.height - 1) << 16) - 1);
        const uint8_t *above = plane.pixels + (y >> 16) * plane.width + (x >> 16);
        const uint8_t *below = above + plane.width;
        int32_t right = x >> 8 & 255, down = y >> 8 & 255;
        int32_t upper = above[0] * (256 - right) + above[1] * right;
        int32_t lower = below[0] * (256 - right) + below[1] * right;
        int32_t value = (upper * (256 - down) + lower * down + 2048) >> 12;
        values[own] = (int16_t)(slot < HR_INNER_PIXELS ? value : 0);
    }
}

#ifdef __cplusplus
#define HR_SAMPLE(sampler, ...) ((void)(sampler), hr_sample_patch(__VA_ARGS__))
#else
#define HR_SAMPLE(sampler, ...) (sampler)(__VA_ARGS__)
#endif

HR_TEAM_INLINE double hr_slots_dot(const int16_t *a, const int16_t *b)
{
    int32_t sum = 0;
    for (int32_t own = 0; own < HR_OWN_SLOTS; own++)
        sum += a[own] * b[own];
    return HR_TEAM_TOTAL(sum);
}

/* A patch's values, and twice their slopes by each unknown: the shift, and then the stretch. */
typedef struct {
    int16_t ones[HR_OWN_SLOTS], values[HR_OWN_SLOTS], slopes[6][HR_OWN_SLOTS];
    double mean, spread; /* the latter is the sum of squares about the mean */
    double slope_sums[6], slope_dots[6], factor[36];
} hr_template;

/* Holds the stretch near its guess where the patch says little about it, as an ideal corner says
 * nothing about its size. */
#define HR_STIFFNESS 2e4

HR_TEAM_INLINE void hr_fill_slot(const uint8_t *pixel, int32_t own, hr_template *__restrict t)
{
    t->values[own] = *pixel;
    t->slopes[0][own] = (int16_t)(pixel[1] - pixel[-1]);
    t->slopes[1][own] = (int16_t)(pixel[HR_PATCH_SIDE] - pixel[-HR_PATCH_SIDE]);
}

HR_TEAM_INLINE void hr_fill_template(const hr_patch *__restrict patch, int unknowns,
                                     hr_template *__restrict t)
{
    int16_t us[HR_OWN_SLOTS], vs[HR_OWN_SLOTS];
    for (int32_t own = 0; own < HR_OWN_SLOTS; own++) {
        us[own] = (int16_t)hr_slot_u(HR_TEAM_ITEM(own));
        vs[own] = (int16_t)hr_slot_v(HR_TEAM_ITEM(own));
        t->ones[own] = HR_TEAM_ITEM(own) < HR_INNER_PIXELS;
        t->values[own] = t->slopes[0][own] = t->slopes[1][own] = 0;
    }
#if HR_TEAM_SIZE == 1
    /* A row is two vectors of eight, which overlap. */
    for (int32_t row = 0; row < HR_INNER_SIDE; row++)
        for (int32_t first = 0; first <= HR_INNER_SIDE - 8; first += HR_INNER_SIDE - 8)
#pragma GCC unroll 1
            for (ptrdiff_t i = 0; i < 8; i++)
                hr_fill_slot(patch->pixels + (row + 1) * HR_PATCH_SIDE + 1 + first + i,
                             row * HR_INNER_SIDE + first + (int32_t)i, t);
#else
    const uint8_t *middle = patch->pixels + HR_PATCH_SIDE * HR_PATCH_SIDE / 2;
    for (int32_t own = 0; own < HR_OWN_SLOTS; own++)
        if (t->ones[own])
            hr_fill_slot(middle + vs[own] * HR_PATCH_SIDE + us[own], own, t);
#endif
    for (int k = 2; k < unknowns; k++)
        for (int32_t own = 0; own < HR_OWN_SLOTS; own++)
            t->slopes[k][own] = (int16_t)(t->slopes[k / 4][own] * (k % 2 ? vs[own] : us[own]));
}

/* False for a patch that could slide. */
HR_TEAM_INLINE bool hr_make_template(const hr_patch *patch, int unknowns, hr_template *t)
{
    hr_fill_template(patch, unknowns, t);
    double sum = hr_slots_dot(t->values, t->ones);
    t->mean = sum / HR_INNER_PIXELS;
    t->spread = hr_slots_dot(t->values, t->values) - sum * t->mean;
    for (int k = 0; k < unknowns; k++) {
        t->slope_sums[k] = hr_slots_dot(t->slopes[k], t->ones);
        t->slope_dots[k] = hr_slots_dot(t->slopes[k], t->values) - t->slope_sums[k] * t->mean;
        for (int j = 0; j <= k; j++)
            t->factor[k * unknowns + j] = (hr_slots_dot(t->slopes[k], t->slopes[j]) -
                                           t->slope_sums[k] * t->slope_sums[j] / HR_INNER_PIXELS) /
                                          4;
        t->factor[k * unknowns + k] += k < 2 ? 0 : HR_STIFFNESS;
    }
    return hr_cholesky_factor(t->factor, unknowns) && t->spread > 0;
}

HR_TEAM_INLINE bool hr_is_sane(hr_plane plane, const hr_warp *w)
{
    return w->spot.x > -4 && w->spot.x < (float)(plane.width + 3) && w->spot.y > -4 &&
           w->spot.y < (float)(plane.height + 3) && fabsf(w->xx - 1) < 1 && fabsf(w->xy) < 1 &&
           fabsf(w->yx) < 1 && fabsf(w->yy - 1) < 1;
}

HR_TEAM_INLINE hr_fixed_warp hr_fix_warp(const hr_warp *w, hr_spot anchor)
{
    /* Half a step of the samples' 1/256 pixels makes them round to the nearest. */
    double x = (double)w->spot.x - w->xx * anchor.x - w->xy * anchor.y + 1.0 / 512;
    double y = (double)w->spot.y - w->yx * anchor.x - w->yy * anchor.y + 1.0 / 512;
    hr_fixed_warp fixed = {(int32_t)(x * 65536),     (int32_t)(y * 65536),
                           (int32_t)(w->xx * 65536), (int32_t)(w->xy * 65536),
                           (int32_t)(w->yx * 65536), (int32_t)(w->yy * 65536)};
    return fixed;
}

/* Undoes, to first order, a step that was found for the patch. */
HR_TEAM_INLINE void hr_step_warp(const double step[6], hr_spot anchor, hr_warp *w)
{
    const hr_warp old = *w;
    double u = step[0] + step[2] * anchor.x + step[3] * anchor.y;
    double v = step[1] + step[4] * anchor.x + step[5] * anchor.y;
    w->spot.x -= (float)(old.xx * u + old.xy * v);
    w->spot.y -= (float)(old.yx * u + old.yy * v);
    w->xx -= (float)(old.xx * step[2] + old.xy * step[4]);
    w->xy -= (float)(old.xx * step[3] + old.xy * step[5]);
    w->yx -= (float)(old.yx * step[2] + old.yy * step[4]);
    w->yy -= (float)(old.yx * step[3] + old.yy * step[5]);
}

/* With 2 unknowns it only shifts, and roughly; with 6 it also stretches. */
HR_TEAM_INLINE hr_warp hr_align(hr_patch_sampler *sampler, hr_plane plane, const hr_patch *patch,
                                int unknowns, hr_warp warp)
{
    hr_template t;
    bool is_going = hr_make_template(patch, unknowns, &t) && hr_is_sane(plane, &warp);
    double gone[6] = {0}, enough = unknowns == 2 ? 0.1 : 0.01;
    for (int round = 0; is_going && round < (unknowns == 2 ? 6 : 12); round++) {
        int16_t seen[HR_OWN_SLOTS];
        hr_fixed_warp fixed = hr_fix_warp(&warp, patch->anchor);
        HR_SAMPLE(sampler, plane, &fixed, seen);
        double sum = hr_slots_dot(seen, t.ones), mean = sum / HR_INNER_PIXELS;
        double spread = hr_slots_dot(seen, seen) - sum * mean;
        is_going = spread > 1;
        if (!is_going)
            break;
        double gain = sqrt(t.spread / spread), step[6] = {0};
        warp.likeness = (float)((hr_slots_dot(seen, t.values) - sum * t.mean) * gain / t.spread);
        for (int k = 0; k < unknowns; k++) {
            double along = gain * (hr_slots_dot(seen, t.slopes[k]) - mean * t.slope_sums[k]);
            step[k] = (along - t.slope_dots[k]) / 2 - (k < 2 ? 0 : HR_STIFFNESS * gone[k]);
        }
        hr_cholesky_solve(t.factor, unknowns, step);
        for (int k = 0; k < unknowns; k++)
            gone[k] += step[k];
        hr_step_warp(step, patch->anchor, &warp);
        is_going = hr_is_sane(plane, &warp);
        if (step[0] * step[0] + step[1] * step[1] < enough * enough)
            break;
    }
    warp.likeness = is_going ? warp.likeness : 0;
    return warp;
}

HR_TEAM_INLINE hr_warp hr_pursue_one(hr_patch_sampler *sampler, const hr_pyramid *pyramid,
                                     const hr_pursuit *pursuit)
{
    hr_warp warp = pursuit->guess;
    for (int level = pursuit->first_level; level > 0; level--) {
        float scale = (float)(1 << level);
        hr_warp coarse = {hr_spot_scaled(warp.spot, 1 / scale), 1, 0, 0, 1, 0};
        coarse = hr_align(sampler, pyramid->levels[level], &pursuit->look.levels[level], 2, coarse);
        if (coarse.likeness > 0.6F)
            warp.spot = hr_spot_scaled(coarse.spot, scale);
    }
    return hr_align(sampler, pyramid->levels[0], &pursuit->look.levels[0], 6, warp);
}

/* Compares slopes along the row, which a difference in the cameras' exposure hardly changes. A
 * member gets the cost of its own of `count` places, from the column `first` on. */
HR_TEAM_INLINE void hr_row_costs(const hr_patch *patch, hr_plane right, int32_t first, int32_t y,
                                 int32_t count, uint16_t *__restrict costs)
{
    int32_t own_count = HR_DIVIDE_UP(count - HR_MEMBER, HR_TEAM_SIZE), half = HR_PATCH_SIDE / 2;
    /* The spare places read on into the next row, which a patch always has. */
    own_count = HR_DIVIDE_UP(own_count, HR_MEMBER_LANES) * HR_MEMBER_LANES;
    for (int32_t own = 0; own < own_count; own++)
        costs[own] = 0;
    for (int32_t row = 1; row < HR_PATCH_SIDE; row += 2) {
        const uint8_t *left = patch->pixels + row * HR_PATCH_SIDE;
        const uint8_t *line = right.pixels + (y - half + row) * right.width + first - half;
        for (int32_t own = 0; own < own_count; own++) {
            const uint8_t *seen = line + HR_TEAM_ITEM(own);
            uint16_t sum = 0;
            for (int32_t i = 0; i < HR_INNER_SIDE; i++) {
                int16_t gap = (int16_t)(seen[i + 2] - seen[i] - (left[i + 2] - left[i]));
                sum += (uint16_t)(gap < 0 ? -gap : gap);
            }
            costs[own] += sum;
        }
    }
}

/* The cheapest place over 2 pixels from `shunned`, below its cost. */
HR_TEAM_INLINE int32_t hr_cheapest(const uint16_t *costs, int32_t count, int32_t shunned)
{
    int32_t least = INT32_MAX;
    for (int32_t own = 0; own < HR_DIVIDE_UP(count - HR_MEMBER, HR_TEAM_SIZE); own++) {
        int32_t place = HR_TEAM_ITEM(own), gap = place - shunned;
        int32_t key = costs[own] << 10 | place | (gap * gap > 4 ? 0 : 1 << 30);
        least = key < least ? key : least;
    }
    return HR_TEAM_LEAST(least);
}

HR_TEAM_INLINE float hr_find_disparity(hr_patch_sampler *sampler, const hr_patch *patch,
                                       hr_plane right, hr_row_search search)
{
    const int32_t half = HR_PATCH_SIDE / 2, x = hr_nearest_pixel(search.spot.x);
    int32_t last = HR_MIN(x - search.least, right.width - 1 - half);
    int32_t first = HR_MAX(HR_MAX(x - search.most, half), last - HR_MOST_ROW_SHIFTS + 1);
    if (first > last)
        return NAN;
    uint16_t costs[HR_MOST_ROW_SHIFTS / HR_TEAM_SIZE];
    int32_t count = last - first + 1;
    hr_row_costs(patch, right, first, hr_nearest_pixel(search.spot.y), count, costs);
    int32_t best = hr_cheapest(costs, count, -3), rival = hr_cheapest(costs, count, best & 1023);
    if (10 * (best >> 10) >= 9 * (rival >> 10))
        return NAN;
    float found = (float)(first + (best & 1023)) + patch->anchor.x;
    hr_warp warp = {{found, search.spot.y}, 1, 0, 0, 1, 0};
    warp = hr_align(sampler, right, patch, 6, warp);
    bool is_sure = warp.likeness > 0.88F && fabsf(warp.spot.x - found) < 2 &&
                   fabsf(warp.spot.y - search.spot.y) < 1.5F;
    return is_sure ? search.spot.x - warp.spot.x : NAN;
}
