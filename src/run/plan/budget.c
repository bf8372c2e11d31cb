#include "run/plan/budget.h"

#include "job/reach.h"

/* Below this, a part or a block would be mostly halo. */
enum { LEAST_PART_ROWS = 200000, LEAST_BLOCK_ROWS = 200000 };

enum { AMPLE_PART_ROWS = 1000000, MOST_PARTS_PER_SHARE = 6 };

/* Blocks number their rows, halo included, in 32 bits. */
static const uint64_t MOST_PART_ROWS = 1U << 30;

double hr_pipeline_reach(const hr_pipeline *pipeline)
{
    return hr_with_slack(pipeline->reach);
}

double hr_pipeline_wide_reach(const hr_pipeline *pipeline)
{
    return hr_with_slack(HR_MAX(pipeline->reach, pipeline->wide_reach));
}

static size_t row_bytes_of(const hr_field_specs *specs)
{
    size_t bytes = 0;
    for (size_t i = 0; i < specs->count; i++)
        bytes += hr_spec_row_bytes(specs->items[i]);
    return bytes;
}

/* Coordinates in metres double as the position; others need it beside them. */
static size_t held_row_bytes(const hr_pipeline *pipeline, const hr_probe *probe)
{
    const size_t position = 3 * sizeof(double);
    size_t all = row_bytes_of(&pipeline->decoded);
    return probe->metres_per_unit == 1 && all >= 2 * position ? all - position : all;
}

/* A side table is taken to have a row for every row. It does not outlast its block. */
static size_t written_row_bytes(const hr_pipeline *pipeline, bool with_sides)
{
    size_t bytes = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_field_specs *writes = &pipeline->stages.items[i].writes;
        for (size_t j = 0; j < writes->count; j++)
            bytes +=
                with_sides || !writes->items[j]->table ? hr_spec_row_bytes(writes->items[j]) : 0;
    }
    return bytes;
}

static size_t output_row_bytes(const hr_pipeline *pipeline)
{
    return written_row_bytes(pipeline, false);
}

/* 0 unless a stage runs on loading. */
static size_t loading_row_bytes(const hr_pipeline *pipeline)
{
    size_t bytes = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        if (hr_runs_on_loading(stage))
            bytes = HR_MAX(bytes, 1 + stage->step->scratch_bytes_per_row);
    }
    return bytes;
}

size_t hr_block_row_bytes(const hr_pipeline *pipeline)
{
    size_t scratch = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        scratch = HR_MAX(scratch, pipeline->stages.items[i].step->scratch_bytes_per_row);
    return row_bytes_of(&pipeline->decoded) + written_row_bytes(pipeline, true) + scratch;
}

size_t hr_block_rows(const hr_pipeline *pipeline, const hr_probe *probe, uint64_t rows,
                     uint64_t memory)
{
    uint64_t unit = rows * (held_row_bytes(pipeline, probe) + output_row_bytes(pipeline));
    uint64_t left = hr_unit_memory(memory) - HR_MIN(unit, hr_unit_memory(memory));
    return HR_MAX(left / HR_MAX(hr_block_row_bytes(pipeline), 1), LEAST_BLOCK_ROWS);
}

static uint64_t cuts_of(const hr_probe *probe)
{
    return probe->rows_per_cut ? HR_DIVIDE_UP(probe->rows, probe->rows_per_cut) : 1;
}

uint64_t hr_part_start(const hr_probe *probe, uint32_t part, uint32_t parts)
{
    if (part == parts)
        return probe->rows;
    return (uint64_t)((double)cuts_of(probe) * part / parts) * probe->rows_per_cut;
}

/* Parts cost halos and second decodes, so an input stays whole if it nearly fills the memory.
 * Once cut, a part leaves room for its halo, which can be as large as several parts. */
static uint64_t parts_to_fit(uint64_t bytes, uint64_t memory)
{
    return bytes <= memory / 4 * 3 ? 1 : HR_DIVIDE_UP(bytes, memory / 3);
}

/* Where steps compute in their halo, that of a small tile or region outweighs its own rows. It is
 * taken to be as dense as they are. */
static uint64_t halo_rows(const hr_item *item, const hr_pipeline *pipeline, const hr_probe *probe)
{
    if (!pipeline->by_area || (item->parts == 1 && item->neighbour_count == 0) ||
        hr_box_is_empty(probe->box))
        return 0;
    double growth = 1;
    for (int axis = 0; axis < 2; axis++) {
        double side = (probe->box.high[axis] - probe->box.low[axis]) / sqrt(item->parts);
        growth *= 1 + 2 * pipeline->reach / HR_MAX(side, pipeline->reach / 2);
    }
    return (uint64_t)((growth - 1) * (double)probe->rows / item->parts);
}

void hr_size_item(hr_item *item, const hr_pipeline *pipeline, const hr_probe *probe,
                  uint64_t memory, uint64_t fair_rows)
{
    size_t held = held_row_bytes(pipeline, probe);
    size_t output = item->wanted ? output_row_bytes(pipeline) : 0;
    uint64_t parts = parts_to_fit(probe->rows * (held + output), memory);
    if (item->wanted && fair_rows > 0) {
        /* Several parts for each rank, so that the result is written while the rest is computed:
         * more of them shorten the wait for the last, as long as their halos stay small. Regions
         * are all written at the end. */
        double shares = (double)probe->rows / (double)fair_rows;
        uint64_t per_share = HR_MIN(HR_MAX(fair_rows / AMPLE_PART_ROWS, 2), MOST_PARTS_PER_SHARE);
        per_share = pipeline->by_area ? 1 : per_share;
        if (shares > 0.55)
            parts = HR_MAX(parts, (uint64_t)ceil(shares * (double)per_share - 0.05));
        item->sharers = (uint16_t)HR_MIN(rint(shares), UINT16_MAX);
    }
    parts = HR_MIN(parts, probe->rows / LEAST_PART_ROWS);
    parts = HR_MAX(parts, HR_DIVIDE_UP(probe->rows, MOST_PART_ROWS));
    item->parts = (uint32_t)HR_MAX(HR_MIN(parts, cuts_of(probe)), 1);
    if (loading_row_bytes(pipeline) > 0) {
        item->parts = 1;
        item->sharers = HR_MIN(item->sharers, 1);
    }

    uint64_t rows = HR_DIVIDE_UP(probe->rows, item->parts);
    uint64_t block_rows = hr_block_rows(pipeline, probe, rows, memory);
    item->held_bytes = rows * (held + loading_row_bytes(pipeline));
    uint64_t halo = halo_rows(item, pipeline, probe);
    item->work_bytes = HR_MIN(rows + halo, block_rows) * hr_block_row_bytes(pipeline) +
                       halo * row_bytes_of(&pipeline->lent);
    if (rows + halo > block_rows)
        item->work_bytes += rows * output;
}
