/* What the solver is told of a building. The normals are those of a closed solid: the roof's
 * facets, and upright walls at its steps and under its outline, which a scan from the air mostly
 * misses. They hold the surface loosely, and the scanned points, of roof or wall, hold it firmly.
 */
#include <math.h>

#include "lidar/building/poisson.h"

/* Weights for a square cell of surface. */
static const float GUESSED = 0.5F, OF_ROOF = 8, OF_WALL = 4, NEXT_TO_NONE = 1e-3F;
static const float LOWEST_STEP = 1; /* a lesser one only tilts the roof */

typedef struct {
    const hr_mesh_grid *grid;
    const hr_mass *mass;
    hr_poisson_sample *samples;
    size_t count;
} sampling;

static inline void add(sampling *s, hr_poisson_sample sample)
{
    if (s->samples) {
        sample.at[2] = HR_MIN(HR_MAX(sample.at[2], 0), (float)(s->grid->nodes[2] - 1));
        s->samples[s->count] = sample;
    }
    s->count++;
}

static const hr_column *column_at(const sampling *s, int x, int y)
{
    return hr_column_at(s->mass, x, y);
}

/* How much of a node has been taken out of the solid. */
static float hollow(const sampling *s, int x, int y, int z)
{
    const hr_column *column = column_at(s, x, y);
    if (!column->is_hollowed || z >= s->grid->nodes[2])
        return 0;
    return hr_hollows_at(s->mass, x, y)[z / 8] >> z % 8 & 1 ? hr_column_cover(column) : 0;
}

/* Whether a place has a hollow node beside it, at the layer nearest to it. */
static bool is_by_hollow(const sampling *s, const float at[3])
{
    float sum = 0;
    for (int corner = 0; corner < 4; corner++)
        sum +=
            hollow(s, (int)at[0] + corner % 2, (int)at[1] + corner / 2, hr_poisson_nearest(at[2]));
    return sum > 0;
}

/* A strip of wall, in a piece for each layer of nodes. `facing` is as long as the strip is wide. */
static void add_wall(sampling *s, const float at[2], const float facing[2], float low, float high)
{
    float width = sqrtf(facing[0] * facing[0] + facing[1] * facing[1]);
    low = HR_MAX(low, -0.5F);
    for (int layer = (int)(low + 0.5F); width > 1e-4F && (float)layer - 0.5F < high; layer++) {
        float bottom = HR_MAX(low, (float)layer - 0.5F), top = HR_MIN(high, (float)layer + 0.5F);
        float height = top - bottom;
        hr_poisson_sample piece = {{at[0], at[1], 0.5F * (bottom + top)},
                                   {facing[0] * height, facing[1] * height, 0},
                                   GUESSED * width * height};
        if (s->samples && is_by_hollow(s, piece.at))
            piece.weight = NEXT_TO_NONE;
        if (height > 1e-4F)
            add(s, piece);
    }
}

/* The sides of a column's hollows. Where they meet a wall, their normals cancel the wall's. */
static void add_hollows(sampling *s, int x, int y)
{
    for (int z = 1; z < s->grid->nodes[2]; z++) {
        float here = hollow(s, x, y, z);
        for (int side = 0; side < 6 && here > 0; side++) {
            int axis = side / 2, way = side % 2 ? 1 : -1, beside[3] = {x, y, z};
            beside[axis] += way;
            float rest = here - hollow(s, beside[0], beside[1], beside[2]);
            hr_poisson_sample piece = {{(float)x, (float)y, (float)z}, {0}, NEXT_TO_NONE};
            piece.at[axis] += 0.5F * (float)way;
            piece.normal[axis] = -rest * (float)way;
            if (rest > 0)
                add(s, piece);
        }
    }
}

/* How far the roof jumps between a column and the next along an axis. */
static float jump(const hr_column *first, const hr_column *next, int axis)
{
    if (hr_column_cover(first) == 0 || hr_column_cover(next) == 0)
        return 0;
    return (next->height - 0.5F * next->slope[axis]) - (first->height + 0.5F * first->slope[axis]);
}

