/* hr_find_corners on the CPU: a task takes one row of cells, whose strengths stay in its cache. */
#include <stdlib.h>

#include "kernels/flow/frames.h"
#include "kernels/slam/pixels.h"

typedef struct {
    hr_plane plane;
    int32_t cell;
    hr_corner *corners;
} search;

HR_INLINE void sum_columns(const uint8_t *row, ptrdiff_t width, int32_t *restrict xx,
                           int32_t *restrict xy, int32_t *restrict yy)
{
    for (ptrdiff_t x = 1; x < width - 1; x++) {
        hr_gradient_moments sums = hr_column_moments(row + x, width);
        xx[x] = sums.xx;
        xy[x] = sums.xy;
        yy[x] = sums.yy;
    }
}

HR_INLINE void measure_row(const uint8_t *row, ptrdiff_t width, int32_t *moments,
                           int32_t *restrict strengths)
{
    int32_t *xx = moments, *xy = xx + width, *yy = xy + width;
    sum_columns(row, width, xx, xy, yy);
    for (ptrdiff_t x = 3; x < width - 3; x++)
        strengths[x] = hr_corner_strength(xx + x - 2, xy + x - 2, yy + x - 2);
}

/* `strengths` are those of row `y`. */
HR_INLINE void pick_in_row(const search *s, const int32_t *strengths, int32_t y, hr_corner *corner)
{
    int32_t end = s->plane.width - HR_CORNER_MARGIN;
    for (int32_t left = HR_CORNER_MARGIN; left < end; left += s->cell, corner++) {
        int32_t best = (int32_t)corner->strength, right = HR_MIN(left + s->cell, end);
        for (int32_t x = left; x < right; x++) {
            if (strengths[x] > best && strengths[x] >= strengths[x + 1] &&
                hr_is_local_maximum(strengths + x, s->plane.width)) {
                best = strengths[x];
                *corner = (hr_corner){(uint16_t)x, (uint16_t)y, (uint32_t)best};
            }
        }
    }
}

HR_INLINE void search_cells(const search *s, size_t cell_row)
{
    ptrdiff_t width = s->plane.width, cells = hr_cells_along(s->plane.width, s->cell);
    int32_t top = HR_CORNER_MARGIN + (int32_t)cell_row * s->cell;
    int32_t rows = HR_MIN(s->cell, s->plane.height - HR_CORNER_MARGIN - top);
    int32_t *moments = HR_NEW(int32_t, (size_t)(width * (3 + rows + 2)));
    int32_t *strengths = moments + 4 * width;
    for (int32_t row = -1; row <= rows; row++)
        measure_row(s->plane.pixels + (top + row) * width, width, moments, strengths + row * width);
    hr_corner *corners = s->corners + cell_row * cells;
    for (ptrdiff_t i = 0; i < cells; i++)
        corners[i] = (hr_corner){0};
    for (int32_t row = 0; row < rows; row++)
        pick_in_row(s, strengths + row * width, top + row, corners);
    free(moments);
}

static void search_cells_plain(void *context, size_t cell_row)
{
    search_cells(context, cell_row);
}

HR_FOR_AVX2 static void search_cells_avx2(void *context, size_t cell_row)
{
    search_cells(context, cell_row);
}

hr_status hr_find_corners(const hr_exec *exec, hr_plane plane, int32_t cell, hr_corner *corners,
                          hr_error *error)
{
    if (exec->stream)
        return hr_find_corners_cuda(exec->stream, plane, cell, corners, error);
    hr_parallel_for(exec->pool, (size_t)hr_cells_along(plane.height, cell),
                    exec->isa == HR_ISA_PLAIN ? search_cells_plain : search_cells_avx2,
                    &(search){plane, cell, corners});
    return HR_OK;
}
