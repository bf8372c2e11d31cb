#include "run/rasters.h"

static const double CELLS_ALWAYS_ALLOWED = 1 << 27, MOST_CELLS_PER_ROW = 64;

static double cells_along(hr_box box, int axis, double cell)
{
    return floor(box.high[axis] / cell) - floor(box.low[axis] / cell) + 1;
}

bool hr_raster_fits(hr_box box, uint64_t rows, double cell)
{
    if (hr_box_is_empty(box))
        return true;
    double width = cells_along(box, 0, cell);
    return width <= CELLS_ALWAYS_ALLOWED &&
           width * cells_along(box, 1, cell) <=
               HR_MAX(CELLS_ALWAYS_ALLOWED, MOST_CELLS_PER_ROW * (double)rows);
}

hr_window hr_input_window(hr_box box, uint64_t rows, double cell)
{
    if (hr_box_is_empty(box) || !hr_raster_fits(box, rows, cell))
        return (hr_window){.cell = cell};
    return (hr_window){cell, (int64_t)floor(box.low[0] / cell), (int64_t)floor(box.high[1] / cell),
                       (size_t)cells_along(box, 0, cell), (size_t)cells_along(box, 1, cell)};
}

/* The first of `count` cells from `first` on whose centre is not below `edge`, or their end. */
static int64_t first_beyond(double edge, double cell, int64_t first, size_t count)
{
    return (int64_t)fmin(fmax(ceil(edge / cell - 0.5), (double)first),
                         (double)first + (double)count);
}

hr_window hr_window_within(hr_window whole, hr_box territory)
{
    int64_t south = whole.north + 1 - (int64_t)whole.height;
    int64_t west = first_beyond(territory.low[0], whole.cell, whole.west, whole.width);
    int64_t east_end = first_beyond(territory.high[0], whole.cell, whole.west, whole.width);
    int64_t first_row = first_beyond(territory.low[1], whole.cell, south, whole.height);
    int64_t north_end = first_beyond(territory.high[1], whole.cell, south, whole.height);
    if (east_end <= west || north_end <= first_row)
        return (hr_window){.cell = whole.cell};
    return (hr_window){whole.cell, west, north_end - 1, (size_t)(east_end - west),
                       (size_t)(north_end - first_row)};
}
