#include "run/footprint.h"

#include <string.h>

#include "base/memory.h"

enum { LAST_CELL = HR_FOOTPRINT_SIDE - 1 };

typedef struct {
    double low[2], cells_per_metre[2];
} grid;

static grid grid_over(hr_box box)
{
    grid over = {.low = {box.low[0], box.low[1]}};
    for (int axis = 0; axis < 2; axis++)
        over.cells_per_metre[axis] =
            HR_FOOTPRINT_SIDE / HR_MAX(box.high[axis] - box.low[axis], 1e-3);
    return over;
}

static int cell_of(const grid *over, int axis, double coordinate)
{
    double cell = (coordinate - over->low[axis]) * over->cells_per_metre[axis];
    return (int)HR_MIN(HR_MAX(cell, 0), LAST_CELL);
}

hr_box hr_box_of(const double *positions, size_t rows)
{
    hr_box box = hr_box_empty();
    for (const double *at = positions; at < positions + 3 * rows; at += 3)
        box = hr_box_union(box, (hr_box){{at[0], at[1]}, {at[0], at[1]}});
    return box;
}

hr_footprint hr_footprint_of_box(hr_box box)
{
    hr_footprint footprint = {.box = box};
    memset(footprint.cells, 0xff, sizeof footprint.cells);
    return footprint;
}

static void widen(hr_footprint *footprint, int across, int along)
{
    uint64_t *cells = footprint->cells;
    for (int step = 0; step < across; step++)
        for (int y = 0; y <= LAST_CELL; y++)
            cells[y] |= cells[y] << 1 | cells[y] >> 1;
    for (int step = 0; step < along; step++) {
        for (int y = 0; y < LAST_CELL; y++)
            cells[y] |= cells[y + 1];
        for (int y = LAST_CELL; y > 0; y--)
            cells[y] |= cells[y - 1];
    }
}

hr_footprint hr_footprint_around(const double *positions, size_t rows, hr_box box, double reach)
{
    hr_footprint footprint = {.box = hr_box_grown(box, reach)};
    grid over = grid_over(footprint.box);
    for (const double *at = positions; at < positions + 3 * rows; at += 3)
        footprint.cells[cell_of(&over, 1, at[1])] |= (uint64_t)1 << cell_of(&over, 0, at[0]);
    if (rows > 0)
        widen(&footprint, (int)ceil(reach * over.cells_per_metre[0]),
              (int)ceil(reach * over.cells_per_metre[1]));
    return footprint;
}

void hr_footprint_add(hr_footprint *footprint, hr_box area)
{
    if (!hr_boxes_touch(footprint->box, area))
        return;
    grid over = grid_over(footprint->box);
    uint64_t span = (UINT64_MAX << cell_of(&over, 0, area.low[0])) &
                    (UINT64_MAX >> (LAST_CELL - cell_of(&over, 0, area.high[0])));
    for (int y = cell_of(&over, 1, area.low[1]); y <= cell_of(&over, 1, area.high[1]); y++)
        footprint->cells[y] |= span;
}

static inline bool covers(const hr_footprint *footprint, hr_box box, const grid *over,
                          const double *position)
{
    double x = position[0], y = position[1];
    return hr_boxes_touch(box, (hr_box){{x, y}, {x, y}}) &&
           footprint->cells[cell_of(over, 1, y)] >> cell_of(over, 0, x) & 1;
}

size_t hr_footprint_select(const hr_footprint *footprint, const double *positions, size_t rows,
                           uint32_t *selected)
{
    hr_box box = footprint->box;
    grid over = grid_over(box);
    size_t count = 0;
    for (size_t row = 0; row < rows; row++)
        if (covers(footprint, box, &over, &positions[3 * row]))
            selected[count++] = (uint32_t)row;
    return count;
}

size_t hr_halo_select(const hr_halo_area *area, const double *positions, const uint8_t *picked,
                      size_t rows, uint32_t *selected)
{
    if (!picked)
        return hr_footprint_select(&area->near, positions, rows, selected);
    /* The wide footprint covers all that is needed of the near one. */
    const hr_footprint *footprints[] = {&area->near, &area->wide};
    const grid grids[] = {grid_over(area->near.box), grid_over(area->wide.box)};
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        const hr_footprint *footprint = footprints[picked[row] != 0];
        if (covers(footprint, footprint->box, &grids[picked[row] != 0], &positions[3 * row]))
            selected[count++] = (uint32_t)row;
    }
    return count;
}
