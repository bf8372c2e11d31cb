/* Where the scan saw a wall or a balcony under an overhang, there is air between it and the nearest
 * open side. That air is taken out of the solid. */
#include <math.h>
#include <string.h>

#include "lidar/building/poisson.h"

/* Metres. A point behind a wall by less than the first only draws the wall towards it. */
static const double SHALLOWEST = 0.55, DEEPEST = 2.5, HALF_WIDTH = 0.45, HEIGHT = 1;
static const double COMPANY_REACH = 1.5;
enum { LEAST_COMPANY = 6 };
static const float ROOF_THICKNESS = 1.5F, MOST_CELLS = 32; /* cells */

static float cells_for(const hr_mesh_grid *grid, double metres, float least)
{
    return HR_MIN(HR_MAX((float)(metres / grid->cell), least), MOST_CELLS);
}

static bool is_open(const hr_mass *mass, int x, int y, float z)
{
    if (x < 0 || y < 0 || x >= mass->grid.nodes[0] || y >= mass->grid.nodes[1])
        return true;
    const hr_column *column = hr_column_at(mass, x, y);
    return column->depth < 0 || column->height < z;
}

/* The level way from a point to the nearest column that is open at its height, and its length:
 * `reach` or more if there is none. */
static float find_way_out(const hr_mass *mass, const float at[3], float reach, float way[2])
{
    int near_x = hr_poisson_nearest(at[0]), near_y = hr_poisson_nearest(at[1]);
    float least = reach * reach;
    for (int ring = 0; ring == 0 || ((float)ring - 0.5F) * ((float)ring - 0.5F) < least; ring++)
        for (int dy = -ring; dy <= ring; dy++)
            for (int dx = -ring; dx <= ring; dx += dy == -ring || dy == ring ? 1 : 2 * ring) {
                float east = (float)(near_x + dx) - at[0], north = (float)(near_y + dy) - at[1];
                float squared = east * east + north * north;
                if (squared < least && is_open(mass, near_x + dx, near_y + dy, at[2])) {
                    least = squared;
                    way[0] = east;
                    way[1] = north;
                }
            }
    return least < reach * reach ? sqrtf(least) : reach;
}

static void hollow_column(hr_mass *mass, int x, int y, float low, float high)
{
    hr_column *column = hr_column_at(mass, x, y);
    if (hr_column_cover(column) == 0)
        return;
    uint8_t *bits = hr_hollows_at(mass, x, y);
    high = HR_MIN(high, column->height - ROOF_THICKNESS);
    for (int z = HR_MAX((int)ceilf(low), 1); (float)z < high; z++) {
        if (!column->is_hollowed)
            memset(bits, 0, hr_hollow_bytes(&mass->grid));
        column->is_hollowed = true;
        bits[z / 8] |= (uint8_t)(1 << z % 8);
    }
}

static void hollow_out(hr_mass *mass, const float at[3], const float way[2], float length)
{
    const hr_mesh_grid *grid = &mass->grid;
    float half_width = cells_for(grid, HALF_WIDTH, 1.25F), height = cells_for(grid, HEIGHT, 2.5F);
    int low[2], high[2];
    for (int axis = 0; axis < 2; axis++) {
        float from = at[axis], to = from + way[axis], rim = half_width + 2;
        low[axis] = HR_MAX((int)(HR_MIN(from, to) - rim), 0);
        high[axis] = HR_MIN((int)(HR_MAX(from, to) + rim), grid->nodes[axis] - 1);
    }
    for (int y = low[1]; y <= high[1]; y++)
        for (int x = low[0]; x <= high[0]; x++) {
            float east = (float)x - at[0], north = (float)y - at[1];
            float along = (east * way[0] + north * way[1]) / length;
            float across = (east * way[1] - north * way[0]) / length;
            if (along >= 0 && along <= length + 1.5F && fabsf(across) <= half_width)
                hollow_column(mass, x, y, at[2] - 0.25F, at[2] + height);
        }
}

/* Whether a point lies well under the roof. */
static bool is_covered(const hr_meshing *meshing, const hr_mass *mass, size_t point, float by,
                       float at[3])
{
    return !meshing->building->is_roof[point] &&
           hr_place_in_grid(&mass->grid, meshing->points->xyz[point], at) &&
           hr_column_at(mass, hr_poisson_nearest(at[0]), hr_poisson_nearest(at[1]))->height >=
               at[2] + by;
}

static bool has_company(const hr_building_points *points, size_t point)
{
    const double *at = points->xyz[point];
    size_t other = point, found = 0;
    while (other > 0 && points->xyz[other - 1][0] > at[0] - COMPANY_REACH)
        other--;
    for (; other < points->count && points->xyz[other][0] < at[0] + COMPANY_REACH; other++)
        found += fabs(points->xyz[other][1] - at[1]) < COMPANY_REACH &&
                 fabs(points->xyz[other][2] - at[2]) < COMPANY_REACH;
    return found >= LEAST_COMPANY;
}

/* A group of points far from any side was seen from above, down a light well. */
static void open_wells(const hr_meshing *meshing, hr_mass *mass, float reach)
{
    for (size_t i = 0; i < meshing->points->count; i++) {
        float at[3], way[2];
        if (!is_covered(meshing, mass, i, reach, at) ||
            find_way_out(mass, at, reach, way) < reach || !has_company(meshing->points, i))
            continue;
        for (int k = 0; k < 9; k++) {
            hr_column *column = hr_column_at(mass, hr_poisson_nearest(at[0]) + k % 3 - 1,
                                             hr_poisson_nearest(at[1]) + k / 3 - 1);
            *column = (hr_column){.depth = column->depth, .height = at[2]};
        }
    }
}

void hr_hollow_recesses(const hr_meshing *meshing, hr_mass *mass)
{
    float shallowest = cells_for(&mass->grid, SHALLOWEST, 1.75F);
    float reach = cells_for(&mass->grid, DEEPEST, 0);
    if (reach > 2 * shallowest)
        open_wells(meshing, mass, reach);
    for (size_t i = 0; i < meshing->points->count; i++) {
        float at[3], way[2] = {0, 0};
        if (!is_covered(meshing, mass, i, ROOF_THICKNESS + 1, at))
            continue;
        float length = find_way_out(mass, at, reach, way);
        if (length > shallowest && length < reach)
            hollow_out(mass, at, way, length);
    }
}
