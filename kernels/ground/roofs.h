/* Roofs too wide for any window, and water. Both are found on squares of 2 × 2 cells, by looking
 * along eight rays: a roof ends in a wall on opposite sides, which the top of a cliff does not. */
#pragma once

#include "kernels/ground/sheet.h"

#define HR_SQUARE (2 * HR_GROUND_CELL)
#define HR_LOWEST_WALL 2.8F

/* For the square whose south-west cell is `at`. */
HR_INLINE void hr_reduce_square(const hr_sheet *sheet, int x, int y, ptrdiff_t at)
{
    const hr_low *south = sheet->lows + at, *north = south + sheet->width;
    sheet->squares[hr_square_of(sheet, x, y)] =
        hr_lesser(hr_lesser(south[0].z, south[1].z), hr_lesser(north[0].z, north[1].z));
}

typedef enum {
    HR_RAY_GOES_ON,  /* over land, as far as it may */
    HR_RAY_DESCENDS, /* as a hillside does */
    HR_RAY_ABSTAINS, /* as at the survey's edge */
    HR_RAY_ARRIVES,  /* at a wall's foot, or at a shore */
} hr_ray_end;

typedef struct {
    hr_ray_end end;
    float z, distance; /* of its arrival */
} hr_ray;

/* A wall is one sharp fall between gentle stretches, to well below the start's own roof. `steps` of
 * the `most` lie on the sheet. */
HR_INLINE hr_ray hr_find_wall(const float *start, ptrdiff_t stride, int steps, int most,
                              float length)
{
    const float gentle = 0.2F, same_roof = 1.5F;
    hr_ray ray = {HR_RAY_GOES_ON, 0, 0};
    float z = *start, roof = z, previous = z, last_fall = 0;
    int previous_step = 0;
    bool fell = false;
    for (int step = 1; step <= steps; step++) {
        float here = start[step * stride];
        if (!hr_is_level(here))
            continue;
        float fall = previous - here, pitch = gentle * length * (float)step;
        bool is_below = here < roof - HR_LOWEST_WALL;
        if (fell && is_below && fabsf(fall) < gentle * last_fall) {
            hr_ray foot = {HR_RAY_ARRIVES, previous, length * (float)previous_step};
            return foot;
        }
        float gap = length * (float)(step - previous_step - 1);
        fell = is_below && fall > HR_LOWEST_WALL + gentle * gap && last_fall < gentle * fall;
        /* The far wall of a higher building says nothing: the start may be its courtyard. */
        if (fell ? previous > roof + same_roof : here < z - HR_LOWEST_WALL - pitch) {
            ray.end = fell ? HR_RAY_ABSTAINS : HR_RAY_DESCENDS;
            return ray;
        }
        if (fabsf(here - roof) < same_roof)
            roof = here;
        last_fall = fall;
        previous = here;
        previous_step = step;
    }
    if (previous_step + 2 < most)
        ray.end = HR_RAY_ABSTAINS;
    return ray;
}

HR_INLINE hr_ray hr_find_shore(const float *start, ptrdiff_t stride, int steps, float length)
{
    hr_ray ray = {HR_RAY_ABSTAINS, 0, 0};
    for (int step = 1; step <= steps && ray.end != HR_RAY_ARRIVES; step++)
        if (hr_is_level(start[step * stride])) {
            ray.end = HR_RAY_ARRIVES;
            ray.z = start[step * stride];
            ray.distance = length * (float)step;
        }
    return ray;
}

/* A weighted mean of heights. They count from the first, which keeps the sum's precision. */
typedef struct {
    float first, sum, weight;
} hr_blend;

HR_INLINE void hr_blend_add(hr_blend *blend, float z, float weight)
{
    if (blend->weight == 0)
        blend->first = z;
    blend->sum += weight * (z - blend->first);
    blend->weight += weight;
}

HR_INLINE float hr_blend_level(hr_blend blend)
{
    return blend.weight > 0 ? blend.first + blend.sum / blend.weight : HR_NO_LEVEL;
}

/* Interpolates between opposite rays, which is exact on a plane; HR_NO_LEVEL unless both arrive. */
HR_INLINE float hr_between(hr_ray a, hr_ray b)
{
    if (a.end != HR_RAY_ARRIVES || b.end != HR_RAY_ARRIVES)
        return HR_NO_LEVEL;
    return a.z + (b.z - a.z) * (a.distance / (a.distance + b.distance));
}

/* A pair that passes well above the lowest has an end on a lower roof, or on a tree at the shore.
 */
