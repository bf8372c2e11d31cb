#include "lidar/building/polygon.h"

#include <stdlib.h>
#include <string.h>

void hr_polygon_free(hr_polygon *polygon)
{
    free(polygon->corners.items);
    free(polygon->ring_ends.items);
    *polygon = (hr_polygon){0};
}

double hr_ring_area(hr_ring ring)
{
    double twice = 0;
    for (size_t i = 2; i < ring.count; i++)
        twice += hr_corner_cross(hr_corner_minus(ring.corners[i - 1], ring.corners[0]),
                                 hr_corner_minus(ring.corners[i], ring.corners[0]));
    return twice / 2;
}

/* The edge spans the place's x. */
static bool passes_below(hr_corner a, hr_corner b, hr_corner place)
{
    return (hr_corner_cross(hr_corner_minus(b, a), hr_corner_minus(place, a)) > 0) == (a.x < b.x);
}

bool hr_ring_contains(hr_ring ring, hr_corner place)
{
    bool is_inside = false;
    for (size_t i = 0; i < ring.count; i++) {
        hr_corner a = ring.corners[i], b = hr_ring_corner(ring, i + 1);
        is_inside ^= (a.x <= place.x) != (b.x <= place.x) && passes_below(a, b, place);
    }
    return is_inside;
}

double hr_polygon_centroid(const hr_polygon *polygon, double centroid[2])
{
    hr_corner origin = polygon->corners.items[0], moment = {0, 0};
    double area = 0;
    for (size_t r = 0; r < polygon->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(polygon, r);
        for (size_t i = 0; i < ring.count; i++) {
            hr_corner a = hr_corner_minus(ring.corners[i], origin);
            hr_corner b = hr_corner_minus(hr_ring_corner(ring, i + 1), origin);
            double part = hr_corner_cross(a, b) / 2;
            moment = hr_corner_moved(moment, hr_corner_moved(a, b, 1), part / 3);
            area += part;
        }
    }
    centroid[0] = origin.x + moment.x / area;
    centroid[1] = origin.y + moment.y / area;
    return area;
}

static size_t first_point_from(const hr_building_points *points, double x)
{
    size_t low = 0, high = points->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (points->xyz[middle][0] < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void hr_polygon_mark_inside(const hr_polygon *polygon, const hr_building_points *points,
                            uint8_t *is_inside)
{
    memset(is_inside, 0, points->count);
    for (size_t r = 0; r < polygon->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(polygon, r);
        for (size_t i = 0; i < ring.count; i++) {
            hr_corner a = ring.corners[i], b = hr_ring_corner(ring, i + 1);
            size_t end = first_point_from(points, HR_MAX(a.x, b.x));
            for (size_t p = first_point_from(points, HR_MIN(a.x, b.x)); p < end; p++)
                is_inside[p] ^=
                    passes_below(a, b, (hr_corner){points->xyz[p][0], points->xyz[p][1]});
        }
    }
}

typedef struct {
    hr_corner a, b;
    size_t index, next;
} segment;

static int compare_west_ends(const void *first, const void *second)
{
    const segment *p = first, *q = second;
    double a = HR_MIN(p->a.x, p->b.x), b = HR_MIN(q->a.x, q->b.x);
    return (a > b) - (a < b);
}

static bool is_within(const segment *edge, hr_corner place, double clearance)
{
    hr_corner way = hr_corner_minus(edge->b, edge->a), offset = hr_corner_minus(place, edge->a);
    double along = hr_corner_dot(offset, way), squared = hr_corner_dot(way, way);
    offset = hr_corner_moved(offset, way,
                             along <= 0         ? 0
                             : along >= squared ? -1
                                                : -along / squared);
    return hr_corner_dot(offset, offset) < clearance * clearance;
}

static bool straddles(const segment *edge, const segment *line)
{
    hr_corner way = hr_corner_minus(line->b, line->a);
    return hr_corner_cross(way, hr_corner_minus(edge->a, line->a)) *
               hr_corner_cross(way, hr_corner_minus(edge->b, line->a)) <
           0;
}

/* Whether an end of `edge` that it does not share with `other` is too close to that. */
static bool ends_near(const segment *edge, const segment *other, double clearance)
{
    return (other->next != edge->index && is_within(other, edge->a, clearance)) ||
           (edge->next != other->index && is_within(other, edge->b, clearance));
}

static bool clash(const segment *p, const segment *q, double clearance)
{
    if (HR_MIN(p->a.y, p->b.y) > HR_MAX(q->a.y, q->b.y) + clearance ||
        HR_MIN(q->a.y, q->b.y) > HR_MAX(p->a.y, p->b.y) + clearance)
        return false;
    return ends_near(p, q, clearance) || ends_near(q, p, clearance) ||
           (straddles(p, q) && straddles(q, p));
}

static bool mark_clashes(const hr_polygon *polygon, double clearance, bool *is_faulty)
{
    size_t count = polygon->corners.count;
    segment *edges = HR_NEW(segment, count);
    for (size_t r = 0; r < polygon->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(polygon, r);
        for (size_t i = 0; i < ring.count; i++)
            edges[ring.first + i] = (segment){ring.corners[i], hr_ring_corner(ring, i + 1),
                                              ring.first + i, ring.first + (i + 1) % ring.count};
    }
    qsort(edges, count, sizeof *edges, compare_west_ends);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        double east = HR_MAX(edges[i].a.x, edges[i].b.x) + clearance;
        for (size_t j = i + 1; j < count && HR_MIN(edges[j].a.x, edges[j].b.x) <= east; j++)
            if (clash(&edges[i], &edges[j], clearance))
                any = is_faulty[edges[i].index] = is_faulty[edges[j].index] = true;
    }
    free(edges);
    return any;
}

/* No rings cross. */
static bool is_misplaced(const hr_polygon *polygon, size_t index)
{
    hr_ring ring = hr_polygon_ring(polygon, index);
    if (index == 0 || ring.count < 3)
        return !(hr_ring_area(ring) > 0);
    for (size_t other = 0; other < polygon->ring_ends.count; other++)
        if (other != index &&
            hr_ring_contains(hr_polygon_ring(polygon, other), ring.corners[0]) != (other == 0))
            return true;
    return !(hr_ring_area(ring) < 0);
}

bool hr_polygon_mark_faults(const hr_polygon *polygon, double clearance, bool *is_faulty)
{
    memset(is_faulty, 0, polygon->corners.count * sizeof *is_faulty);
    if (mark_clashes(polygon, clearance, is_faulty))
        return true;
    bool any = false;
    for (size_t r = 0; r < polygon->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(polygon, r);
        if (!is_misplaced(polygon, r))
            continue;
        any = true;
        for (size_t i = 0; i < ring.count; i++)
            is_faulty[ring.first + i] = true;
    }
    return any;
}
