/* A thread for each cell. A block is a warp wide and several rows high, so that its loads are
 * contiguous and its stencils share cache lines. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/ground/passes.h"
}

namespace
{

constexpr unsigned BLOCK_ROWS = 8;

__global__ void bin_points(hr_sheet sheet, size_t points)
{
    size_t point = hr_grid_index();
    if (point < points)
        hr_bin_point(&sheet, point);
}

template <hr_sheet_pass Pass>
__global__ void run_pass(hr_sheet given, hr_sheet_region region)
{
    int column = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    int row = (int)(blockIdx.y * blockDim.y + threadIdx.y);
    if (column >= region.columns || row >= region.rows)
        return;
    const hr_sheet *sheet = &given;
    int x = region.x + column * region.stride, y = region.y + row * region.stride;
    ptrdiff_t at = (ptrdiff_t)y * sheet->width + x;
#define DO_PASS(name, work)                                                                        \
    if constexpr (Pass == (name))                                                                  \
        (work);
    HR_SHEET_PASSES(DO_PASS)
}

} // namespace

hr_status hr_sheet_bin_cuda(hr_stream *stream, const hr_sheet *sheet, size_t points,
                            hr_error *error)
{
    return hr_launch(stream, "find the lowest points", hr_grid_over(points), error, bin_points,
                     *sheet, points);
}

hr_status hr_sheet_run_cuda(hr_stream *stream, const hr_sheet *sheet, hr_sheet_pass pass,
                            hr_sheet_region region, hr_error *error)
{
#define LIST_KERNEL(name, work) run_pass<name>,
    void (*const kernels[])(hr_sheet, hr_sheet_region) = {HR_SHEET_PASSES(LIST_KERNEL)};
    hr_grid grid = {dim3(HR_DIVIDE_UP((unsigned)region.columns, HR_WARP_SIZE),
                         HR_DIVIDE_UP((unsigned)region.rows, BLOCK_ROWS)),
                    dim3(HR_WARP_SIZE, BLOCK_ROWS)};
    return hr_launch(stream, "find the terrain", grid, error, kernels[pass], *sheet, region);
}
