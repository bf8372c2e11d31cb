/* One grid of the hierarchy: which blocks it solves, and the samples that each must see. */
#pragma once

#include "base/memory.h"
#include "kernels/device/device.h"
#include "kernels/poisson/poisson.h"

/* All the samples in one cell, as the screening sees them. */
typedef struct {
    float off[3]; /* from the cell's first corner */
    float weight;
    int32_t corner; /* in the block's tile */
} hr_poisson_anchor;

typedef struct {
    int first[3]; /* node */
    uint32_t first_source, source_count, first_anchor, anchor_count;
} hr_poisson_block;

typedef struct {
    hr_poisson_sample *items;
    size_t count;
} hr_poisson_samples;

/* Block i has slot HR_POISSON_SOLVED + i. A sample near a block's side is listed on both sides. */
typedef struct {
    hr_poisson_block *blocks;
    uint32_t *sources; /* indices of samples */
    hr_poisson_anchor *anchors;
    size_t block_count, source_count, anchor_count;
} hr_poisson_layout;

/* One sample for each cell that has any: of the same grid, or of the next coarser. The caller frees
 * `merged->items`. It needs HR_POISSON_MERGING_BYTES for each sample that it is given. */
enum { HR_POISSON_MERGING_BYTES = sizeof(hr_poisson_sample) + 24 };
hr_status hr_poisson_merge(const hr_poisson_sample *samples, size_t count, bool coarser,
                           hr_poisson_samples *merged, hr_error *error);

/* Gives `grid`, whose size is set, its slots. Blocks are solved near samples and where `coarser`
 * changes sign, or everywhere if that has no values. `merged` is `samples`, merged. */
hr_status hr_poisson_lay_out(const hr_poisson_sample *samples, size_t count,
                             const hr_poisson_samples *merged, const hr_indicator *coarser,
                             hr_indicator *grid, hr_poisson_layout *layout, hr_error *error);
void hr_poisson_layout_free(hr_poisson_layout *layout);

/* Arrays are where it runs. Those of floats have HR_POISSON_NODES for each slot. */
typedef struct {
    hr_indicator grid, coarser;
    size_t block_count;
    const hr_poisson_block *blocks;
    const hr_poisson_sample *samples;
    const uint32_t *sources;
    const hr_poisson_anchor *anchors;
    float *older, *divergence, *inverse_diagonal;
} hr_poisson_level;

typedef struct {
    float step, momentum;
} hr_poisson_pace;

/* Sets up the equations, and fills both the grid's values and `older` from the coarser level. */
void hr_poisson_start_cpu(const hr_exec *exec, const hr_poisson_level *level);
HR_CUDA_ENTRY hr_status hr_poisson_start_cuda(hr_stream *stream, const hr_poisson_level *level,
                                              hr_error *error);

/* Writes the next values over `older`. */
void hr_poisson_sweep_cpu(const hr_exec *exec, const hr_poisson_level *level, hr_poisson_pace pace);
HR_CUDA_ENTRY hr_status hr_poisson_sweep_cuda(hr_stream *stream, const hr_poisson_level *level,
                                              hr_poisson_pace pace, hr_error *error);

HR_INLINE int hr_poisson_nearest(float at)
{
    int below = (int)at;
    return below + (at - (float)below >= 0.5F);
}
