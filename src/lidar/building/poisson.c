/* A building's mesh by screened Poisson reconstruction: the grid, and the order of the stages. */
#include "lidar/building/poisson.h"

#include <math.h>
#include <stdlib.h>

enum { MARGIN = 4 }; /* nodes around the building */

/* A depth is a limit: cells get no finer than the points can tell of. */
static const double FINEST_IN_SPACINGS = 0.75, FINEST_METRES = 0.02;

/* Without a depth a cell is about the points' spacing, unless the building is small or vast. */
static const double USUAL_METRES[2] = {0.15, 0.25};
static const double FEWEST_ALONG = 16, MOST_ALONG = 4096;
static const double MOST_IN_SURFACE = 5e5, MOST_IN_PLAN = 3e6;

/* Simplifying may move the surface by this part of a cell. Where a depth asks for finer cells than
 * it gets, the tolerance still follows it, down to a limit. */
static const double TOLERANCE = 0.35, LEAST_TOLERANCE = 0.08;

typedef struct {
    double low[3], high[3];
} extent;

/* Of the footprint, from the ground to the top of the roof's clutter. On a hillside a roof may lie
 * below the building's ground level, and then so does the floor. */
static extent extent_of(const hr_meshing *meshing)
{
    const hr_building *building = meshing->building;
    extent e = {{INFINITY, INFINITY, building->ground}, {-INFINITY, -INFINITY, -INFINITY}};
    for (size_t i = 0; i < building->footprint.corners.count; i++) {
        hr_corner corner = building->footprint.corners.items[i];
        e.low[0] = fmin(e.low[0], corner.x);
        e.low[1] = fmin(e.low[1], corner.y);
        e.high[0] = fmax(e.high[0], corner.x);
        e.high[1] = fmax(e.high[1], corner.y);
    }
    for (size_t i = 0; i < meshing->points->count; i++)
        for (int axis = 0; axis < 3 && building->is_roof[i]; axis++) {
            e.low[axis] = fmin(e.low[axis], meshing->points->xyz[i][axis]);
            e.high[axis] = fmax(e.high[axis], meshing->points->xyz[i][axis]);
        }
    double clutter = e.high[2] + HR_TALLEST_CLUTTER;
    for (size_t i = 0; i < meshing->points->count; i++)
        if (meshing->points->xyz[i][2] <= clutter)
            e.high[2] = fmax(e.high[2], meshing->points->xyz[i][2]);
    return e;
}

static double perimeter_of(const hr_polygon *polygon)
{
    double length = 0;
    for (size_t r = 0; r < polygon->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(polygon, r);
        for (size_t i = 0; i < ring.count; i++)
            length += hr_corner_distance(ring.corners[i], hr_ring_corner(ring, i + 1));
    }
    return length;
}

/* `asked` is the cell that the depth gives, or 0. */
static double choose_cell(const hr_building *building, const double sides[3], double longest,
                          double asked)
{
    double perimeter = perimeter_of(&building->footprint);
    double cell = fmin(fmax(building->spacing, USUAL_METRES[0]),
                       fmax(building->spacing / 2, USUAL_METRES[1]));
    if (asked > 0)
        cell = fmin(cell, FINEST_IN_SPACINGS * building->spacing);
    cell = fmin(cell, fmin(longest / FEWEST_ALONG, building->area / perimeter));
    cell = fmax(cell, FINEST_METRES);
    if (asked > 0)
        return fmax(cell, asked);
    cell = fmax(cell, sqrt((2 * building->area + perimeter * sides[2]) / MOST_IN_SURFACE));
    return fmax(cell, fmax(sqrt(sides[0] * sides[1] / MOST_IN_PLAN), longest / MOST_ALONG));
}

