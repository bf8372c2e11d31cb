/* Which world cells an input's rasters have, and how they are shared out among its blocks. */
#pragma once

#include "job/tile_step.h"

/* The cells that cover the box; none if hr_raster_fits says no. */
hr_window hr_input_window(hr_box box, uint64_t rows, double cell);

/* False where stray points, or a tiny cell, would make it far larger than the input. */
bool hr_raster_fits(hr_box box, uint64_t rows, double cell);

/* The cells of `whole` whose centres lie in `territory`, without its high edges. */
hr_window hr_window_within(hr_window whole, hr_box territory);

/* The territory of all there is. */
static inline hr_box hr_everywhere(void)
{
    return (hr_box){{-INFINITY, -INFINITY}, {INFINITY, INFINITY}};
}
