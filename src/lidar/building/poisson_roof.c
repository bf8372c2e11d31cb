/* The roof as heights over the footprint. Each roof point is a facet, tilted as its neighbours are,
 * and each column takes the nearest facet. Steps so stay sharp, and gaps in the scan are filled. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/points/features.h"
#include "lidar/building/poisson.h"

enum { NEIGHBOURS = 10 };
static const double NEIGHBOURHOOD = 4;   /* spacings */
static const float ROUGHEST = 0.04F;     /* surface variation of a facet that is tilted */
static const float STEEPEST = 0.3F;      /* z of its normal */
static const float FACET_REACH = 1.5F;   /* spacings; beyond it a facet is level */
static const float CLUTTER_REACH = 0.6F; /* cells; a point this near a column may raise it */
static const float CLUTTER_HEIGHT = 1.5F, LOWEST_ROOF = 0.75F, DEEPEST = 2;

typedef struct {
    float at[3], slope[2];
} facet;

static hr_status make_facets(const hr_meshing *meshing, const hr_mesh_grid *grid, facet *facets,
                             size_t *count, hr_error *error)
{
    const hr_building_points *points = meshing->points;
    double(*positions)[3] = hr_alloc_data(points->count, sizeof *positions, error);
    float *normals = hr_alloc_data(points->count, 4 * sizeof *normals, error);
    hr_status status = HR_NO_MEMORY;
    if (!positions || !normals)
        goto done;
    for (size_t i = 0; i < points->count; i++)
        if (meshing->building->is_roof[i])
            memcpy(positions[(*count)++], points->xyz[i], sizeof *positions);
    float *variation = normals + 3 * *count;
    hr_features_args args = {
        .positions = *positions,
        .rows = *count,
        .wanted_rows = *count,
        .k = NEIGHBOURS,
        .radius = HR_MIN(NEIGHBOURHOOD * meshing->building->spacing, HR_WIDEST_RADIUS),
        .out = {.normal = normals, .measures[HR_SURFACE_VARIATION] = variation}};
    hr_exec on_host = {.pool = meshing->exec.pool, .isa = meshing->exec.isa};
    status = hr_features(&on_host, &args, error);
    for (size_t i = 0; status == HR_OK && i < *count; i++) {
        const float *normal = normals + 3 * i;
        bool tilted = variation[i] < ROUGHEST && normal[2] > STEEPEST;
        for (int axis = 0; axis < 3; axis++)
            facets[i].at[axis] = hr_in_cells(grid, positions[i][axis], axis);
        for (int axis = 0; axis < 2; axis++)
            facets[i].slope[axis] = tilted ? -normal[axis] / normal[2] : 0;
    }
done:
    free(positions);
    free(normals);
    return status;
}

/* Lowers the depths near an edge to their distance from it, and notes where it crosses each row. */
static void trace_edge(const hr_mesh_grid *grid, hr_corner from, hr_corner to, hr_column *columns,
                       uint8_t *crossed)
{
    float x0 = hr_in_cells(grid, from.x, 0), y0 = hr_in_cells(grid, from.y, 1);
    float x1 = hr_in_cells(grid, to.x, 0), y1 = hr_in_cells(grid, to.y, 1);
    float dx = x1 - x0, dy = y1 - y0, squared = dx * dx + dy * dy;
    if (squared == 0)
        return;
    size_t width = (size_t)grid->nodes[0];
    for (int y = (int)ceilf(fminf(y0, y1)); (float)y < fmaxf(y0, y1); y++)
        crossed[(size_t)y * width + (size_t)ceilf(x0 + dx * (((float)y - y0) / dy))] ^= 1;
    int pieces = (int)ceilf(sqrtf(squared));
    for (int piece = 0; piece <= pieces; piece++) {
        float share = (float)piece / (float)pieces;
        int near_x = hr_poisson_nearest(x0 + share * dx),
            near_y = hr_poisson_nearest(y0 + share * dy);
        for (int y = near_y - 2; y <= near_y + 2; y++)
            for (int x = near_x - 2; x <= near_x + 2; x++) {
                float east = (float)x - x0, north = (float)y - y0;
                float along = (east * dx + north * dy) / squared;
                along = HR_MIN(HR_MAX(along, 0), 1);
                east -= along * dx;
                north -= along * dy;
                float *depth = &columns[(size_t)y * width + (size_t)x].depth;
                *depth = HR_MIN(*depth, sqrtf(east * east + north * north));
            }
    }
}

