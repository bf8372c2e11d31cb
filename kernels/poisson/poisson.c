/* The order of the levels and their sweeps, for the CPU and the device alike. */
#include "kernels/poisson/poisson.h"

#include <stdlib.h>

#include "kernels/ground/workspace.h"
#include "kernels/poisson/level.h"

/* How many sweeps a level gets, which is even, and the least eigenvalue that they aim at. Below it
 * lie the smooth errors, which the coarser levels have removed. */
typedef struct {
    int sweeps;
    float least;
} schedule;

static const schedule COARSEST = {32, 0.01F}, FINER = {12, 0.05F};
static const float GREATEST_EIGENVALUE = 2;
enum { COARSEST_BLOCKS = 2, ARRAYS_OF_NODES = 4 };

hr_status hr_poisson_afford(uint64_t needed, uint64_t allowed, hr_error *error)
{
    if (needed <= allowed)
        return HR_OK;
    return HR_FAIL(error, HR_NO_MEMORY,
                   "its mesh needs more memory than there is for it; lower `depth` or raise "
                   "--memory");
}

static void sweep(hr_workspace *space, hr_poisson_level *level, schedule plan)
{
    float width = (GREATEST_EIGENVALUE - plan.least) / (GREATEST_EIGENVALUE + plan.least);
    hr_poisson_pace pace = {2 / (GREATEST_EIGENVALUE + plan.least), 1};
    for (int i = 0; i < plan.sweeps && space->status == HR_OK; i++) {
        if (space->exec->stream)
            space->status = hr_poisson_sweep_cuda(space->exec->stream, level, pace, space->error);
        else
            hr_poisson_sweep_cpu(space->exec, level, pace);
        float *newer = level->older;
        level->older = level->grid.values;
        level->grid.values = newer;
        pace.momentum = 1 / (1 - width * width * (i == 0 ? 0.5F : 0.25F * pace.momentum));
    }
}

static void fill_shared_slots(hr_workspace *space, float *values)
{
    float on_host[HR_POISSON_SOLVED * HR_POISSON_NODES];
    float *slots = space->exec->stream ? on_host : values;
    if (space->status != HR_OK || !values)
        return;
    for (size_t i = 0; i < HR_COUNT_OF(on_host); i++)
        slots[i] = i / HR_POISSON_NODES == HR_POISSON_INSIDE ? 0.5F : -0.5F;
    if (space->exec->stream)
        space->status =
            hr_upload(space->exec->stream, values, on_host, sizeof on_host, space->error);
}

static size_t value_bytes(const hr_indicator *f)
{
    return f->slot_count * HR_POISSON_NODES * sizeof *f->values;
}

static hr_indicator shared_indicator(hr_workspace *space, hr_indicator f)
{
    f.slots =
        (uint32_t *)hr_workspace_share(space, f.slots, hr_indicator_blocks(&f) * sizeof *f.slots);
    f.values = (float *)hr_workspace_share(space, f.values, value_bytes(&f));
    return f;
}

