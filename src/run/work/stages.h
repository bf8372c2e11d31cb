/* Runs a pipeline's steps over one block, moving fields to wherever each step runs. */
#pragma once

#include "kernels/device/device.h"
#include "run/work/sides.h"
#include "run/work/states.h"

/* What all blocks of one unit share. */
typedef struct {
    const hr_pipeline *pipeline;
    const hr_settings *settings;
    hr_stage_states *states;
    hr_pool *pool;
    hr_isa isa;
    hr_device *device; /* NULL for the CPU */

    hr_input input;
    const hr_loaded *loaded; /* for what it says of the input; its rows may be gone */
    uint64_t input_rows;
    hr_box input_box;
    hr_box territory; /* the unit's share of the plane, if the pipeline goes by area */

    void **overviews; /* for each stage; NULL before the surveys */
    hr_side_file sides;
    hr_bytes *summaries; /* for each stage, merged over the blocks so far */
    double *seconds;     /* for each stage */
    bool used_device, device_was_full, fell_back;
} hr_unit_run;

typedef struct {
    size_t wanted, inner, visible;
} hr_stage_rows;

/* The table's first `own_rows` are the block's own and the rest its halo, which only the pipeline's
 * `lent` fields have. */
typedef struct {
    hr_table *table;
    size_t own_rows;
    const hr_stage_rows *rows; /* for each stage */
    hr_box territory;
} hr_block;

/* Adds the steps' outputs, the kept ones on the host. After HR_DEVICE_NO_MEMORY the unit's
 * summaries and side tables are as they were, so that the rows can be tried again. */
hr_status hr_run_stages(hr_unit_run *run, const hr_block *block, hr_error *error);

/* Adds the outputs of a stage that runs on loading to a whole input, on the host. */
hr_status hr_run_on_input(hr_unit_run *run, size_t stage, hr_table *input, hr_error *error);

bool hr_runs_on_device(const hr_unit_run *run, const hr_step *step, size_t rows);

/* Gives the rest of the unit to the CPU, if that is allowed. `what` did not fit on the device. */
hr_status hr_fall_back(hr_unit_run *run, const char *what, size_t rows, hr_error *error);

/* Releases a stream on which work ended with `status`. */
void hr_leave_device(hr_unit_run *run, hr_stream *stream, hr_status status, hr_error *error);

/* Merges each pipeline-scope stage's summary in `more` into the one in `totals`. */
hr_status hr_merge_summaries(const hr_pipeline *pipeline, hr_bytes *totals, const hr_bytes *more,
                             hr_error *error);

/* Frees an array of one summary for each stage. Accepts NULL. */
void hr_free_summaries(const hr_pipeline *pipeline, hr_bytes *summaries);
