/* The stages of hr_mesh_by_poisson. They measure in cells, from a grid's first node, and the floor
 * is the plane z = 0. */
#pragma once

#include "kernels/poisson/level.h"
#include "lidar/building/polygon.h"

typedef struct {
    double origin[3], cell; /* metres */
    int nodes[3];
} hr_mesh_grid;

static inline float hr_in_cells(const hr_mesh_grid *grid, double metres, int axis)
{
    return (float)((metres - grid->origin[axis]) / grid->cell);
}

/* Says whether the point is above the floor, and well within the grid. */
static inline bool hr_place_in_grid(const hr_mesh_grid *grid, const double point[3], float at[3])
{
    bool within = true;
    for (int axis = 0; axis < 3; axis++) {
        at[axis] = hr_in_cells(grid, point[axis], axis);
        within &= at[axis] >= 1 && at[axis] <= (float)(grid->nodes[axis] - 3);
    }
    return within;
}

/* What stands on one of the floor's nodes. */
typedef struct {
    float depth;    /* inside the footprint's outline; negative outside it, and at most 2 */
    float height;   /* this and the slopes are set where the depth is above -HR_ROOF_RIM */
    float slope[2]; /* along x and y */
    bool is_hollowed;
} hr_column;

#define HR_ROOF_RIM 1.5F

/* A first guess at the solid, which gives the solver its normals. */
typedef struct {
    hr_mesh_grid grid;
    hr_column *columns; /* row by row */
    uint8_t *hollows;   /* for each column that is hollowed, a bit for each node that is air */
} hr_mass;

static inline hr_column *hr_column_at(const hr_mass *mass, int x, int y)
{
    return &mass->columns[(size_t)y * (size_t)mass->grid.nodes[0] + (size_t)x];
}

/* The part of a column that the footprint covers. */
static inline float hr_column_cover(const hr_column *column)
{
    return HR_MIN(HR_MAX(column->depth + 0.5F, 0), 1);
}

static inline size_t hr_hollow_bytes(const hr_mesh_grid *grid)
{
    return (size_t)HR_DIVIDE_UP(grid->nodes[2], 8);
}

static inline uint8_t *hr_hollows_at(const hr_mass *mass, int x, int y)
{
    return mass->hollows +
           (size_t)(hr_column_at(mass, x, y) - mass->columns) * hr_hollow_bytes(&mass->grid);
}

/* Fills the columns. Clutter counts as roof up to HR_TALLEST_CLUTTER metres above it. */
enum { HR_ROOF_BYTES_PER_COLUMN = 9, HR_ROOF_BYTES_PER_POINT = 128, HR_TALLEST_CLUTTER = 6 };
hr_status hr_lay_roof(const hr_meshing *meshing, hr_mass *mass, hr_error *error);

void hr_hollow_recesses(const hr_meshing *meshing, hr_mass *mass);

/* The mass's surface, and the points themselves. With NULL it only counts them. */
size_t hr_sample_building(const hr_meshing *meshing, const hr_mass *mass,
                          hr_poisson_sample *samples);

/* Where a footprint narrows to less than a cell, the solid can fall apart. This joins its parts
 * again along the floor. */
hr_status hr_join_parts(const hr_mass *mass, hr_indicator *solid, hr_error *error);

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
