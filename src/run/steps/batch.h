/* Pictures on their way through the steps that run as they are decoded. Its memory is used again
 * for each batch. */
#pragma once

#include "run/steps/stepper.h"

typedef struct {
    hr_stepper *stepper;
    size_t most_rows;
    hr_duties duties;
    hr_pictures pictures;
    bool decodes_on_device;
    hr_table outputs; /* of `most_rows` */

    /* Of the rows last run. */
    hr_table columns;
    hr_side_tables sides;
    hr_bytes *summaries; /* for each row, one for each stage */
} hr_batch;

/* What one task may spend on its pictures, and as much again on their outputs. */
uint64_t hr_batch_memory(const hr_workshop *workshop);

/* `picture_bytes` is 0 where the pictures differ in size. The batch needs closing even on failure.
 */
hr_status hr_batch_open(hr_batch *batch, hr_stepper *stepper, size_t picture_bytes,
                        bool wants_device, hr_error *error);
void hr_batch_close(hr_batch *batch);

/* Makes `pictures` ready to be filled, with or without the last of the batch before. */
hr_status hr_batch_begin(hr_batch *batch, bool keep_last, hr_error *error);

/* Runs the steps over `rows` of the source, whose pictures are the last ones of the batch. `input`
 * is NULL for images. `rows` must outlast the use of `columns`. */
hr_status hr_batch_run(hr_batch *batch, const hr_table *rows, const hr_input *input,
                       hr_error *error);

/* For the rest of the process. Each shard, segment or table takes the same few large buffers, and
 * fresh pages would cost up to a sixth of the run. */
void hr_reuse_freed_memory(const hr_workshop *workshop);