static hr_status choose_grid(const hr_meshing *meshing, hr_mesh_grid *grid, float *tolerance,
                             hr_error *error)
{
    extent e = extent_of(meshing);
    double sides[3] = {e.high[0] - e.low[0], e.high[1] - e.low[1], e.high[2] - e.low[2]};
    const hr_building *building = meshing->building;
    if (!(building->area > 0 && building->spacing > 0 && e.high[2] > building->ground))
        return HR_FAIL(error, HR_BAD_INPUT, "it has no roof above the ground");
    double longest = fmax(fmax(sides[0], sides[1]), sides[2]);
    double asked = meshing->depth > 0 ? ldexp(longest, -meshing->depth) : 0;
    grid->cell = choose_cell(meshing->building, sides, longest, asked);
    *tolerance =
        (float)(asked > 0 ? fmax(TOLERANCE * asked / grid->cell, LEAST_TOLERANCE) : TOLERANCE);
    for (int axis = 0; axis < 3; axis++) {
        int before = axis < 2 ? MARGIN : 0;
        grid->origin[axis] = e.low[axis] - before * grid->cell;
        grid->nodes[axis] = before + (int)ceil(sides[axis] / grid->cell) + 1 + MARGIN;
    }
    return HR_OK;
}

/* `held` bytes are in use meanwhile. */
static hr_status solve(const hr_meshing *meshing, const hr_mass *mass, uint64_t held,
                       hr_indicator *solid, hr_error *error)
{
    hr_poisson_args args = {.count = hr_sample_building(meshing, mass, NULL)};
    held += args.count * sizeof *args.samples;
    HR_TRY(hr_poisson_afford(held, meshing->memory, error));
    hr_poisson_sample *samples = hr_alloc_data(args.count, sizeof *samples, error);
    if (!samples)
        return HR_NO_MEMORY;
    hr_sample_building(meshing, mass, samples);
    args.samples = samples;
    args.memory = meshing->memory - held;
    for (int axis = 0; axis < 3; axis++)
        args.blocks[axis] = HR_DIVIDE_UP(mass->grid.nodes[axis], HR_POISSON_SIDE);
    hr_status status = hr_poisson_solve(&meshing->exec, &args, solid, error);
    free(samples);
    return status;
}

static hr_status find_solid(const hr_meshing *meshing, const hr_mesh_grid *grid,
                            hr_indicator *solid, hr_error *error)
{
    size_t count = (size_t)grid->nodes[0] * (size_t)grid->nodes[1];
    uint64_t held = count * (sizeof(hr_column) + hr_hollow_bytes(grid) + HR_ROOF_BYTES_PER_COLUMN);
    HR_TRY(hr_poisson_afford(held + meshing->points->count * HR_ROOF_BYTES_PER_POINT,
                             meshing->memory, error));
    hr_mass mass = {*grid, hr_alloc_data(count, sizeof *mass.columns, error),
                    hr_alloc_data(count, hr_hollow_bytes(grid), error)};
    hr_status status =
        mass.columns && mass.hollows ? hr_lay_roof(meshing, &mass, error) : HR_NO_MEMORY;
    if (status == HR_OK) {
        if (!meshing->has_plain_walls)
            hr_hollow_recesses(meshing, &mass);
        status = solve(meshing, &mass, held, solid, error);
    }
    if (status == HR_OK)
        status = hr_join_parts(&mass, solid, error);
    free(mass.columns);
    free(mass.hollows);
    return status;
}

hr_status hr_mesh_by_poisson(const hr_meshing *meshing, hr_mesh *mesh, hr_error *error)
{
    hr_mesh_grid grid;
    float tolerance = 0;
    HR_TRY(choose_grid(meshing, &grid, &tolerance, error));
    mesh->cell = grid.cell;
    hr_indicator solid = {0};
    hr_status status = find_solid(meshing, &grid, &solid, error);
    if (status == HR_OK)
        status = hr_trace_surface(&solid, meshing->memory, mesh, error);
    hr_indicator_free(&solid);
    HR_TRY(status);
    if (mesh->faces.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it is too thin for cells of %.2f m; raise `depth` or use `method: extrude`",
                       grid.cell);
    HR_TRY(hr_simplify(mesh, tolerance, meshing->memory, error));
    for (size_t i = 0; i < mesh->vertices.count; i++)
        for (int axis = 0; axis < 3; axis++) {
            double *at = &mesh->vertices.items[i].at[axis];
            *at = grid.origin[axis] + *at * grid.cell;
        }
    return HR_OK;
}
