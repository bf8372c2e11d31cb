/* The arrays that the terrain's passes work on. A pass computes each cell of a region from cells
 * within its reach, and writes nothing that it reads of another cell. */
#pragma once

#include "kernels/ground/cells.h"

/* Regions keep this many cells from the sheet's edge, so only longer reaches check bounds. */
enum { HR_SHEET_RIM = 6 };

enum { HR_WORK_ARRAYS = 5 };

typedef struct {
    hr_cells cells; /* its edges are even, so that it is made of whole squares of 2 × 2 cells */
    int width, height;

    const double *positions;
    const uint8_t *classes; /* if given, only their ground can be a low */
    bool has_only_ground;   /* so that no low is on a roof */

    uint64_t *keys;     /* HR_LOWEST_KEPT for each cell */
    float *floors;      /* the lowest surface that those show; HR_NO_LEVEL only without points */
    hr_low *raw_lows;   /* the lowest of them that is no lone outlier */
    hr_low *lows;       /* without clusters of outliers either */
    float *squares;     /* for each square, its lowest low */
    float *bridged;     /* for each square on a roof or without points, the ground's rough level */
    uint8_t *is_ground; /* of the low */
    uint8_t *was_ground;
    hr_facet *facets;
    float *levels;               /* of the ground at every centre */
    float *work[HR_WORK_ARRAYS]; /* the surface that the filter sees, and its own arrays */

    /* What a pass that serves more than once is to use. */
    const float *from, *before;
    float *to;
    float limit;
} hr_sheet;

HR_INLINE size_t hr_square_of(const hr_sheet *sheet, int x, int y)
{
    return (size_t)(y / 2) * (size_t)(sheet->width / 2) + (size_t)(x / 2);
}

/* From east, anticlockwise; each is opposite to the one four further on. */
enum { HR_DIRECTIONS = 8 };

HR_INLINE int hr_step_east(int direction)
{
    /* A digit for each direction, from the right: 1 more than its step. */
    return (int)(0x21000122 >> 4 * direction & 3) - 1;
}

HR_INLINE int hr_step_north(int direction)
{
    return hr_step_east((direction + 6) % HR_DIRECTIONS);
}

HR_INLINE ptrdiff_t hr_stride(int direction, int width)
{
    return (ptrdiff_t)hr_step_north(direction) * width + hr_step_east(direction);
}

HR_INLINE float hr_step_length(int direction)
{
    return direction % 2 ? 1.41421356F : 1.0F;
}

/* How many steps fit between (x, y) and the edge of a grid, up to `most`. */
HR_INLINE int hr_steps_within(int x, int y, int width, int height, int direction, int most)
{
    int east = hr_step_east(direction), north = hr_step_north(direction);
    int across = east > 0 ? width - 1 - x : east < 0 ? x : most;
    int along = north > 0 ? height - 1 - y : north < 0 ? y : most;
    int steps = across < along ? across : along;
    return steps < most ? steps : most;
}

/* The low of the cell (dx, dy) away from cell `at`, measured from the centre of `at`. */
HR_INLINE hr_low hr_low_near(const hr_sheet *sheet, ptrdiff_t at, int dx, int dy)
{
    hr_low low = sheet->lows[at + (ptrdiff_t)dy * sheet->width + dx];
    low.x += HR_GROUND_CELL * (float)dx;
    low.y += HR_GROUND_CELL * (float)dy;
    return low;
}
