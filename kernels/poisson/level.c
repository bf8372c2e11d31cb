#include "kernels/poisson/level.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/poisson/arithmetic.h"

/* Heavier anchors would hold the surface no better, and could overflow the sums. */
static const float MOST_WEIGHT = 32;

static hr_poisson_sample halved(hr_poisson_sample sample)
{
    for (int axis = 0; axis < 3; axis++) {
        sample.at[axis] = HR_MAX(0.5F * sample.at[axis] - 0.25F, 0);
        sample.normal[axis] *= 0.25F;
    }
    sample.weight *= 0.25F;
    return sample;
}

static uint64_t cell_of(const hr_poisson_sample *sample)
{
    return (uint64_t)(int)sample->at[2] << 40 | (uint64_t)(int)sample->at[1] << 20 |
           (uint64_t)(int)sample->at[0];
}

static void absorb(hr_poisson_sample *sum, const hr_poisson_sample *sample)
{
    sum->weight += sample->weight;
    float share = sample->weight / sum->weight;
    for (int axis = 0; axis < 3; axis++) {
        float a = sum->at[axis], b = sample->at[axis], mean = hr_poisson_between(a, b, share);
        sum->at[axis] = HR_MIN(HR_MAX(mean, HR_MIN(a, b)), HR_MAX(a, b));
        sum->normal[axis] += sample->normal[axis];
    }
}

hr_status hr_poisson_merge(const hr_poisson_sample *samples, size_t count, bool coarser,
                           hr_poisson_samples *merged, hr_error *error)
{
    int bits = 4;
    while ((size_t)1 << bits < 2 * count)
        bits++;
    size_t size = (size_t)1 << bits;
    *merged = (hr_poisson_samples){hr_alloc_data(count, sizeof *samples, error), 0};
    uint32_t *table = merged->items ? hr_alloc_data(size, sizeof *table, error) : NULL;
    if (!table)
        return HR_NO_MEMORY;
    memset(table, 0xff, size * sizeof *table);
    for (size_t i = 0; i < count; i++) {
        hr_poisson_sample sample = coarser ? halved(samples[i]) : samples[i];
        uint64_t cell = cell_of(&sample);
        size_t place = (size_t)(cell * 0x9e3779b97f4a7c15U >> (64 - bits));
        while (table[place] != UINT32_MAX && cell_of(&merged->items[table[place]]) != cell)
            place = (place + 1) & (size - 1);
        if (table[place] == UINT32_MAX) {
            table[place] = (uint32_t)merged->count;
            merged->items[merged->count++] = sample;
        } else {
            absorb(&merged->items[table[place]], &sample);
        }
    }
    free(table);
    return HR_OK;
}

/* The blocks that hold a box of nodes at most nine a side. */
typedef struct {
    int count;
    size_t blocks[8];
} touched;

static inline void touch(const hr_indicator *grid, const int node[3], int before, int after,
                         touched *found)
{
    int low[3], high[3];
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = HR_MAX(node[axis] - before, 0) >> 3;
        high[axis] = HR_MIN((node[axis] + after) >> 3, grid->blocks[axis] - 1);
    }
    found->count = 0;
    for (int z = low[2]; z <= high[2]; z++)
        for (int y = low[1]; y <= high[1]; y++)
            for (int x = low[0]; x <= high[0]; x++)
                found->blocks[found->count++] = hr_indicator_block(grid, x, y, z);
}

static inline void touch_around_cell(const hr_indicator *grid, const hr_poisson_sample *sample,
                                     int rim, touched *found)
{
    int corner[3] = {(int)sample->at[0], (int)sample->at[1], (int)sample->at[2]};
    touch(grid, corner, rim, rim + 1, found);
}

static uint32_t slot_from_coarser(const hr_indicator *coarser, int x, int y, int z)
{
    enum { HALF = HR_POISSON_SIDE / 2 };
    if (!coarser->values)
        return HR_POISSON_SOLVED;
    uint32_t slot = hr_indicator_slot(coarser, x / 2, y / 2, z / 2);
    if (slot < HR_POISSON_SOLVED)
        return slot;
    const float *first = coarser->values + hr_indicator_node(coarser, HALF * x, HALF * y, HALF * z);
    int inside = 0;
    for (int k = 0; k < HALF; k++)
        for (int j = 0; j < HALF; j++)
            for (int i = 0; i < HALF; i++)
                inside += first[(k * HR_POISSON_SIDE + j) * HR_POISSON_SIDE + i] > 0;
    if (inside == 0)
        return HR_POISSON_OUTSIDE;
    return inside == HALF * HALF * HALF ? HR_POISSON_INSIDE : HR_POISSON_SOLVED;
}

