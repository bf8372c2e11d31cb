#include "lidar/building/regular.h"

#include <stdlib.h>

#include "lidar/building/walls.h"

#define FINEST_DETAIL 0.4
/* A wall is turned if that moves its ends by less than this many scales. */
#define LEEWAY 0.8
/* Both sines: a wall bends a curve by less than this, and a short one is turned by at most this. */
#define CURVE_BEND 0.75
#define GREATEST_TURN 0.5
/* What chance leaves in an outline is within these many scales. */
#define BLEMISH_LENGTH 10.0
#define BLEMISH_DEPTH 1.75
#define EXACTLY 1e-12

static hr_corner turned_left(hr_corner way)
{
    return (hr_corner){-way.y, way.x};
}

/* Whichever of the axis's four quarter turns is closest to `way`. */
static hr_corner nearest_quarter(hr_corner axis, hr_corner way)
{
    if (fabs(hr_corner_cross(axis, way)) > fabs(hr_corner_dot(axis, way)))
        axis = turned_left(axis);
    return hr_corner_dot(axis, way) < 0 ? (hr_corner){-axis.x, -axis.y} : axis;
}

static bool can_follow(const hr_wall *wall, hr_corner axis, double scale)
{
    double sine = fabs(hr_corner_cross(nearest_quarter(axis, wall->along), wall->along));
    return sine < GREATEST_TURN && sine * wall->length / 2 < LEEWAY * scale;
}

/* The index of the wall that comes after another in its ring. */
static size_t wall_after(const hr_walls *walls, size_t index)
{
    size_t ring = walls->items[index].ring;
    if (index + 1 < walls->count && walls->items[index + 1].ring == ring)
        return index + 1;
    while (index > 0 && walls->items[index - 1].ring == ring)
        index--;
    return index;
}

/* The sine of a gentle bend between walls of similar lengths; otherwise 0. */
static double gentle_bend(const hr_wall *wall, const hr_wall *next)
{
    double sine = hr_corner_cross(wall->along, next->along);
    bool are_alike = wall->length < 2 * next->length && next->length < 2 * wall->length;
    return are_alike && hr_corner_dot(wall->along, next->along) > 0 && fabs(sine) < CURVE_BEND
               ? sine
               : 0;
}

/* Three walls that bend gently the same way are a curve, and stay as they are. */
static void settle_curves(const hr_walls *walls, bool *is_settled)
{
    for (size_t a = 0; a < walls->count; a++) {
        size_t b = wall_after(walls, a), c = wall_after(walls, b);
        const hr_wall *at = walls->items;
        if (gentle_bend(&at[a], &at[b]) * gentle_bend(&at[b], &at[c]) > 0)
            is_settled[a] = is_settled[b] = is_settled[c] = true;
    }
}

/* The mean direction of the walls that can follow the leader. A wall's own direction is known to
 * within its length to the power -3/2. */
static hr_corner shared_axis(const hr_walls *walls, const bool *is_settled, hr_corner leader,
                             double scale)
{
    hr_corner sum = {0, 0};
    for (size_t i = 0; i < walls->count; i++) {
        const hr_wall *wall = &walls->items[i];
        if (!is_settled[i] && can_follow(wall, leader, scale))
            sum = hr_corner_moved(sum, nearest_quarter(wall->along, leader),
                                  wall->length * wall->length * wall->length);
    }
    return hr_corner_unit(sum);
}

/* The longest wall left leads, until none is: each wing may have a direction of its own. */
static void align_walls(hr_walls *walls, double scale)
{
    bool *is_settled = HR_NEW(bool, walls->count);
    settle_curves(walls, is_settled);
    for (;;) {
        hr_wall *leader = NULL;
        for (size_t i = 0; i < walls->count; i++)
            if (!is_settled[i] && (!leader || walls->items[i].length > leader->length))
                leader = &walls->items[i];
        if (!leader)
            break;
        hr_corner axis = shared_axis(walls, is_settled, leader->along, scale);
        for (size_t i = 0; i < walls->count; i++) {
            hr_wall *wall = &walls->items[i];
            if (is_settled[i] || (wall != leader && !can_follow(wall, axis, scale)))
                continue;
            wall->along = nearest_quarter(axis, wall->along);
            is_settled[i] = true;
        }
    }
    free(is_settled);
}

static double distance_to_line(const hr_wall *wall, hr_corner place)
{
    return fabs(hr_corner_cross(wall->along, hr_corner_minus(place, wall->middle)));
}

static bool are_in_line(const hr_wall *wall, const hr_wall *next, double scale)
{
    return !wall->stays_rough && hr_corner_dot(wall->along, next->along) > 1 - EXACTLY &&
           distance_to_line(wall, next->middle) < scale;
}

static void remove_wall(hr_walls *walls, size_t index)
{
    for (walls->count--; index < walls->count; index++)
        walls->items[index] = walls->items[index + 1];
}

/* Whether the `count` walls after one are a blunted right angle, or a dent in a straight wall. */
static bool is_blemish(const hr_walls *walls, size_t before, int count, double scale)
{
    size_t after = before;
    for (int i = 0; i <= count; i++) {
        after = wall_after(walls, after);
        if (after == before)
            return false;
    }
    const hr_wall *first = &walls->items[before], *last = &walls->items[after];
    if (wall_after(walls, after) == before ||
        !(fabs(hr_corner_dot(first->along, last->along)) < EXACTLY ||
          are_in_line(first, last, scale)))
        return false;
    for (size_t at = wall_after(walls, before); at != after; at = wall_after(walls, at)) {
        const hr_wall *wall = &walls->items[at];
        if (wall->length > fmin(BLEMISH_LENGTH * scale, fmax(first->length, last->length)) ||
            fmin(distance_to_line(first, wall->middle), distance_to_line(last, wall->middle)) >
                BLEMISH_DEPTH * scale)
            return false;
    }
    return true;
}

static void remove_blemishes(hr_walls *walls, double scale)
{
    for (int count = 1; count <= 2; count++) {
        for (size_t i = 0; i < walls->count; i++) {
            if (!is_blemish(walls, i, count, scale))
                continue;
            for (int removed = 0; removed < count; removed++) {
                size_t next = wall_after(walls, i);
                remove_wall(walls, next);
                i -= next < i;
            }
        }
    }
}

static void merge_walls_in_line(const hr_polygon *footprint, hr_walls *walls, double scale)
{
    for (size_t i = walls->count; i-- > 0;) {
        size_t after = wall_after(walls, i);
        hr_wall *wall = &walls->items[i], *next = &walls->items[after];
        if (after == i || !are_in_line(wall, next, scale))
            continue;
        size_t corners = hr_polygon_ring(footprint, wall->ring).count;
        wall->last = next->last + (next->first < wall->first ? corners : 0);
        wall->length += next->length;
        wall->middle = hr_corner_moved(wall->middle, hr_corner_minus(next->middle, wall->middle),
                                       next->length / wall->length);
        remove_wall(walls, after);
    }
}

void hr_regularise(const hr_polygon *footprint, double spacing, hr_polygon *regular)
{
    double scale = fmax(spacing, FINEST_DETAIL);
    hr_walls walls = {0};
    hr_find_walls(footprint, scale, &walls);
    align_walls(&walls, scale);
    merge_walls_in_line(footprint, &walls, scale);
    remove_blemishes(&walls, scale);
    merge_walls_in_line(footprint, &walls, scale);
    hr_join_walls(footprint, scale, &walls, regular);
    free(walls.items);
}
