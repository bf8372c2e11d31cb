/* The level of the nearest ground, for points that have no `height`. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

/* Metres, along either axis, within which it looks. */
enum { HR_NEAREST_GROUND_REACH = 20 };

typedef struct {
    int64_t x, y; /* a world cell of one metre */
    int64_t sum;  /* of z on the lattice */
    int64_t count;
} hr_ground_cell;

typedef struct {
    hr_ground_cell *cells; /* sorted; for the caller to free */
    size_t count;
} hr_ground_cells;

/* Of the rows whose class is ground. */
hr_status hr_bin_ground(const double *positions, const uint8_t *classes, size_t rows,
                        hr_ground_cells *ground, hr_error *error);

/* The mean z of the nearest cell that has ground, or NaN. */
float hr_nearest_ground(const hr_ground_cells *ground, const double *position);
