/* A level on the device. A block of threads has a block of nodes, whose tile and sums it keeps in
 * shared memory, so a sweep reads each array once and has no global atomics. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/poisson/level.h"
}
#include "kernels/poisson/arithmetic.h"

namespace
{

constexpr int THREADS = 128, SIDE = HR_POISSON_SIDE, TILE = HR_POISSON_TILE;
constexpr char ACTION[] = "solve for a surface";

__device__ size_t first_node()
{
    return ((size_t)HR_POISSON_SOLVED + blockIdx.x) * HR_POISSON_NODES;
}

__global__ void __launch_bounds__(THREADS) start(const hr_poisson_level level)
{
    __shared__ uint32_t sources[HR_POISSON_WIDE_TILE_NODES], weights[HR_POISSON_TILE_NODES];
    __shared__ float patch[HR_POISSON_PATCH_NODES];
    const hr_poisson_block block = level.blocks[blockIdx.x];
    for (int i = (int)threadIdx.x; i < HR_POISSON_WIDE_TILE_NODES; i += THREADS)
        sources[i] = 0;
    for (int i = (int)threadIdx.x; i < HR_POISSON_TILE_NODES; i += THREADS)
        weights[i] = 0;
    for (int i = (int)threadIdx.x; i < HR_POISSON_PATCH_NODES; i += THREADS)
        patch[i] = hr_poisson_patch_value(&level.coarser, &block, i);
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < block.source_count; i += THREADS)
        hr_poisson_add_source(&level.samples[level.sources[block.first_source + i]], &block,
                              sources);
    for (uint32_t i = threadIdx.x; i < block.anchor_count; i += THREADS) {
        const hr_poisson_anchor anchor = level.anchors[block.first_anchor + i];
        hr_poisson_share(&anchor, anchor.weight, weights);
    }
    __syncthreads();
    for (int i = (int)threadIdx.x; i < HR_POISSON_NODES; i += THREADS) {
        int x = i % SIDE, y = i / SIDE % SIDE, z = i / (SIDE * SIDE);
        size_t node = first_node() + i;
        level.older[node] = level.grid.values[node] = hr_poisson_enlarged(patch, x, y, z);
        level.divergence[node] = hr_poisson_from_fixed(sources[hr_poisson_in_wide_tile(x, y, z)]);
        level.inverse_diagonal[node] =
            hr_poisson_inverse_diagonal(weights[hr_poisson_in_tile(x, y, z)]);
    }
}

__global__ void __launch_bounds__(THREADS) sweep(const hr_poisson_level level, hr_poisson_pace pace)
{
    __shared__ float tile[HR_POISSON_TILE_NODES];
    __shared__ uint32_t pulls[HR_POISSON_TILE_NODES];
    const hr_poisson_block block = level.blocks[blockIdx.x];
    for (int i = (int)threadIdx.x; i < HR_POISSON_TILE_NODES; i += THREADS) {
        tile[i] = hr_poisson_value(&level.grid, block.first[0] + i % TILE - 1,
                                   block.first[1] + i / TILE % TILE - 1,
                                   block.first[2] + i / (TILE * TILE) - 1);
        pulls[i] = 0;
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < block.anchor_count; i += THREADS) {
        const hr_poisson_anchor anchor = level.anchors[block.first_anchor + i];
        hr_poisson_add_pull(&anchor, tile, pulls);
    }
    __syncthreads();
#pragma unroll
    for (int i = (int)threadIdx.x; i < HR_POISSON_NODES; i += THREADS) {
        int in_tile = hr_poisson_in_tile(i % SIDE, i / SIDE % SIDE, i / (SIDE * SIDE));
        size_t node = first_node() + i;
        level.older[node] =
            hr_poisson_relaxed(tile + in_tile, level.older[node], level.divergence[node],
                               pulls[in_tile], level.inverse_diagonal[node], pace);
    }
}

hr_grid grid_of(const hr_poisson_level *level)
{
    return {dim3((unsigned)level->block_count), dim3(THREADS)};
}

} // namespace

hr_status hr_poisson_start_cuda(hr_stream *stream, const hr_poisson_level *level, hr_error *error)
{
    return hr_launch(stream, ACTION, grid_of(level), error, start, *level);
}

hr_status hr_poisson_sweep_cuda(hr_stream *stream, const hr_poisson_level *level,
                                hr_poisson_pace pace, hr_error *error)
{
    return hr_launch(stream, ACTION, grid_of(level), error, sweep, *level, pace);
}
