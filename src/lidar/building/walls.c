#include "lidar/building/walls.h"

#include <stdlib.h>

/* A wall must save this much squared distance, summed along the ring, in scales cubed. */
#define PRICE_OF_A_WALL 3.5
#define CLEARANCE 0.02
enum { MOST_CORNERS_IN_A_WALL = 4096, MOST_REPAIRS = 12 };

/* Integrals along a path. */
typedef struct {
    double length, x, y, xx, xy, yy;
} moments;

static void add_edge(moments *sums, hr_corner a, hr_corner b)
{
    double length = hr_corner_distance(a, b);
    hr_corner way = hr_corner_minus(b, a), middle = hr_corner_moved(a, way, 0.5);
    sums->length += length;
    sums->x += length * middle.x;
    sums->y += length * middle.y;
    sums->xx += length * (middle.x * middle.x + way.x * way.x / 12);
    sums->xy += length * (middle.x * middle.y + way.x * way.y / 12);
    sums->yy += length * (middle.y * middle.y + way.y * way.y / 12);
}

/* Returns the squared distance to the best line, which runs along `axis`. */
static double fit_line(const moments *sums, hr_corner *axis)
{
    double xx = sums->xx - sums->x * sums->x / sums->length;
    double xy = sums->xy - sums->x * sums->y / sums->length;
    double yy = sums->yy - sums->y * sums->y / sums->length;
    double half = (xx - yy) / 2, root = sqrt(half * half + xy * xy);
    *axis = half >= 0 ? (hr_corner){half + root, xy} : (hr_corner){xy, root - half};
    return (xx + yy) / 2 - root;
}

static size_t farthest_corner(hr_ring ring, hr_corner from)
{
    size_t best = 0;
    for (size_t i = 1; i < ring.count; i++)
        if (hr_corner_distance(ring.corners[i], from) >
            hr_corner_distance(ring.corners[best], from))
            best = i;
    return best;
}

/* The cheapest cut of the ring from `start`, by dynamic programming. A wall that ends i corners
 * after the start begins `begins[i]` after it. */
static void cut_ring(hr_ring ring, size_t start, double price, size_t *begins)
{
    double *costs = HR_NEW(double, ring.count + 1);
    for (size_t end = 1; end <= ring.count; end++) {
        hr_corner origin = hr_ring_corner(ring, start + end), later = {0, 0}, axis;
        moments sums = {0};
        costs[end] = INFINITY;
        begins[end] = end - 1;
        for (size_t begin = end; begin-- > 0 && end - begin < MOST_CORNERS_IN_A_WALL;) {
            hr_corner earlier = hr_corner_minus(hr_ring_corner(ring, start + begin), origin);
            add_edge(&sums, earlier, later);
            later = earlier;
            double cost = costs[begin] + fit_line(&sums, &axis) + price;
            if (cost > costs[end] + price)
                break; /* no longer wall can make that up */
            if (cost < costs[end]) {
                costs[end] = cost;
                begins[end] = begin;
            }
        }
    }
    free(costs);
}

static hr_wall fit_wall(hr_ring ring, size_t first, size_t last)
{
    hr_corner origin = hr_ring_corner(ring, first), axis;
    moments sums = {0};
    for (size_t i = first; i < last; i++)
        add_edge(&sums, hr_corner_minus(hr_ring_corner(ring, i), origin),
                 hr_corner_minus(hr_ring_corner(ring, i + 1), origin));
    fit_line(&sums, &axis);
    axis = hr_corner_unit(axis);
    double reach = hr_corner_dot(axis, hr_corner_minus(hr_ring_corner(ring, last), origin));
    return (hr_wall){.first = first,
                     .last = last,
                     .middle =
                         hr_corner_moved(origin, (hr_corner){sums.x, sums.y}, 1 / sums.length),
                     .along = reach < 0 ? (hr_corner){-axis.x, -axis.y} : axis,
                     .length = fabs(reach)};
}

static void find_in_ring(const hr_polygon *rough, size_t index, double scale, hr_walls *walls)
{
    hr_ring ring = hr_polygon_ring(rough, index);
    size_t *begins = HR_NEW(size_t, ring.count + 1), before = walls->count;
    double price = PRICE_OF_A_WALL * scale * scale * scale;
    /* The start must be a real corner, so the first cut serves only to find one. */
    size_t start = farthest_corner(ring, ring.corners[0]);
    cut_ring(ring, start, price, begins);
    start += begins[begins[ring.count]];
    start -= start < ring.count ? 0 : ring.count;
    cut_ring(ring, start, price, begins);
    for (size_t end = ring.count; end > 0; end = begins[end]) {
        hr_wall wall = fit_wall(ring, start + begins[end], start + end);
        wall.ring = index;
        if (wall.length >= scale) /* else a spike or a crack, which comes back on itself */
            HR_PUSH(*walls, wall);
    }
    free(begins);
    if (walls->count - before < 3) {
        walls->count = before;
        HR_PUSH(*walls, (hr_wall){.ring = index, .last = ring.count, .stays_rough = true});
    }
    for (size_t low = before, high = walls->count - 1; low < high; low++, high--) {
        hr_wall swapped = walls->items[low];
        walls->items[low] = walls->items[high];
        walls->items[high] = swapped;
    }
}

