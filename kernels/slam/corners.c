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

/* Keeps each column's strongest local maximum, and its row. `strengths` are those of row `y`. */
HR_INLINE void note_peaks(const int32_t *strengths, ptrdiff_t width, int32_t y,
                          int32_t *restrict peaks, int32_t *restrict peak_rows)
{
    for (ptrdiff_t x = HR_CORNER_MARGIN; x < width - HR_CORNER_MARGIN; x++) {
        int32_t takes =
            -(int32_t)(hr_is_local_maximum(strengths + x, width) & (strengths[x] > peaks[x]));
        peaks[x] += takes & (strengths[x] - peaks[x]);
        peak_rows[x] += takes & (y - peak_rows[x]);
    }
}

HR_INLINE hr_corner pick_in_cell(const int32_t *peaks, const int32_t *peak_rows, int32_t left,
                                 int32_t right)
{
    uint64_t best = 0;
    for (int32_t x = left; x < right; x++)
        best =
            HR_MAX(best, (uint64_t)peaks[x] << 32 | ~((uint32_t)peak_rows[x] << 16 | (uint32_t)x));
    return best >> 32
               ? (hr_corner){(uint16_t)~best, (uint16_t)(~best >> 16), (uint32_t)(best >> 32)}
               : (hr_corner){0};
}

HR_INLINE void search_cells(const search *s, size_t cell_row)
{
    ptrdiff_t width = s->plane.width, cells = hr_cells_along(s->plane.width, s->cell);
    int32_t top = HR_CORNER_MARGIN + (int32_t)cell_row * s->cell;
    int32_t rows = HR_MIN(s->cell, s->plane.height - HR_CORNER_MARGIN - top);
    int32_t *moments = HR_NEW(int32_t, (size_t)(width * (5 + rows + 2)));
    int32_t *peaks = moments + 3 * width, *peak_rows = peaks + width;
    int32_t *strengths = peak_rows + 2 * width;
    for (int32_t row = -1; row <= rows; row++)
        measure_row(s->plane.pixels + (top + row) * width, width, moments, strengths + row * width);
    for (int32_t row = 0; row < rows; row++)
        note_peaks(strengths + row * width, width, top + row, peaks, peak_rows);
    for (int32_t i = 0, left = HR_CORNER_MARGIN; i < cells; i++, left += s->cell)
        s->corners[cell_row * cells + i] = pick_in_cell(
            peaks, peak_rows, left, HR_MIN(left + s->cell, s->plane.width - HR_CORNER_MARGIN));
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