/* Returns how many blocks are to be solved, and marks each as HR_POISSON_SOLVED. */
static size_t choose_blocks(const hr_poisson_samples *merged, const hr_indicator *coarser,
                            hr_indicator *grid)
{
    memset(grid->slots, 0, hr_indicator_blocks(grid) * sizeof *grid->slots);
    touched near;
    for (size_t i = 0; i < merged->count; i++) {
        touch_around_cell(grid, &merged->items[i], 1, &near);
        for (int j = 0; j < near.count; j++)
            grid->slots[near.blocks[j]] = HR_POISSON_SOLVED;
    }
    size_t solved = 0;
    uint32_t *slot = grid->slots;
    for (int z = 0; z < grid->blocks[2]; z++)
        for (int y = 0; y < grid->blocks[1]; y++)
            for (int x = 0; x < grid->blocks[0]; x++, slot++) {
                if (*slot != HR_POISSON_SOLVED)
                    *slot = slot_from_coarser(coarser, x, y, z);
                solved += *slot == HR_POISSON_SOLVED;
            }
    return solved;
}

static void number_blocks(hr_indicator *grid, hr_poisson_block *blocks)
{
    uint32_t *slot = grid->slots, next = HR_POISSON_SOLVED;
    for (int z = 0; z < grid->blocks[2]; z++)
        for (int y = 0; y < grid->blocks[1]; y++)
            for (int x = 0; x < grid->blocks[0]; x++, slot++)
                if (*slot == HR_POISSON_SOLVED) {
                    *slot = next++;
                    *blocks++ = (hr_poisson_block){
                        .first = {x * HR_POISSON_SIDE, y * HR_POISSON_SIDE, z * HR_POISSON_SIDE}};
                }
    grid->slot_count = next;
}

/* This and the next count each block's share, and also list it once there is room. */
static void list_sources(const hr_poisson_sample *samples, size_t count, const hr_indicator *grid,
                         hr_poisson_layout *layout)
{
    touched near;
    for (size_t i = 0; i < count; i++) {
        const float *at = samples[i].at, *normal = samples[i].normal;
        if (normal[0] == 0 && normal[1] == 0 && normal[2] == 0)
            continue;
        int node[3] = {hr_poisson_nearest(at[0]), hr_poisson_nearest(at[1]),
                       hr_poisson_nearest(at[2])};
        touch(grid, node, 1, 1, &near);
        for (int j = 0; j < near.count; j++) {
            hr_poisson_block *block =
                &layout->blocks[grid->slots[near.blocks[j]] - HR_POISSON_SOLVED];
            if (layout->sources)
                layout->sources[block->first_source + block->source_count] = (uint32_t)i;
            block->source_count++;
        }
    }
}

static hr_poisson_anchor anchor_in(const hr_poisson_block *block, const hr_poisson_sample *sample)
{
    hr_poisson_anchor anchor = {.weight = HR_MIN(sample->weight, MOST_WEIGHT)};
    int corner[3];
    for (int axis = 0; axis < 3; axis++) {
        int node = (int)sample->at[axis];
        anchor.off[axis] = sample->at[axis] - (float)node;
        corner[axis] = node - block->first[axis];
    }
    anchor.corner = hr_poisson_in_tile(corner[0], corner[1], corner[2]);
    return anchor;
}

static void list_anchors(const hr_poisson_samples *merged, const hr_indicator *grid,
                         hr_poisson_layout *layout)
{
    touched near;
    for (size_t i = 0; i < merged->count; i++) {
        touch_around_cell(grid, &merged->items[i], 0, &near);
        for (int j = 0; j < near.count; j++) {
            hr_poisson_block *block =
                &layout->blocks[grid->slots[near.blocks[j]] - HR_POISSON_SOLVED];
            if (layout->anchors)
                layout->anchors[block->first_anchor + block->anchor_count] =
                    anchor_in(block, &merged->items[i]);
            block->anchor_count++;
        }
    }
}

static hr_status make_room_for_lists(hr_poisson_layout *layout, hr_error *error)
{
    for (size_t i = 0; i < layout->block_count; i++) {
        hr_poisson_block *block = &layout->blocks[i];
        block->first_source = (uint32_t)layout->source_count;
        block->first_anchor = (uint32_t)layout->anchor_count;
        layout->source_count += block->source_count;
        layout->anchor_count += block->anchor_count;
        block->source_count = block->anchor_count = 0;
    }
    layout->sources = hr_alloc_data(layout->source_count, sizeof *layout->sources, error);
    layout->anchors = hr_alloc_data(layout->anchor_count, sizeof *layout->anchors, error);
    return layout->sources && layout->anchors ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_poisson_lay_out(const hr_poisson_sample *samples, size_t count,
                             const hr_poisson_samples *merged, const hr_indicator *coarser,
                             hr_indicator *grid, hr_poisson_layout *layout, hr_error *error)
{
    grid->slots = hr_alloc_data(hr_indicator_blocks(grid), sizeof *grid->slots, error);
    if (!grid->slots)
        return HR_NO_MEMORY;
    layout->block_count = choose_blocks(merged, coarser, grid);
    layout->blocks = hr_alloc_data(layout->block_count, sizeof *layout->blocks, error);
    if (!layout->blocks)
        return HR_NO_MEMORY;
    number_blocks(grid, layout->blocks);
    list_sources(samples, count, grid, layout);
    list_anchors(merged, grid, layout);
    HR_TRY(make_room_for_lists(layout, error));
    list_sources(samples, count, grid, layout);
    list_anchors(merged, grid, layout);
    return HR_OK;
}

void hr_poisson_layout_free(hr_poisson_layout *layout)
{
    free(layout->blocks);
    free(layout->sources);
    free(layout->anchors);
}