void hr_find_walls(const hr_polygon *rough, double scale, hr_walls *walls)
{
    for (size_t ring = 0; ring < rough->ring_ends.count; ring++)
        find_in_ring(rough, ring, scale, walls);
}

/* The two walls that share the blame for an edge. */
typedef struct {
    hr_wall *walls[2];
} makers;

typedef struct {
    double scale;
    hr_ring ring;
    hr_polygon *out;
    size_t ring_start;
    HR_LIST(makers) edges;
} joining;

static void add_corner(joining *join, hr_corner corner, hr_wall *wall, hr_wall *other)
{
    hr_polygon *out = join->out;
    makers blamed = {{wall, other}};
    if (out->corners.count > join->ring_start &&
        (hr_corner_distance(corner, out->corners.items[out->corners.count - 1]) < 3 * CLEARANCE ||
         hr_corner_distance(corner, out->corners.items[join->ring_start]) < 3 * CLEARANCE)) {
        join->edges.items[join->edges.count - 1] = blamed;
        return;
    }
    HR_PUSH(out->corners, corner);
    HR_PUSH(join->edges, blamed);
}

static hr_corner onto_wall(const hr_wall *wall, hr_corner place)
{
    if (wall->stays_rough)
        return place;
    return hr_corner_moved(wall->middle, wall->along,
                           hr_corner_dot(wall->along, hr_corner_minus(place, wall->middle)));
}

/* Where the lines cross, if that is close to both ends and leaves something of both walls. */
static bool meet(const hr_wall *wall, const hr_wall *next, const hr_corner ends[2], double scale,
                 hr_corner *crossing)
{
    double sine = hr_corner_cross(wall->along, next->along);
    if (wall->stays_rough || next->stays_rough || sine == 0)
        return false;
    hr_corner step = hr_corner_minus(ends[1], ends[0]);
    double beyond = hr_corner_cross(step, next->along) / sine;
    double before = hr_corner_cross(wall->along, step) / sine;
    double reach = 4 * scale + hr_corner_distance(ends[0], ends[1]);
    *crossing = hr_corner_moved(ends[0], wall->along, beyond);
    return fabs(beyond) < reach && fabs(before) < reach && beyond > -wall->length / 2 &&
           before > -next->length / 2;
}

static void add_wall(joining *join, hr_wall *wall, hr_wall *next)
{
    for (size_t i = wall->first + 1; wall->stays_rough && i < wall->last; i++)
        add_corner(join, hr_ring_corner(join->ring, i), wall, wall);
    hr_corner ends[2] = {onto_wall(wall, hr_ring_corner(join->ring, wall->last)),
                         onto_wall(next, hr_ring_corner(join->ring, next->first))};
    hr_corner corner, step = hr_corner_minus(ends[1], ends[0]);
    if (meet(wall, next, ends, join->scale, &corner)) {
        add_corner(join, corner, next, next);
    } else if (hr_corner_distance(ends[0], ends[1]) < join->scale / 2) {
        add_corner(join, hr_corner_moved(ends[0], step, 0.5), next, next);
    } else {
        add_corner(join, ends[0], wall, next);
        add_corner(join, ends[1], next, next);
    }
}

static void join_rings(joining *join, const hr_polygon *rough, hr_walls *walls)
{
    join->out->corners.count = join->out->ring_ends.count = join->edges.count = 0;
    for (size_t first = 0, end = 0; first < walls->count; first = end) {
        while (end < walls->count && walls->items[end].ring == walls->items[first].ring)
            end++;
        join->ring = hr_polygon_ring(rough, walls->items[first].ring);
        join->ring_start = join->out->corners.count;
        for (size_t i = first; i < end; i++)
            add_wall(join, &walls->items[i], &walls->items[i + 1 < end ? i + 1 : first]);
        HR_PUSH(join->out->ring_ends, join->out->corners.count);
    }
}

/* Returns whether there was any fault. Of the walls to blame, the shorter give way first. */
static bool roughen_faults(const joining *join, int repair)
{
    bool *is_faulty = HR_NEW(bool, join->edges.count);
    bool any = hr_polygon_mark_faults(join->out, CLEARANCE, is_faulty);
    double longest = join->scale * (4 << repair);
    for (size_t i = 0; i < join->edges.count; i++)
        for (int side = 0; side < 2 && is_faulty[i]; side++) {
            hr_wall *wall = join->edges.items[i].walls[side];
            wall->stays_rough |= wall->length < longest;
        }
    free(is_faulty);
    return any;
}

void hr_join_walls(const hr_polygon *rough, double scale, hr_walls *walls, hr_polygon *straight)
{
    joining join = {.scale = scale, .out = straight};
    bool is_faulty = true;
    for (int repair = 0; repair < MOST_REPAIRS && is_faulty; repair++) {
        join_rings(&join, rough, walls);
        is_faulty = roughen_faults(&join, repair);
    }
    free(join.edges.items);
    if (!is_faulty)
        return;
    hr_polygon_free(straight);
    for (size_t i = 0; i < rough->corners.count; i++)
        HR_PUSH(straight->corners, rough->corners.items[i]);
    for (size_t i = 0; i < rough->ring_ends.count; i++)
        HR_PUSH(straight->ring_ends, rough->ring_ends.items[i]);
}
