/* The upper surface of a plan view, and the planes in it. */
#pragma once

#include "lidar/building/plan_view.h"

#define HR_NO_FACET UINT32_MAX

typedef struct {
    hr_corner middle;
    double z;       /* there */
    hr_corner rise; /* for each metre east and north */
    double area;    /* in plan */
    double lowest;  /* its z at the lowest of its vertices */
} hr_facet;

typedef struct {
    uint8_t *is_upper;  /* each vertex before the posts */
    uint32_t *facet_of; /* likewise */
    HR_LIST(hr_facet) facets;
    double spacing;
} hr_roof;

/* `roof` starts zeroed, and is the caller's to free even on failure. At least one vertex is on the
 * upper surface. Facets are too large to be chimneys, and there may be none. */
hr_status hr_find_roof(const hr_plan_view *view, hr_roof *roof, hr_error *error);
void hr_roof_free(hr_roof *roof);

/* The area in plan that a scanned vertex stands for. */
double hr_vertex_share(const hr_plan_view *view, uint32_t vertex);

static inline double hr_facet_z(const hr_facet *facet, hr_corner place)
{
    return facet->z + hr_corner_dot(facet->rise, hr_corner_minus(place, facet->middle));
}