static hr_status relax(const hr_exec *exec, const hr_poisson_args *args,
                       const hr_poisson_layout *layout, const hr_indicator *coarser,
                       hr_indicator *grid, hr_error *error)
{
    hr_workspace space = {.exec = exec, .error = error};
    hr_poisson_level level = {.block_count = layout->block_count};
    level.grid = shared_indicator(&space, *grid);
    level.coarser = shared_indicator(&space, *coarser);
    level.blocks =
        hr_workspace_share(&space, layout->blocks, layout->block_count * sizeof *layout->blocks);
    level.samples = hr_workspace_share(&space, args->samples, args->count * sizeof *args->samples);
    level.sources =
        hr_workspace_share(&space, layout->sources, layout->source_count * sizeof *layout->sources);
    level.anchors =
        hr_workspace_share(&space, layout->anchors, layout->anchor_count * sizeof *layout->anchors);
    size_t bytes = value_bytes(grid);
    grid->values = hr_alloc_data(bytes, 1, error);
    if (!grid->values && space.status == HR_OK)
        space.status = HR_NO_MEMORY;
    level.grid.values = exec->stream ? hr_workspace_take(&space, bytes, 1) : grid->values;
    level.older = hr_workspace_take(&space, bytes, 1);
    level.divergence = hr_workspace_take(&space, bytes, 1);
    level.inverse_diagonal = hr_workspace_take(&space, bytes, 1);
    fill_shared_slots(&space, level.grid.values);
    fill_shared_slots(&space, level.older);
    if (space.status == HR_OK && exec->stream)
        space.status = hr_poisson_start_cuda(exec->stream, &level, error);
    else if (space.status == HR_OK)
        hr_poisson_start_cpu(exec, &level);
    sweep(&space, &level, coarser->values ? FINER : COARSEST);
    if (exec->stream)
        hr_workspace_fetch(&space, grid->values, level.grid.values, bytes);
    return hr_workspace_close(&space);
}

static uint64_t bytes_to_relax(const hr_poisson_layout *layout, const hr_indicator *coarser,
                               const hr_indicator *grid)
{
    return ARRAYS_OF_NODES * value_bytes(grid) + value_bytes(coarser) +
           (hr_indicator_blocks(grid) + hr_indicator_blocks(coarser)) * sizeof *grid->slots +
           layout->block_count * sizeof *layout->blocks +
           layout->source_count * sizeof *layout->sources +
           layout->anchor_count * sizeof *layout->anchors;
}

static hr_status solve_coarser(const hr_exec *exec, const hr_poisson_args *args,
                               const hr_poisson_samples *merged, hr_indicator *coarser,
                               hr_error *error)
{
    if (HR_MAX(HR_MAX(args->blocks[0], args->blocks[1]), args->blocks[2]) <= COARSEST_BLOCKS)
        return HR_OK;
    hr_poisson_samples halved = {0};
    hr_status status = hr_poisson_merge(merged->items, merged->count, true, &halved, error);
    hr_poisson_args next = {.samples = halved.items, .count = halved.count};
    next.memory = args->memory - (merged->count + halved.count) * sizeof *halved.items;
    for (int axis = 0; axis < 3; axis++)
        next.blocks[axis] = HR_DIVIDE_UP(args->blocks[axis], 2);
    if (status == HR_OK)
        status = hr_poisson_solve(exec, &next, coarser, error);
    free(halved.items);
    return status;
}

hr_status hr_poisson_solve(const hr_exec *exec, const hr_poisson_args *args,
                           hr_indicator *indicator, hr_error *error)
{
    *indicator = (hr_indicator){.blocks = {args->blocks[0], args->blocks[1], args->blocks[2]}};
    HR_TRY(hr_poisson_afford(args->count * (sizeof *args->samples + HR_POISSON_MERGING_BYTES) +
                                 hr_indicator_blocks(indicator) * sizeof *indicator->slots,
                             args->memory, error));
    hr_poisson_samples merged = {0};
    hr_indicator coarser = {0};
    hr_poisson_layout layout = {0};
    hr_status status = hr_poisson_merge(args->samples, args->count, false, &merged, error);
    if (status == HR_OK)
        status = solve_coarser(exec, args, &merged, &coarser, error);
    if (status == HR_OK)
        status = hr_poisson_lay_out(args->samples, args->count, &merged, &coarser, indicator,
                                    &layout, error);
    free(merged.items);
    if (status == HR_OK)
        status =
            hr_poisson_afford(bytes_to_relax(&layout, &coarser, indicator), args->memory, error);
    if (status == HR_OK)
        status = relax(exec, args, &layout, &coarser, indicator, error);
    hr_poisson_layout_free(&layout);
    hr_indicator_free(&coarser);
    return status;
}

void hr_indicator_free(hr_indicator *indicator)
{
    free(indicator->slots);
    free(indicator->values);
    *indicator = (hr_indicator){0};
}
