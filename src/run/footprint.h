/* An area on a coarse grid. It may cover too much, never too little. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/box.h"

enum { HR_FOOTPRINT_SIDE = 64 };

typedef struct {
    hr_box box;
    uint64_t cells[HR_FOOTPRINT_SIDE]; /* bit x of word y */
} hr_footprint;

/* Positions are `rows` × 3. */
hr_box hr_box_of(const double *positions, size_t rows);

hr_footprint hr_footprint_of_box(hr_box box);

/* All within `reach` of the positions, which lie in `box`. Worth its pass over them for a part of
 * a file, which may be a diagonal strip or scattered patches. */
hr_footprint hr_footprint_around(const double *positions, size_t rows, hr_box box, double reach);

/* Adds what lies both in `area` and in the footprint's own box. */
void hr_footprint_add(hr_footprint *footprint, hr_box area);

/* Writes the numbers of the rows that it covers, and returns how many. */
size_t hr_footprint_select(const hr_footprint *footprint, const double *positions, size_t rows,
                           uint32_t *selected);

/* The rows that a unit needs: all of those in `near`, and the picked ones in `wide`. */
typedef struct {
    hr_footprint near, wide;
} hr_halo_area;

/* As hr_footprint_select. `picked` may be NULL for none. */
size_t hr_halo_select(const hr_halo_area *area, const double *positions, const uint8_t *picked,
                      size_t rows, uint32_t *selected);
