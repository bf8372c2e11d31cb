#include "lidar/building/nearest_ground.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/points/lattice.h"

enum { GROUND_CLASS = 2, MOST_CELLS_AWAY = HR_NEAREST_GROUND_REACH - 1 };

static hr_ground_cell cell_at(const double *position)
{
    return (hr_ground_cell){(int64_t)floor(position[0]), (int64_t)floor(position[1]),
                            hr_to_lattice(position[2]), 1};
}

static int compare_cells(const void *first, const void *second)
{
    const hr_ground_cell *a = first, *b = second;
    return a->x != b->x ? (a->x < b->x ? -1 : 1) : (a->y > b->y) - (a->y < b->y);
}

/* Merges it into the cell at `guess` if that is the same one, and returns where it went. */
static size_t add_to(hr_ground_cells *ground, hr_ground_cell cell, size_t guess)
{
    if (guess >= ground->count || compare_cells(&ground->cells[guess], &cell) != 0) {
        ground->cells[ground->count] = cell;
        return ground->count++;
    }
    ground->cells[guess].sum += cell.sum;
    ground->cells[guess].count += cell.count;
    return guess;
}

/* Remembering the latest cells by their place leaves few repeats to sort. */
static void gather_cells(const double *positions, const uint8_t *classes, size_t rows,
                         hr_ground_cells *ground)
{
    enum { SIDE = 256 };
    uint32_t *latest = HR_NEW(uint32_t, (size_t)SIDE * SIDE);
    for (size_t row = 0; row < rows; row++) {
        if (classes[row] != GROUND_CLASS)
            continue;
        hr_ground_cell cell = cell_at(&positions[3 * row]);
        uint32_t *guess = &latest[(uint64_t)cell.x % SIDE * SIDE + (uint64_t)cell.y % SIDE];
        *guess = (uint32_t)add_to(ground, cell, *guess);
    }
    free(latest);
}

hr_status hr_bin_ground(const double *positions, const uint8_t *classes, size_t rows,
                        hr_ground_cells *ground, hr_error *error)
{
    *ground = (hr_ground_cells){hr_alloc_data(rows, sizeof *ground->cells, error), 0};
    if (!ground->cells)
        return HR_NO_MEMORY;
    gather_cells(positions, classes, rows, ground);
    size_t unmerged = ground->count;
    qsort(ground->cells, unmerged, sizeof *ground->cells, compare_cells);
    ground->count = 0;
    for (size_t i = 0; i < unmerged; i++)
        add_to(ground, ground->cells[i], ground->count - 1);
    return HR_OK;
}

static size_t first_from(const hr_ground_cells *ground, hr_ground_cell cell)
{
    size_t low = 0, high = ground->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_cells(&ground->cells[middle], &cell) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Columns are tried outwards, west before east, and in each south before north. */
float hr_nearest_ground(const hr_ground_cells *ground, const double *position)
{
    hr_ground_cell own = cell_at(position);
    const hr_ground_cell *best = NULL;
    int64_t least = MOST_CELLS_AWAY * MOST_CELLS_AWAY + 1;
    for (int64_t across = 0; across * across < least; across = across < 0 ? -across : -across - 1) {
        size_t next = first_from(ground, (hr_ground_cell){.x = own.x + across, .y = own.y});
        for (size_t i = next - (next > 0); i <= next && i < ground->count; i++) {
            const hr_ground_cell *cell = &ground->cells[i];
            int64_t along = cell->y - own.y;
            if (cell->x == own.x + across && llabs(along) <= MOST_CELLS_AWAY &&
                across * across + along * along < least) {
                least = across * across + along * along;
                best = cell;
            }
        }
    }
    return best ? (float)((double)best->sum / (double)best->count / HR_STEPS_PER_METRE) : NAN;
}
