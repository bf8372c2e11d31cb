/* hr_frame_difference on the device. A warp reads along rows, and adds its sum with one atomic. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/flow/difference.h"
}

namespace
{

constexpr unsigned WARPS = 8, ROWS_PER_BLOCK = 16, PAIRS_PER_LAUNCH = 64;
constexpr char ACTION[] = "compare frames";

struct frame_offsets {
    uint64_t at[PAIRS_PER_LAUNCH + 1];
};

__global__ void sum_changes(const uint8_t *pixels, const frame_offsets frames, uint32_t width,
                            hr_difference_args args, unsigned long long *sums)
{
    const uint8_t *before = pixels + frames.at[blockIdx.y];
    const uint8_t *after = pixels + frames.at[blockIdx.y + 1];
    uint32_t end = HR_MIN((blockIdx.x + 1) * ROWS_PER_BLOCK, args.height);
    unsigned long long sum = 0;
    for (uint32_t y = blockIdx.x * ROWS_PER_BLOCK + threadIdx.y; y < end; y += WARPS) {
        size_t row = 3 * ((size_t)(args.top + y) * width + args.left);
#pragma unroll 4
        for (uint32_t x = threadIdx.x; x < args.width; x += HR_WARP_SIZE)
            sum += hr_pixel_difference(args, before + row + 3 * x, after + row + 3 * x);
    }
    for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2)
        sum += __shfl_xor_sync(HR_WHOLE_WARP, sum, lanes);
    if (threadIdx.x == 0)
        atomicAdd(&sums[blockIdx.y], sum);
}

__global__ void average(const unsigned long long *sums, size_t first, size_t count,
                        hr_difference_args args, double unknown, double *differences)
{
    size_t i = hr_grid_index();
    if (i < count)
        differences[i] = i < first ? unknown : hr_mean_difference(args, sums[i]);
}

} // namespace

hr_status hr_frame_difference_cuda(hr_stream *stream, const hr_picture_view *pictures,
                                   hr_difference_args args, double *differences, hr_error *error)
{
    size_t first = !pictures->has_previous, count = pictures->count;
    hr_scratch<unsigned long long> sums(stream);
    HR_TRY(sums.allocate(count, error));
    HR_TRY(hr_device_fill(stream, sums.get(), 0, count * sizeof *sums.get(), error));
    for (size_t row = first; row < count; row += PAIRS_PER_LAUNCH) {
        unsigned pairs = (unsigned)HR_MIN(count - row, (size_t)PAIRS_PER_LAUNCH);
        frame_offsets frames = {};
        for (unsigned i = 0; i <= pairs; i++)
            frames.at[i] = (pictures->each + row - 1)[i].offset;
        hr_grid grid = {dim3(HR_DIVIDE_UP(args.height, ROWS_PER_BLOCK), pairs),
                        dim3(HR_WARP_SIZE, WARPS)};
        HR_TRY(hr_launch(stream, ACTION, grid, error, sum_changes, pictures->pixels, frames,
                         pictures->each->width, args, sums.get() + row));
    }
    return hr_launch(stream, ACTION, hr_grid_over(count), error, average, sums.get(), first, count,
                     args, (double)NAN, differences);
}
