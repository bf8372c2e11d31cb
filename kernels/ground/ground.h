/* Finding the ground, in two parts. The terrain is made from the lowest few points of each world
 * cell, and reaches far. Labelling holds every point against it, and reaches a few metres. Neither
 * result depends on the points' order, nor on any that lie beyond its reach. */
#pragma once

#include "base/box.h"
#include "base/memory.h"
#include "kernels/exec.h"
#include "kernels/ground/cells.h"

typedef enum { HR_GROUND_MORPHOLOGY, HR_GROUND_CLOTH, HR_GROUND_SOURCE } hr_ground_method;

/* Lengths are metres. */
typedef struct {
    hr_ground_method method;
    double widest_roof; /* also the widest water that is bridged */
    bool follows_slopes;

    double window, slope; /* the largest opening's radius, and the rise that it allows */

    double resolution; /* between the cloth's particles: 0.25 to 8 */
    int iterations;
    int rigidness; /* 1 to 3 */
} hr_ground_settings;

/* Sets `picked` to 1 for the rows that a terrain needs. All arrays are on the host. If `classes`
 * are given, only their ground can carry the terrain; HR_GROUND_SOURCE needs them. */
hr_status hr_ground_thin(const double *positions, const uint8_t *classes, size_t rows,
                         uint8_t *picked, hr_error *error);

/* The terrain in `area`, with a margin for labelling it. */
typedef struct {
    hr_cells area, cells;
    hr_facet *facets; /* of `cells`, on the host */
} hr_terrain_patch;

/* The areas do not overlap. Where there is none, there is no ground. */
typedef HR_LIST(hr_terrain_patch) hr_terrain;

/* How far from a place its labels and heights depend on the terrain's points. */
double hr_terrain_reach(const hr_ground_settings *settings);

/* Makes the terrain for labelling whatever lies in the box. The points are on the host, wherever
 * it runs. `terrain` starts as zeros, and is to be freed whatever the outcome. */
hr_status hr_terrain_build(const hr_exec *exec, const hr_ground_settings *settings,
                           const double *positions, const uint8_t *classes, size_t rows, hr_box box,
                           hr_terrain *terrain, hr_error *error);
void hr_terrain_free(hr_terrain *terrain);

/* Metres. */
#define HR_LABEL_REACH 3.5

enum { HR_LABEL_SCRATCH_PER_ROW = 8 };

/* Value [y × width + x] is at the centre of the world cell (west + x, north - y). */
typedef struct {
    double cell;
    int64_t west, north;
    size_t width, height;
    float *values; /* on the host, and left alone where the terrain has no patch; may be NULL */
} hr_ground_raster;

typedef struct {
    const double *positions;            /* rows × 3 */
    const uint8_t *classes;             /* for HR_GROUND_SOURCE, and only then */
    const uint8_t *noise;               /* such rows are never ground; may be NULL */
    size_t rows, wanted_rows, own_rows; /* each is the first part of the one before */
    float tolerance; /* metres above the band of ground points, where they are dense */

    /* For the wanted rows; either may be NULL. */
    uint8_t *ground;
    float *height; /* NaN where no ground is within reach */
    hr_ground_raster raster;
} hr_label_args;

/* Waits for the stream. `unknown` is the number of own rows that have no height. */
hr_status hr_ground_label(const hr_exec *exec, const hr_terrain *terrain, const hr_label_args *args,
                          size_t *unknown, hr_error *error);
