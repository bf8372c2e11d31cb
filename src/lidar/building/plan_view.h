/* A building's points from above, triangulated. Each vertex is the highest point on a centimetre.
 * After them come posts: vertices that fence the points in, and stand in every wide gap, so that an
 * edge between two points is short and lies on the building. */
#pragma once

#include "lidar/building/polygon.h"
#include "lidar/building/triangulation.h"

#define HR_PLAN_STEP 0.01

/* How far a point may be from its roof's surface, in z. */
#define HR_ROUGHNESS 0.15

typedef HR_LIST(uint32_t) hr_vertex_list;

typedef struct {
    hr_triangulation net;
    hr_corner origin;
    uint32_t first_post;
    uint32_t *vertex_of; /* each point */
    double *z;           /* of each vertex before the posts */
    double gap;          /* the radius of the wider empty circles among the points */
    uint8_t *is_listed;  /* for searches, which leave it zeroed */
} hr_plan_view;

/* `view` starts zeroed, and is the caller's to free even on failure. */
hr_status hr_plan_view_make(const hr_building_points *points, hr_plan_view *view, hr_error *error);
void hr_plan_view_free(hr_plan_view *view);

static inline bool hr_is_scanned(const hr_plan_view *view, uint32_t vertex)
{
    return vertex >= HR_FRAME_CORNERS && vertex < view->first_post;
}

static inline hr_corner hr_place_of(const hr_plan_view *view, uint32_t vertex)
{
    hr_site site = view->net.vertices[vertex];
    return hr_corner_moved(view->origin, (hr_corner){site.x, site.y}, HR_PLAN_STEP);
}

/* The area of the triangle to the left of an edge; 0 unless its corners are all scanned. */
double hr_scanned_area(const hr_plan_view *view, uint32_t edge);

/* How far `other` is above what the steepest roof through `vertex` could reach. */
double hr_height_over(const hr_plan_view *view, uint32_t other, uint32_t vertex);

/* A rectangle, with its length along a unit vector. */
typedef struct {
    hr_corner middle, along;
    double half_length, half_width;
} hr_window;

/* Extends a list of scanned vertices, breadth first, by those joined to them within the window,
 * until it has about `limit`. Repeats are removed. */
void hr_spread_within(const hr_plan_view *view, hr_window window, size_t limit,
                      hr_vertex_list *found);

/* A vertex of the triangle that holds the place, scanned if any is. `from` is one close by. */
uint32_t hr_vertex_near(const hr_plan_view *view, hr_corner place, uint32_t from);
