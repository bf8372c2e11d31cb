/* A level's blocks on the CPU, compiled once for each instruction set. A block's row is a vector.
 */
#include <string.h>

#include "kernels/poisson/arithmetic.h"

#ifdef __x86_64__
#define FOR_AVX2 __attribute__((target("avx2")))
#else
#define FOR_AVX2
#endif

enum { SIDE = HR_POISSON_SIDE, BLOCKS_PER_TASK = 64 };

typedef struct {
    const hr_poisson_level *level;
    hr_poisson_pace pace;
} pass;

HR_INLINE void start_block(const hr_poisson_level *level, size_t index)
{
    const hr_poisson_block *block = &level->blocks[index];
    uint32_t sources[HR_POISSON_WIDE_TILE_NODES] = {0}, weights[HR_POISSON_TILE_NODES] = {0};
    float patch[HR_POISSON_PATCH_NODES];
    for (uint32_t i = 0; i < block->source_count; i++)
        hr_poisson_add_source(&level->samples[level->sources[block->first_source + i]], block,
                              sources);
    const hr_poisson_anchor *anchors = level->anchors + block->first_anchor;
    for (uint32_t i = 0; i < block->anchor_count; i++)
        hr_poisson_share(&anchors[i], anchors[i].weight, weights);
    for (int i = 0; i < HR_POISSON_PATCH_NODES; i++)
        patch[i] = hr_poisson_patch_value(&level->coarser, block, i);

    size_t first = (HR_POISSON_SOLVED + index) * HR_POISSON_NODES;
    float *restrict values = level->grid.values + first;
    float *restrict divergence = level->divergence + first;
    float *restrict inverse_diagonal = level->inverse_diagonal + first;
    for (int z = 0; z < SIDE; z++)
        for (int y = 0; y < SIDE; y++) {
            int row = (z * SIDE + y) * SIDE;
            for (int x = 0; x < SIDE; x++)
                values[row + x] = hr_poisson_enlarged(patch, x, y, z);
            for (int x = 0; x < SIDE; x++)
                divergence[row + x] =
                    hr_poisson_from_fixed(sources[hr_poisson_in_wide_tile(x, y, z)]);
            for (int x = 0; x < SIDE; x++)
                inverse_diagonal[row + x] =
                    hr_poisson_inverse_diagonal(weights[hr_poisson_in_tile(x, y, z)]);
        }
    memcpy(level->older + first, values, HR_POISSON_NODES * sizeof *values);
}

HR_INLINE void load_tile(const hr_indicator *grid, const hr_poisson_block *block, float *tile)
{
    const float *around[3][3][3];
    for (int i = 0; i < 27; i++)
        around[i / 9][i / 3 % 3][i % 3] =
            grid->values +
            (size_t)HR_POISSON_NODES * hr_indicator_slot(grid, block->first[0] / SIDE + i % 3 - 1,
                                                         block->first[1] / SIDE + i / 3 % 3 - 1,
                                                         block->first[2] / SIDE + i / 9 - 1);
    for (int layer = -1; layer <= SIDE; layer++) {
        int z = HR_MAX(layer, -block->first[2]);
        for (int y = -1; y <= SIDE; y++, tile += HR_POISSON_TILE) {
            const float *const *beside = around[(z + SIDE) / SIDE][(y + SIDE) / SIDE];
            int row = ((z & 7) * SIDE + (y & 7)) * SIDE;
            tile[0] = beside[0][row + SIDE - 1];
            memcpy(tile + 1, beside[1] + row, SIDE * sizeof *tile);
            tile[SIDE + 1] = beside[2][row];
        }
    }
}

HR_INLINE void relax_rows(const float *tile, const uint32_t *pulls, const float *divergence,
                          const float *inverse_diagonal, hr_poisson_pace pace,
                          float *restrict older)
{
    for (int z = 0; z < SIDE; z++)
        for (int y = 0; y < SIDE; y++) {
            int row = (z * SIDE + y) * SIDE, in_tile = hr_poisson_in_tile(0, y, z);
#pragma GCC unroll 1
            for (int x = 0; x < SIDE; x++)
                older[row + x] =
                    hr_poisson_relaxed(tile + in_tile + x, older[row + x], divergence[row + x],
                                       pulls[in_tile + x], inverse_diagonal[row + x], pace);
        }
}

HR_INLINE void sweep_block(const hr_poisson_level *level, hr_poisson_pace pace, size_t index)
{
    const hr_poisson_block *block = &level->blocks[index];
    float tile[HR_POISSON_TILE_NODES];
    uint32_t pulls[HR_POISSON_TILE_NODES] = {0};
    load_tile(&level->grid, block, tile);
    for (uint32_t i = 0; i < block->anchor_count; i++)
        hr_poisson_add_pull(&level->anchors[block->first_anchor + i], tile, pulls);
    size_t first = (HR_POISSON_SOLVED + index) * HR_POISSON_NODES;
    relax_rows(tile, pulls, level->divergence + first, level->inverse_diagonal + first, pace,
               level->older + first);
}

HR_INLINE size_t task_end(const pass *work, size_t task)
{
    return HR_MIN((task + 1) * BLOCKS_PER_TASK, work->level->block_count);
}

HR_INLINE void start_task(const pass *work, size_t task)
{
    for (size_t i = task * BLOCKS_PER_TASK; i < task_end(work, task); i++)
        start_block(work->level, i);
}

HR_INLINE void sweep_task(const pass *work, size_t task)
{
    for (size_t i = task * BLOCKS_PER_TASK; i < task_end(work, task); i++)
        sweep_block(work->level, work->pace, i);
}

static void start_plain(void *work, size_t task)
{
    start_task(work, task);
}

FOR_AVX2 static void start_avx2(void *work, size_t task)
{
    start_task(work, task);
}

static void sweep_plain(void *work, size_t task)
{
    sweep_task(work, task);
}

FOR_AVX2 static void sweep_avx2(void *work, size_t task)
{
    sweep_task(work, task);
}

void hr_poisson_start_cpu(const hr_exec *exec, const hr_poisson_level *level)
{
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(level->block_count, BLOCKS_PER_TASK),
                    exec->isa == HR_ISA_PLAIN ? start_plain : start_avx2, &(pass){.level = level});
}

void hr_poisson_sweep_cpu(const hr_exec *exec, const hr_poisson_level *level, hr_poisson_pace pace)
{
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(level->block_count, BLOCKS_PER_TASK),
                    exec->isa == HR_ISA_PLAIN ? sweep_plain : sweep_avx2, &(pass){level, pace});
}
