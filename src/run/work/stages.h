/* Runs a pipeline's steps over one block, moving fields to wherever each step runs. */
#pragma once

#include "job/job.h"
#include "kernels/device/device.h"

/* What all blocks of one unit share. */
typedef struct {
    const hr_pipeline *pipeline;
    const hr_settings *settings;
    hr_pool *pool;
    hr_isa isa;
    hr_device *device; /* NULL for the CPU */
    const double *metres_per_unit;

    hr_bytes *summaries; /* for each stage, merged over the blocks so far */
    double *seconds;     /* for each stage */
    bool used_device, device_was_full, fell_back;
} hr_unit_run;

/* The block's first `own_rows` are its own and the rest its halo, which only the pipeline's `lent`
 * fields have. Adds the steps' outputs, the kept ones on the host. A failure leaves the summaries
 * as they were, so that the rows can be tried again. */
hr_status hr_run_stages(hr_unit_run *run, hr_table *block, size_t own_rows, hr_error *error);

/* Merges each pipeline-scope stage's summary in `more` into the one in `totals`. */
hr_status hr_merge_summaries(const hr_pipeline *pipeline, hr_bytes *totals, const hr_bytes *more,
                             hr_error *error);

/* Frees an array of one summary for each stage. Accepts NULL. */
void hr_free_summaries(const hr_pipeline *pipeline, hr_bytes *summaries);