static void find_depths(const hr_polygon *footprint, const hr_mesh_grid *grid, hr_column *columns,
                        uint8_t *crossed)
{
    size_t count = (size_t)grid->nodes[0] * (size_t)grid->nodes[1];
    memset(crossed, 0, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = (hr_column){.depth = DEEPEST};
    for (size_t r = 0; r < footprint->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(footprint, r);
        for (size_t i = 0; i < ring.count; i++)
            trace_edge(grid, ring.corners[i], hr_ring_corner(ring, i + 1), columns, crossed);
    }
    bool inside = false;
    for (size_t i = 0; i < count; i++) {
        inside ^= crossed[i];
        if (!inside)
            columns[i].depth = -columns[i].depth;
    }
}

typedef struct {
    int width;
    size_t count; /* of columns */
    hr_column *columns;
    const facet *facets;
    size_t facet_count;
    uint32_t *nearest; /* for each column, a facet or NONE */
    uint32_t *queue;   /* a ring of the columns whose neighbours have yet to hear of their facet */
    uint8_t *queued;
    size_t head, waiting;
} roof;

#define NONE UINT32_MAX

static float squared_distance(const facet *f, int x, int y)
{
    float east = (float)x - f->at[0], north = (float)y - f->at[1];
    return east * east + north * north;
}

static inline void offer(roof *r, uint32_t offered, int x, int y)
{
    size_t at = (size_t)y * (size_t)r->width + (size_t)x;
    uint32_t held = r->nearest[at];
    if (held == offered || r->columns[at].depth <= -HR_ROOF_RIM)
        return;
    if (held != NONE &&
        squared_distance(&r->facets[held], x, y) <= squared_distance(&r->facets[offered], x, y))
        return;
    r->nearest[at] = offered;
    if (r->queued[at])
        return;
    r->queued[at] = true;
    size_t tail = r->head + r->waiting++;
    r->queue[tail < r->count ? tail : tail - r->count] = (uint32_t)at;
}

static void find_nearest(roof *r)
{
    memset(r->nearest, 0xff, r->count * sizeof *r->nearest);
    memset(r->queued, 0, r->count);
    for (uint32_t i = 0; i < r->facet_count; i++)
        for (int corner = 0; corner < 4; corner++)
            offer(r, i, (int)r->facets[i].at[0] + corner % 2, (int)r->facets[i].at[1] + corner / 2);
    while (r->waiting > 0) {
        uint32_t at = r->queue[r->head];
        r->head = r->head + 1 < r->count ? r->head + 1 : 0;
        r->waiting--;
        r->queued[at] = false;
        int x = (int)at % r->width, y = (int)at / r->width;
        offer(r, r->nearest[at], x - 1, y);
        offer(r, r->nearest[at], x + 1, y);
        offer(r, r->nearest[at], x, y - 1);
        offer(r, r->nearest[at], x, y + 1);
    }
}

static hr_column under_facet(hr_column column, const facet *f, int x, int y, float reach)
{
    float distance = sqrtf(squared_distance(f, x, y));
    float rise = f->slope[0] * ((float)x - f->at[0]) + f->slope[1] * ((float)y - f->at[1]);
    bool within = distance <= reach;
    column.height = f->at[2] + (within ? rise : rise * reach / distance);
    for (int axis = 0; axis < 2; axis++)
        column.slope[axis] = within ? f->slope[axis] : 0;
    return column;
}

/* A chimney, an aerial or a parapet may be one point wide, and would be lost between two columns.
 */
static void raise_clutter(const hr_mass *mass, const facet *f, float reach, float tallest)
{
    for (int corner = 0; corner < 4; corner++) {
        int x = (int)f->at[0] + corner % 2, y = (int)f->at[1] + corner / 2;
        bool nearest = x == hr_poisson_nearest(f->at[0]) && y == hr_poisson_nearest(f->at[1]);
        if (!nearest && squared_distance(f, x, y) > CLUTTER_REACH * CLUTTER_REACH)
            continue;
        hr_column *column = hr_column_at(mass, x, y);
        if (f->at[2] < column->height + CLUTTER_HEIGHT || f->at[2] > column->height + tallest)
            continue;
        hr_column raised = under_facet(*column, f, x, y, reach);
        if (raised.height > column->height + CLUTTER_HEIGHT)
            *column = raised;
    }
}

/* Points that are not the roof's count only if they stand clear of it, as those of walls do not. */
static void raise_all_clutter(const hr_meshing *meshing, const roof *r, const hr_mass *mass,
                              float reach)
{
    for (size_t i = 0; i < r->facet_count; i++)
        raise_clutter(mass, &r->facets[i], reach, INFINITY);
    for (size_t i = 0; i < meshing->points->count; i++) {
        facet f = {0};
        if (meshing->building->is_roof[i] ||
            !hr_place_in_grid(&mass->grid, meshing->points->xyz[i], f.at))
            continue;
        bool stands_clear = true;
        for (int k = 0; k < 9; k++)
            stands_clear &= hr_column_at(mass, hr_poisson_nearest(f.at[0]) + k % 3 - 1,
                                         hr_poisson_nearest(f.at[1]) + k / 3 - 1)
                                ->height < f.at[2];
        if (stands_clear)
            raise_clutter(mass, &f, reach, (float)(HR_TALLEST_CLUTTER / mass->grid.cell));
    }
}

static void find_heights(const hr_meshing *meshing, roof *r, const hr_mass *mass)
{
    const hr_mesh_grid *grid = &mass->grid;
    float reach = FACET_REACH * (float)(meshing->building->spacing / grid->cell);
    for (int y = 0; y < grid->nodes[1]; y++)
        for (int x = 0; x < r->width; x++) {
            size_t at = (size_t)y * (size_t)r->width + (size_t)x;
            if (r->nearest[at] != NONE)
                r->columns[at] =
                    under_facet(r->columns[at], &r->facets[r->nearest[at]], x, y, reach);
        }
    raise_all_clutter(meshing, r, mass, reach);
    float highest = (float)(grid->nodes[2] - 3);
    for (size_t at = 0; at < r->count; at++) {
        hr_column *column = &r->columns[at];
        if (column->height < LOWEST_ROOF || column->height > highest)
            *column = (hr_column){.depth = column->depth,
                                  .height = column->height > highest ? highest : LOWEST_ROOF};
    }
}

hr_status hr_lay_roof(const hr_meshing *meshing, hr_mass *mass, hr_error *error)
{
    const hr_mesh_grid *grid = &mass->grid;
    size_t count = (size_t)grid->nodes[0] * (size_t)grid->nodes[1];
    facet *facets = hr_alloc_data(meshing->points->count, sizeof *facets, error);
    roof r = {.width = grid->nodes[0],
              .count = count,
              .columns = mass->columns,
              .facets = facets,
              .nearest = hr_alloc_data(count, sizeof *r.nearest, error),
              .queue = hr_alloc_data(count, sizeof *r.queue, error),
              .queued = hr_alloc_data(count, sizeof *r.queued, error)};
    hr_status status = facets && r.nearest && r.queue && r.queued
                           ? make_facets(meshing, grid, facets, &r.facet_count, error)
                           : HR_NO_MEMORY;
    if (status == HR_OK) {
        find_depths(&meshing->building->footprint, grid, r.columns, r.queued);
        find_nearest(&r);
        find_heights(meshing, &r, mass);
    }
    free(facets);
    free(r.nearest);
    free(r.queue);
    free(r.queued);
    return status;
}
