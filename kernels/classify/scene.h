/* A block of points as the classifier sees it: three nested grids, all anchored to the world.
 *
 * A voxel is a half-metre cube of points that are neither ground nor noise. A column is a
 * half-metre square with its voxels and its ground. A patch is 4 × 4 columns. Only occupied cells
 * exist, and one sort of the points puts the members of each next to each other.
 *
 * Points are summed in integers. Cells are summed in floats, but in an order that the world fixes:
 * that of the sort, or of their distance. */
#pragma once

#include "kernels/classify/classify.h"
#include "kernels/points/index.h"

enum {
    HR_VOXEL_STEPS = 50000, /* of the lattice */
    HR_PATCH_SIDE = 4,
    HR_PATCH_COLUMN_BITS = 4,
    HR_WINDOW_SIDE = 5, /* patches; a window lacks its four corners */
    HR_LINKS = 15,
    HR_ROWS_PER_EXTENT = 256,
};

/* Patches that links and windows both reach. Each stage of the work uses up so many. */
enum { HR_STAGE_REACH = HR_WINDOW_SIDE / 2 };

#define HR_LINK_RADIUS 3.5 /* metres */
#define HR_METRES_PER_STEP 1e-5F

/* The nearest other cells, nearest first. */
typedef struct __attribute__((aligned(16))) {
    uint32_t to[HR_LINKS];
    uint16_t count;
    uint16_t on_plane; /* a bit for each linked voxel on whose plane this one lies */
} hr_links;

typedef struct {
    int32_t at[3]; /* the centroid, in steps from the scene's origin */
    uint32_t column;
    uint32_t first, points; /* its stretch of the sorted points */
    float height;
    uint8_t passed, later; /* shares of returns with one after them, and with one before */
    uint8_t remoteness;    /* patches along x or y from its own to the wanted rows' box */
} hr_voxel;

/* Fitted to a voxel and its nearest few. Lengths are metres. */
typedef struct {
    float normal[3];
    float offset; /* from the voxel to the plane, along the normal */
} hr_plane;

typedef struct {
    uint32_t first_voxel, voxels; /* from the bottom up */
    uint32_t first_ground, ground_points;
    uint32_t patch;
    int32_t bottom, top; /* of its voxels, in steps */
    uint32_t points;
    float bumps;                          /* the mean distance of its ground from the terrain */
    uint8_t top_roughness, top_levelness; /* of the surface seen from above, as clues */

    /* From the last round. */
    int32_t roof_level; /* of the highest voxel that is probably a building; -1 for none */
    float roof;         /* the best chance of a building among its voxels */
    float top_plant;
} hr_column;

typedef struct {
    uint32_t first_column, columns;
    uint32_t place;                  /* y above x_bits of x */
    uint32_t window[HR_WINDOW_SIDE]; /* for each row of its window, the first patch not before it */
    uint8_t window_lengths[HR_WINDOW_SIDE];
    uint8_t window_bumps, window_undergrowth, window_passed, sparseness; /* as clues */
    float multiple; /* voxels, each counted by its share of passed returns */
    float voxels, low_voxels;
    float bumps, ground_columns; /* sums over its columns with ground */

    /* From the last round: columns, each counted by its chance. */
    float roofs, plants, others;
    int32_t roof_level;                                 /* the mean of its columns'; -1 for none */
    uint8_t window_roofs, window_plants, window_others; /* as inputs */
    bool is_near_roof;                                  /* some patch of its window has a level */
    uint32_t window_columns;
} hr_patch;

typedef struct {
    hr_classify_args args;
    int64_t origin[3]; /* in steps; a corner of a patch, a window's half away from every point */
    int32_t wanted_low[2], wanted_high[2]; /* the first and last patches with wanted rows */
    int remotest; /* a pass leaves out voxels beyond this, on which no wanted row depends */

    /* A key is, from the top: noise, the patch's y and x, the column in it, ground, and z. */
    int x_bits, y_bits, z_bits;
    hr_extent *extents;
    uint64_t *keys;
    uint32_t *order; /* the row of each sorted point */
    /* For each sorted point, how many cells start at it or before. */
    uint32_t *voxel_counts, *column_counts, *patch_counts;

    uint32_t voxel_count, column_count, patch_count;
    hr_voxel *voxels;
    hr_column *columns;
    hr_patch *patches;
    double *voxel_centres, *column_centres; /* 3 each, metres from the origin; a column's z is 0 */
    hr_point *searched;                     /* the points of the tree that is being linked */
    hr_links *voxel_links, *column_links;   /* of those that have voxels, and are not too remote */
    hr_plane *planes;
    uint8_t *clues; /* HR_CLUES for each voxel */

    const hr_network *network; /* of this round */
    int round;
    hr_vote *votes, *earlier_votes;
    uint8_t *inputs; /* as for hr_classify_with */
} hr_scene;

HR_INLINE float hr_least(float a, float b)
{
    return a < b ? a : b;
}

HR_INLINE float hr_most(float a, float b)
{
    return a > b ? a : b;
}

/* A share from 0 to 1 as a byte; anything beyond is the nearer end. */
HR_INLINE uint8_t hr_byte_of(float share)
{
    return (uint8_t)(int)(hr_least(hr_most(share, 0), 1) * 255 + 0.5F);
}

/* Any amount from 0 up as a byte, with `middle` halfway. */
HR_INLINE uint8_t hr_squeezed(float amount, float middle)
{
    return hr_byte_of(amount / (amount + middle));
}

HR_INLINE float hr_metres(int32_t steps)
{
    return (float)steps * HR_METRES_PER_STEP;
}

/* The places of the first and the last patch in one row of a patch's window. */
HR_INLINE uint32_t hr_window_row(const hr_scene *scene, const hr_patch *patch, int row,
                                 uint32_t *last)
{
    const uint32_t half = HR_WINDOW_SIDE / 2;
    uint32_t middle = patch->place + ((uint32_t)row << scene->x_bits) - (half << scene->x_bits);
    uint32_t wing = half - (row == 0 || row == HR_WINDOW_SIDE - 1);
    *last = middle + wing;
    return middle - wing;
}

HR_INLINE uint32_t hr_window_end(const hr_patch *patch, int row)
{
    return patch->window[row] + patch->window_lengths[row];
}

HR_INLINE bool hr_is_needed(const hr_scene *scene, size_t voxel)
{
    return scene->voxels[voxel].remoteness <= scene->remotest;
}

HR_INLINE bool hr_column_is_needed(const hr_scene *scene, const hr_column *column)
{
    return column->voxels > 0 && hr_is_needed(scene, column->first_voxel);
}

HR_INLINE bool hr_patch_is_needed(const hr_scene *scene, const hr_patch *patch)
{
    return patch->voxels > 0 &&
           hr_is_needed(scene, scene->columns[patch->first_column].first_voxel);
}

/* Added to the row of a tree's point, this makes it no query. */
enum { HR_NO_QUERY = HR_MOST_POINTS };

HR_INLINE void hr_choose_voxel_query(const hr_scene *scene, size_t place)
{
    if (!hr_is_needed(scene, scene->searched[place].row))
        scene->searched[place].row += HR_NO_QUERY;
}

HR_INLINE void hr_choose_column_query(const hr_scene *scene, size_t place)
{
    if (!hr_column_is_needed(scene, &scene->columns[scene->searched[place].row]))
        scene->searched[place].row += HR_NO_QUERY;
}
