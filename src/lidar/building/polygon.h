/* Geometry in plan. */
#pragma once

#include <math.h>

#include "lidar/building/building.h"

static inline hr_corner hr_corner_minus(hr_corner a, hr_corner b)
{
    return (hr_corner){a.x - b.x, a.y - b.y};
}

static inline hr_corner hr_corner_moved(hr_corner from, hr_corner direction, double times)
{
    return (hr_corner){from.x + direction.x * times, from.y + direction.y * times};
}

static inline double hr_corner_dot(hr_corner a, hr_corner b)
{
    return a.x * b.x + a.y * b.y;
}

/* Positive if b points to the left of a. */
static inline double hr_corner_cross(hr_corner a, hr_corner b)
{
    return a.x * b.y - a.y * b.x;
}

static inline double hr_corner_distance(hr_corner a, hr_corner b)
{
    hr_corner way = hr_corner_minus(a, b);
    return sqrt(hr_corner_dot(way, way));
}

/* East for a vector of no length. */
static inline hr_corner hr_corner_unit(hr_corner way)
{
    double length = sqrt(hr_corner_dot(way, way));
    return length > 0 ? (hr_corner){way.x / length, way.y / length} : (hr_corner){1, 0};
}

typedef struct {
    const hr_corner *corners;
    size_t first, count; /* among the polygon's corners */
} hr_ring;

static inline hr_ring hr_polygon_ring(const hr_polygon *polygon, size_t index)
{
    size_t first = index ? polygon->ring_ends.items[index - 1] : 0;
    return (hr_ring){polygon->corners.items + first, first,
                     polygon->ring_ends.items[index] - first};
}

/* The index goes round. */
static inline hr_corner hr_ring_corner(hr_ring ring, size_t index)
{
    return ring.corners[index % ring.count];
}

void hr_polygon_free(hr_polygon *polygon);

/* Positive if it is anticlockwise. */
double hr_ring_area(hr_ring ring);
bool hr_ring_contains(hr_ring ring, hr_corner place);

/* Returns the area. */
double hr_polygon_centroid(const hr_polygon *polygon, double centroid[2]);

/* Sets a flag for each of `points`, which are sorted by x. */
void hr_polygon_mark_inside(const hr_polygon *polygon, const hr_building_points *points,
                            uint8_t *is_inside);

/* Sets a flag for each edge, by its first corner, that keeps the polygon from being valid or comes
 * within `clearance` of another, and returns whether there is any. */
bool hr_polygon_mark_faults(const hr_polygon *polygon, double clearance, bool *is_faulty);
