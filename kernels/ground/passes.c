#include "kernels/ground/passes.h"

#include "base/memory.h"
#include "kernels/avx2.h"

enum { CELLS_IN_A_BAND = 1 << 15 };

typedef struct {
    const hr_sheet *sheet;
    void (*run_row)(const hr_sheet *sheet, hr_sheet_region region, int y);
    hr_sheet_region region;
    int band_rows;
} pass_loop;

hr_status hr_sheet_bin(const hr_exec *exec, const hr_sheet *sheet, size_t points, hr_error *error)
{
    if (exec->stream)
        return hr_sheet_bin_cuda(exec->stream, sheet, points, error);
    for (size_t point = 0; point < points; point++)
        hr_bin_point(sheet, point);
    return HR_OK;
}

/* The sheet is copied and the stride made constant so that the simple passes are vectorised. */
#define DEFINE_ROW(function, name, work)                                                           \
    static void function(const hr_sheet *given, hr_sheet_region region, int y)                     \
    {                                                                                              \
        const hr_sheet copy = *given, *sheet = &copy;                                              \
        const int stride = (name) == HR_PASS_REDUCE_SQUARES || (name) == HR_PASS_BRIDGE ? 2 : 1;   \
        ptrdiff_t at = (ptrdiff_t)y * sheet->width + region.x;                                     \
        for (int i = 0, x = region.x; i < region.columns; i++, x += stride, at += stride)          \
            (work);                                                                                \
    }
#define DEFINE_ROWS(name, work)                                                                    \
    DEFINE_ROW(plain_##name, name, work) HR_FOR_AVX2 DEFINE_ROW(avx2_##name, name, work)
HR_SHEET_PASSES(DEFINE_ROWS)

#define LIST_ROWS(name, work) {plain_##name, avx2_##name},
static void (*const rows_of[][2])(const hr_sheet *, hr_sheet_region,
                                  int) = {HR_SHEET_PASSES(LIST_ROWS)};

static void run_band(void *context, size_t band)
{
    const pass_loop *loop = context;
    int first = (int)band * loop->band_rows,
        end = HR_MIN(first + loop->band_rows, loop->region.rows);
    for (int row = first; row < end; row++)
        loop->run_row(loop->sheet, loop->region, loop->region.y + row * loop->region.stride);
}

hr_status hr_sheet_run(const hr_exec *exec, const hr_sheet *sheet, hr_sheet_pass pass,
                       hr_sheet_region region, hr_error *error)
{
    if (exec->stream)
        return hr_sheet_run_cuda(exec->stream, sheet, pass, region, error);
    pass_loop loop = {sheet, rows_of[pass][exec->isa != HR_ISA_PLAIN], region,
                      HR_DIVIDE_UP(CELLS_IN_A_BAND, region.columns)};
    hr_parallel_for(exec->pool, (size_t)HR_DIVIDE_UP(region.rows, loop.band_rows), run_band, &loop);
    return HR_OK;
}
