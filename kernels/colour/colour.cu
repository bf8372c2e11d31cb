/* A block converts one tile of the upright picture. Its warps read along the stored rows and write
 * along the upright ones, with shared memory between, so both are coalesced at any turn. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/colour/pixel.h"
}

constexpr unsigned SIDE = 32, WARPS = 8;

/* An odd number of words, so that a column's pixels lie in different banks. */
constexpr unsigned TILE_PITCH = 3 * SIDE + 4;

static __global__ void __launch_bounds__(SIDE *WARPS)
    convert_tile(const hr_conversion how, hr_turn turn, uint32_t height, uint32_t width,
                 uint8_t *__restrict__ rgb)
{
    __shared__ __align__(4) uint8_t tile[SIDE * TILE_PITCH];
    uint32_t left = blockIdx.x * SIDE, top = blockIdx.y * SIDE;
    uint32_t columns = HR_MIN(SIDE, width - left), rows = HR_MIN(SIDE, height - top);

#pragma unroll
    for (unsigned pass = 0; pass < SIDE / WARPS; pass++) {
        unsigned line = pass * WARPS + threadIdx.y;
        unsigned column = turn.transposed ? line : threadIdx.x;
        unsigned row = turn.transposed ? threadIdx.x : line;
        if (column >= columns || row >= rows)
            continue;
        uint32_t x = turn.flips_x ? width - 1 - (left + column) : left + column;
        uint32_t y = turn.flips_y ? height - 1 - (top + row) : top + row;
        hr_colour colour = hr_colour_at(&how, turn.transposed ? y : x, turn.transposed ? x : y);
        for (unsigned channel = 0; channel < 3; channel++)
            tile[row * TILE_PITCH + 3 * column + channel] = colour.channels[channel];
    }
    __syncthreads();

    bool in_words = width % 4 == 0 && (uintptr_t)rgb % 4 == 0;
    for (unsigned row = threadIdx.y; row < rows; row += WARPS) {
        const uint8_t *from = tile + row * TILE_PITCH;
        uint8_t *to = rgb + 3 * ((size_t)(top + row) * width + left);
        if (!in_words)
            for (unsigned byte = threadIdx.x; byte < 3 * columns; byte += SIDE)
                to[byte] = from[byte];
        else if (threadIdx.x < 3 * columns / 4)
            ((uint32_t *)to)[threadIdx.x] = ((const uint32_t *)from)[threadIdx.x];
    }
}

hr_status hr_yuv_to_rgb_cuda(hr_stream *stream, const hr_conversion *how, hr_turn turn,
                             uint8_t *rgb, hr_error *error)
{
    uint32_t height = turn.transposed ? how->yuv.width : how->yuv.height;
    uint32_t width = turn.transposed ? how->yuv.height : how->yuv.width;
    hr_grid grid = {dim3(HR_DIVIDE_UP(width, SIDE), HR_DIVIDE_UP(height, SIDE)), dim3(SIDE, WARPS)};
    return hr_launch(stream, "convert colours", grid, error, convert_tile, *how, turn, height,
                     width, rgb);
}

hr_status hr_wait_for_decoder_cuda(hr_error *error)
{
    return hr_cuda_status(cudaStreamSynchronize(nullptr), "decode video", error);
}
