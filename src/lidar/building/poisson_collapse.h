/* Simplifying a closed mesh by merging vertices into their neighbours. */
#pragma once

#include "lidar/building/poisson.h"

typedef struct {
    uint32_t vertex, into;
    uint32_t ring_end; /* in `rings` */
} hr_collapse;

/* In the order in which they were made. A collapse's ring is its vertex's neighbours at the time:
 * it changed nothing for any other vertex. */
typedef struct {
    hr_collapse *collapses;
    uint32_t *rings;
    size_t count;
} hr_collapses;

/* The planes of all the faces that a vertex stands for. The sum of the squared distances to them,
 * by their areas, from a point d away from the vertex, is d'Ad + 2b'd + c. */
typedef struct {
    float xx, yy, zz, xy, yz, zx, b[3], c, area;
    bool is_pinned; /* the vertex must stay */
} hr_quadric;

/* Fills one for each vertex, from its own faces. */
void hr_find_quadrics(const hr_mesh *mesh, hr_quadric *quadrics);

/* Undoes what planning a collapse did to the quadrics. Later ones come first. */
void hr_part_quadrics(const hr_mesh *mesh, hr_collapse collapse, hr_quadric *quadrics);

/* The most that planning allocates, for each vertex and each face. */
enum { HR_COLLAPSE_VERTEX_BYTES = 49, HR_COLLAPSE_FACE_BYTES = 24 };

/* Each collapse leaves the mesh manifold, and turns no face over, but may make distant faces cross.
 * The caller frees the plan's arrays, even on failure. */
hr_status hr_plan_collapses(const hr_mesh *mesh, float tolerance, hr_quadric *quadrics,
                            hr_collapses *plan, hr_error *error);