HR_INLINE float hr_level_of_lower_pairs(const hr_ray *rays)
{
    enum { PAIRS = HR_DIRECTIONS / 2 };
    float levels[PAIRS], lowest = HR_NO_LEVEL;
    for (int i = 0; i < PAIRS; i++) {
        levels[i] = hr_between(rays[i], rays[i + PAIRS]);
        lowest = hr_lesser(lowest, levels[i]);
    }
    hr_blend blend = {0, 0, 0};
    for (int i = 0; i < PAIRS; i++)
        if (hr_is_level(levels[i]) && levels[i] < lowest + 1)
            hr_blend_add(&blend, levels[i], 1 / (rays[i].distance * rays[i + PAIRS].distance));
    return hr_blend_level(blend);
}

/* The level under a roof or across a void, else HR_NO_LEVEL. Rays are `limit` squares long. */
HR_INLINE float hr_bridge(const hr_sheet *sheet, int x, int y)
{
    const float *start = sheet->squares + hr_square_of(sheet, x, y);
    bool is_empty = !hr_is_level(*start);
    if (!is_empty && sheet->has_only_ground)
        return HR_NO_LEVEL;
    hr_ray rays[HR_DIRECTIONS];
    int width = sheet->width / 2, most = (int)sheet->limit, arrivals = 0, endless = 0;
    for (int i = 0; i < HR_DIRECTIONS; i++) {
        int direction = i / 2 + i % 2 * (HR_DIRECTIONS / 2);
        int steps = hr_steps_within(x / 2, y / 2, width, sheet->height / 2, direction, most);
        ptrdiff_t stride = hr_stride(direction, width);
        float length = HR_SQUARE * hr_step_length(direction);
        hr_ray ray = is_empty ? hr_find_shore(start, stride, steps, length)
                              : hr_find_wall(start, stride, steps, most, length);
        rays[direction] = ray;
        arrivals += ray.end == HR_RAY_ARRIVES;
        endless += ray.end == HR_RAY_GOES_ON;
        if (endless > 2 || ray.end == HR_RAY_DESCENDS)
            return HR_NO_LEVEL;
    }
    bool is_enclosed = is_empty || arrivals >= (endless > 0 ? 6 : 5);
    return is_enclosed ? hr_level_of_lower_pairs(rays) : HR_NO_LEVEL;
}

HR_INLINE void hr_bridge_square(const hr_sheet *sheet, int x, int y)
{
    sheet->bridged[hr_square_of(sheet, x, y)] = hr_bridge(sheet, x, y);
}

/* Of the squares within the rim's reach, so many must be roof. */
enum { HR_ROOF_RIM = 2, HR_ROOF_SQUARES = 12 };

/* Rays misjudge a square here and there. The rim that this leaves of a roof is a narrow object. */
HR_INLINE bool hr_is_amid_bridged(const hr_sheet *sheet, int x, int y)
{
    int count = 0;
    for (int dy = -HR_ROOF_RIM; dy <= HR_ROOF_RIM; dy++)
        for (int dx = -HR_ROOF_RIM; dx <= HR_ROOF_RIM; dx++) {
            size_t square = hr_square_of(sheet, x + 2 * dx, y + 2 * dy);
            count += hr_is_level(sheet->bridged[square]) && hr_is_level(sheet->squares[square]);
        }
    return count >= HR_ROOF_SQUARES;
}

/* The surface that the filters see: the lows, with wide roofs taken down and small gaps closed. */
HR_INLINE void hr_make_surface(const hr_sheet *sheet, int x, int y, ptrdiff_t at)
{
    float z = sheet->lows[at].z, bridged = sheet->bridged[hr_square_of(sheet, x, y)];
    if (hr_is_level(bridged) && !hr_is_amid_bridged(sheet, x, y))
        bridged = HR_NO_LEVEL;
    sheet->is_ground[at] = hr_is_level(z) && !hr_is_level(bridged);
    if (!hr_is_level(z)) {
        hr_blend blend = {0, 0, 0};
        for (int direction = 0; direction < HR_DIRECTIONS / 2; direction++) {
            ptrdiff_t step = hr_stride(direction, sheet->width);
            float a = sheet->lows[at + step].z, b = sheet->lows[at - step].z;
            if (hr_is_level(a) && hr_is_level(b))
                hr_blend_add(&blend, (a + b) / 2, 1);
        }
        z = hr_blend_level(blend);
    }
    sheet->to[at] = hr_is_level(z) ? hr_lesser(z, bridged) : z;
}
