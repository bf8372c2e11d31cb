/* How a rank's memory is divided, and how inputs are cut to fit it and to keep all ranks busy. */
#pragma once

#include "formats/result_file.h"
#include "job/job.h"
#include "run/plan/schedule.h"

/* Rims beyond this go to scratch. Loaded and computing units have the rest. */
static inline uint64_t hr_rim_memory(uint64_t memory)
{
    return memory / 8;
}

static inline uint64_t hr_unit_memory(uint64_t memory)
{
    return memory - hr_rim_memory(memory);
}

/* A distance with a millimetre to spare for rounding, unless it is 0. */
static inline double hr_with_slack(double metres)
{
    return metres > 0 ? metres + 1e-3 : 0;
}

/* With slack: to which the pipeline needs all rows, and to which it needs any. */
double hr_pipeline_reach(const hr_pipeline *pipeline);
double hr_pipeline_wide_reach(const hr_pipeline *pipeline);

/* What running the steps takes for each row of a block: copies of fields, outputs and scratch. */
size_t hr_block_row_bytes(const hr_pipeline *pipeline);

/* The most rows, halo included, in one block of a unit of `rows`. */
size_t hr_block_rows(const hr_pipeline *pipeline, const hr_probe *probe, uint64_t rows,
                     uint64_t memory);

/* Sets the item's parts and their sizes. `fair_rows` is one rank's share of the round's work, or 0
 * when there is only one rank. */
void hr_size_item(hr_item *item, const hr_pipeline *pipeline, const hr_probe *probe,
                  uint64_t memory, uint64_t fair_rows);

/* The first row of a part; `part == parts` gives the end of the last. */
uint64_t hr_part_start(const hr_probe *probe, uint32_t part, uint32_t parts);

static inline hr_result_layout hr_layout_of(const hr_pipeline *pipeline, uint64_t rows)
{
    return (hr_result_layout){.table = pipeline->source->table,
                              .fields = &pipeline->kept,
                              .rows = rows,
                              .float16 = pipeline->dtype == HR_DTYPE_FLOAT16,
                              .deflate = pipeline->compression == HR_COMPRESSION_DEFLATE};
}
