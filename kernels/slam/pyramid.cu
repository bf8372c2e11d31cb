/* Pyramids and corners on the device. */
#include "kernels/slam/staging.cuh"

extern "C" {
#include "kernels/slam/pixels.h"
}

namespace
{

constexpr char ACTION[] = "find corners";
/* A block sums this many columns of one row, and has strengths for all but two at each end. */
constexpr int COLUMNS = 128, STRENGTHS = COLUMNS - 4, EDGE = HR_CORNER_MARGIN - 1;

__global__ void change_plane(const hr_plane_pass pass)
{
    int32_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= pass.to.width || y >= pass.to.height)
        return;
    pass.to.pixels[(size_t)y * pass.to.width + x] =
        pass.change == HR_TO_GREY     ? hr_grey_pixel(&pass, pass.step, x, y)
        : pass.change == HR_TO_SMOOTH ? hr_smooth_pixel(&pass, x, y)
                                      : hr_half_pixel(&pass, x, y);
}

__global__ void measure(const hr_plane plane, int32_t *strengths)
{
    __shared__ int32_t xx[COLUMNS], xy[COLUMNS], yy[COLUMNS];
    int32_t i = threadIdx.x, x = EDGE - 2 + blockIdx.x * STRENGTHS + i;
    size_t at = (size_t)(EDGE + blockIdx.y) * plane.width + x;
    if (x < plane.width - 1) {
        hr_gradient_moments sums = hr_column_moments(plane.pixels + at, plane.width);
        xx[i] = sums.xx;
        xy[i] = sums.xy;
        yy[i] = sums.yy;
    }
    __syncthreads();
    if (i >= 2 && i < COLUMNS - 2 && x < plane.width - EDGE)
        strengths[at] = hr_corner_strength(xx + i - 2, xy + i - 2, yy + i - 2);
}

/* A warp takes a cell. The least key is the first of the strongest. */
__global__ void pick(const hr_plane plane, const int32_t *strengths, int32_t cell, size_t count,
                     hr_corner *corners)
{
    size_t index = hr_grid_index() / HR_WARP_SIZE;
    if (index >= count)
        return;
    int32_t across = hr_cells_along(plane.width, cell), lane = threadIdx.x % HR_WARP_SIZE;
    int32_t left = HR_CORNER_MARGIN + (int32_t)(index % across) * cell;
    int32_t top = HR_CORNER_MARGIN + (int32_t)(index / across) * cell;
    int32_t width = HR_MIN(cell, plane.width - HR_CORNER_MARGIN - left);
    int32_t height = HR_MIN(cell, plane.height - HR_CORNER_MARGIN - top), best = 0;
    unsigned long long place = 0;
    for (int32_t i = lane; i < width * height; i += HR_WARP_SIZE) {
        int32_t x = left + i % width, y = top + i / width;
        const int32_t *strength = strengths + (size_t)y * plane.width + x;
        if (*strength > best && hr_is_local_maximum(strength, plane.width)) {
            best = *strength;
            place = (uint32_t)(y << 16 | x);
        }
    }
    unsigned long long key = hr_warp_least((unsigned long long)~(uint32_t)best << 32 | place);
    if (lane == 0)
        corners[index] = {(uint16_t)key, (uint16_t)(key >> 16), ~(uint32_t)(key >> 32)};
}

} // namespace

hr_status hr_plane_pass_cuda(hr_stream *stream, const hr_plane_pass *pass, hr_error *error)
{
    hr_grid grid = {dim3(HR_DIVIDE_UP(pass->to.width, 64), HR_DIVIDE_UP(pass->to.height, 4)),
                    dim3(64, 4)};
    return hr_launch(stream, ACTION, grid, error, change_plane, *pass);
}

hr_status hr_find_corners_cuda(hr_stream *stream, hr_plane plane, int32_t cell, hr_corner *corners,
                               hr_error *error)
{
    size_t count = (size_t)hr_cells_along(plane.width, cell) * hr_cells_along(plane.height, cell);
    hr_scratch<int32_t> strengths(stream);
    hr_scratch<hr_corner> picked(stream);
    HR_TRY(strengths.allocate((size_t)plane.width * plane.height, error));
    HR_TRY(picked.allocate(count, error));
    hr_grid rows = {dim3(HR_DIVIDE_UP(plane.width - 2 * EDGE, STRENGTHS), plane.height - 2 * EDGE),
                    dim3(COLUMNS)};
    HR_TRY(hr_launch(stream, ACTION, rows, error, measure, plane, strengths.get()));
    HR_TRY(hr_launch(stream, ACTION, hr_warps_over(count), error, pick, plane, strengths.get(),
                     cell, count, picked.get()));
    return hr_download(stream, corners, picked.get(), count * sizeof *corners, error);
}
