/* One whole building. Lengths are metres from an origin close by. All that is made here follows
 * from the points alone, with the same bits on any threads and device. A building that cannot be
 * measured or meshed fails with HR_BAD_INPUT, and a cause that does not name it. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/exec.h"

/* On the host, sorted by x, then y, then z. Points are of roofs and of such walls as were seen, and
 * a few are of whatever was mistaken for them. */
typedef struct {
    size_t count;
    const double (*xyz)[3];
    const float *terrain; /* z of the ground under or nearest each point; NaN where none is known */
} hr_building_points;

/* One polygon, valid by OGC's rules. The first ring is its outline, anticlockwise, and the others
 * are courtyards, clockwise. Rings do not touch, and do not repeat their first corner. */
typedef struct {
    double x, y;
} hr_corner;

typedef struct {
    HR_LIST(hr_corner) corners;
    HR_LIST(size_t) ring_ends;
} hr_polygon;

typedef struct {
    hr_polygon footprint;
    double area;        /* of the footprint */
    double centroid[2]; /* likewise */
    double spacing;     /* between roof points, in plan */
    double ground;      /* z; NaN if no terrain is known, and then so are the next three */
    double eave, ridge; /* above the ground */
    double volume;
    double slope;     /* of the roof, in degrees */
    uint8_t *is_roof; /* for each point: it is on the upper surface, and inside the footprint */
} hr_building;

enum { HR_MEASURING_BYTES_PER_POINT = 112 };

/* `building` starts zeroed, and is the caller's to free even on failure. */
hr_status hr_measure_building(const hr_building_points *points, hr_building *building,
                              hr_error *error);
void hr_building_free(hr_building *building);

/* Closed, manifold and free of self-intersections, with faces anticlockwise from outside. No two
 * vertices are so close that a reader would merge them. */
typedef struct {
    double at[3];
} hr_vertex;

typedef struct {
    uint32_t vertices[3];
} hr_face;

typedef struct {
    HR_LIST(hr_vertex) vertices;
    HR_LIST(hr_face) faces;
    double cell; /* of the grid that it was solved on; NaN if there was none */
} hr_mesh;

typedef struct {
    const hr_building_points *points;
    const hr_building *building; /* its ground is known */
    hr_exec exec;                /* may have a stream */
    int depth;                   /* for Poisson; 0 to choose it from the points' spacing */
    /* A building that needs more bytes than this fails with HR_NO_MEMORY. It changes no mesh. */
    uint64_t memory;
    bool has_plain_walls; /* for Poisson: it ignores the points below the roof */
} hr_meshing;

/* `mesh` starts zeroed, and is the caller's to free even on failure. */
hr_status hr_mesh_by_poisson(const hr_meshing *meshing, hr_mesh *mesh, hr_error *error);
hr_status hr_mesh_by_extrusion(const hr_meshing *meshing, hr_mesh *mesh, hr_error *error);

/* Root mean square of the roof points' distances to the mesh. */
hr_status hr_mesh_distance(const hr_meshing *meshing, const hr_mesh *mesh, double *rms,
                           hr_error *error);
