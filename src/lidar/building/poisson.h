/* The stages of hr_mesh_by_poisson. They measure in cells, from a grid's first node, and the floor
 * is the plane z = 0. */
#pragma once

#include "kernels/poisson/level.h"
#include "lidar/building/building.h"

typedef struct {
    double origin[3], cell; /* metres */
    int nodes[3];
} hr_mesh_grid;

static inline float hr_in_cells(const hr_mesh_grid *grid, double metres, int axis)
{
    return (float)((metres - grid->origin[axis]) / grid->cell);
}

/* The roof above one of the floor's nodes. */
typedef struct {
    float depth;    /* inside the footprint's outline; negative outside it, and at most 2 */
    float height;   /* this and the slopes are set where the depth is above -HR_ROOF_RIM */
    float slope[2]; /* along x and y */
} hr_column;

#define HR_ROOF_RIM 1.5F

/* Fills a column for each node of the floor, row by row, from the facets of the roof points. */
enum { HR_ROOF_BYTES_PER_COLUMN = 9, HR_ROOF_BYTES_PER_POINT = 128 };
hr_status hr_lay_roof(const hr_meshing *meshing, const hr_mesh_grid *grid, hr_column *columns,
                      hr_error *error);

/* The roof, the steps in it, the walls under its outline, and the points themselves. With NULL it
 * only counts them. */
size_t hr_sample_building(const hr_meshing *meshing, const hr_mesh_grid *grid,
                          const hr_column *columns, hr_poisson_sample *samples);

/* Where a footprint narrows to less than a cell, the solid can fall apart. This joins its parts
 * again along the floor. */
hr_status hr_join_parts(const hr_mesh_grid *grid, const hr_column *columns, hr_indicator *solid,
                        hr_error *error);

/* The outer surface of the solid's largest part, cut off by the floor; empty if there is none. */
hr_status hr_trace_surface(const hr_indicator *solid, uint64_t memory, hr_mesh *mesh,
                           hr_error *error);

/* Drops the vertices for which `kept` is 0, and their faces, which have no others. Spoils `kept`.
 */
void hr_keep_vertices(hr_mesh *mesh, uint32_t *kept);

/* Removes the vertices that the surface can do without, by about `tolerance`. The mesh keeps its
 * flat floor and all that hr_mesh promises. */
hr_status hr_simplify(hr_mesh *mesh, float tolerance, uint64_t memory, hr_error *error);

/* Sets `crossing` for each face that cuts another, or so nearly lies in another's plane that other
 * programs would say so. It looks only at pairs of which one has a vertex that is `changed`. */
hr_status hr_find_crossings(const hr_mesh *mesh, const uint8_t *changed, uint8_t *crossing,
                            hr_error *error);

typedef struct {
    double x, y, z;
} hr_arrow;

static inline hr_arrow hr_arrow_between(const hr_vertex *from, const hr_vertex *to)
{
    return (hr_arrow){to->at[0] - from->at[0], to->at[1] - from->at[1], to->at[2] - from->at[2]};
}

static inline double hr_arrow_dot(hr_arrow a, hr_arrow b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline hr_arrow hr_arrow_cross(hr_arrow a, hr_arrow b)
{
    return (hr_arrow){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* Twice as long as the triangle's area. */
static inline hr_arrow hr_normal_of(const hr_vertex *a, const hr_vertex *b, const hr_vertex *c)
{
    return hr_arrow_cross(hr_arrow_between(a, b), hr_arrow_between(a, c));
}