static void add_step(sampling *s, int x, int y, int axis)
{
    const hr_column *first = column_at(s, x, y), *next = column_at(s, x + !axis, y + axis);
    float rise = jump(first, next, axis), edge = first->height + 0.5F * first->slope[axis];
    if (fabsf(rise) < LOWEST_STEP)
        return;
    float at[2] = {(float)x, (float)y}, facing[2] = {0, 0};
    at[axis] += 0.5F;
    facing[axis] = (rise > 0 ? -0.5F : 0.5F) * (hr_column_cover(first) + hr_column_cover(next));
    add_wall(s, at, facing, HR_MIN(edge, edge + rise), HR_MAX(edge, edge + rise));
}

/* A steep facet is cut along its slope, so that its pieces are about a cell apart. */
static void add_facet(sampling *s, int x, int y)
{
    const hr_column *column = column_at(s, x, y);
    float tilt[2];
    for (int axis = 0; axis < 2; axis++) {
        float before = jump(column_at(s, x - !axis, y - axis), column, axis);
        float after = jump(column, column_at(s, x + !axis, y + axis), axis);
        tilt[axis] = column->slope[axis] + (fabsf(before) < LOWEST_STEP ? 0.5F * before : 0) +
                     (fabsf(after) < LOWEST_STEP ? 0.5F * after : 0);
    }
    int steeper = fabsf(column->slope[1]) > fabsf(column->slope[0]);
    int pieces = 1 + (int)(0.8F * fabsf(column->slope[steeper]));
    float area = hr_column_cover(column) / (float)pieces;
    for (int piece = 0; piece < pieces; piece++) {
        float off = ((float)piece + 0.5F) / (float)pieces - 0.5F;
        hr_poisson_sample sample = {
            {(float)x, (float)y, column->height + off * column->slope[steeper]},
            {-tilt[0] * area, -tilt[1] * area, area},
            GUESSED * area};
        sample.at[steeper] += off;
        add(s, sample);
    }
}

static void add_outer_wall(sampling *s, hr_corner from, hr_corner to)
{
    float x = hr_in_cells(s->grid, from.x, 0), y = hr_in_cells(s->grid, from.y, 1);
    float dx = hr_in_cells(s->grid, to.x, 0) - x, dy = hr_in_cells(s->grid, to.y, 1) - y;
    float strips = ceilf(sqrtf(dx * dx + dy * dy));
    for (int strip = 0; strip < (int)strips; strip++) {
        float share = ((float)strip + 0.5F) / strips, at[2] = {x + share * dx, y + share * dy};
        int near_x = hr_poisson_nearest(at[0]), near_y = hr_poisson_nearest(at[1]);
        const hr_column *column = column_at(s, near_x, near_y);
        float height = column->height + column->slope[0] * (at[0] - (float)near_x) +
                       column->slope[1] * (at[1] - (float)near_y);
        add_wall(s, at, (float[]){dy / strips, -dx / strips}, -0.5F, height);
    }
}

static void add_points(sampling *s, const hr_meshing *meshing)
{
    float spacing = (float)(meshing->building->spacing / s->grid->cell);
    float area = HR_MIN(HR_MAX(spacing * spacing, 1e-4F), 2);
    for (size_t i = 0; i < meshing->points->count; i++) {
        if (meshing->has_plain_walls && !meshing->building->is_roof[i])
            continue;
        hr_poisson_sample sample = {.weight =
                                        area * (meshing->building->is_roof[i] ? OF_ROOF : OF_WALL)};
        if (hr_place_in_grid(s->grid, meshing->points->xyz[i], sample.at))
            add(s, sample);
    }
}

size_t hr_sample_building(const hr_meshing *meshing, const hr_mass *mass,
                          hr_poisson_sample *samples)
{
    const hr_mesh_grid *grid = &mass->grid;
    sampling s = {.grid = grid, .mass = mass};
    s.samples = samples;
    for (int y = 0; y < grid->nodes[1]; y++)
        for (int x = 0; x < grid->nodes[0]; x++)
            if (hr_column_cover(column_at(&s, x, y)) > 0) {
                add_facet(&s, x, y);
                add_step(&s, x, y, 0);
                add_step(&s, x, y, 1);
                if (column_at(&s, x, y)->is_hollowed)
                    add_hollows(&s, x, y);
            }
    const hr_polygon *footprint = &meshing->building->footprint;
    for (size_t r = 0; r < footprint->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(footprint, r);
        for (size_t i = 0; i < ring.count; i++)
            add_outer_wall(&s, ring.corners[i], hr_ring_corner(ring, i + 1));
    }
    add_points(&s, meshing);
    return s.count;
}
