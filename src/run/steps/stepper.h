/* Runs steps over images or frames, moving fields and pictures to wherever each step runs. */
#pragma once

#include "kernels/rectify/rectify.h"
#include "run/steps/figures.h"
#include "run/work/task.h"

/* Lasts for one task. */
typedef struct {
    const hr_workshop *workshop;
    const hr_pipeline *pipeline;
    hr_stream *stream; /* held from when it is first needed until hr_stepper_rest */
    hr_work_figures figures;
    double *seconds; /* for each stage */
    /* Its rig is set for a calibrated recording. Pictures are rectified where a step runs. */
    hr_rectifier rectifier;
    hr_bytes *carried; /* for each stage: what the rows so far have left, if its step `carries` */
    bool is_seam;
    hr_scratch scratch;
} hr_stepper;

hr_stepper hr_stepper_begin(const hr_workshop *workshop, const hr_pipeline *pipeline);

/* Adds the figures to a report, for hr_take_work_figures, and frees the stepper. */
void hr_stepper_end(hr_stepper *stepper, hr_bytes *report);

/* NULL on a CPU rank, and once the task has fallen back to the CPU. */
hr_stream *hr_stepper_stream(hr_stepper *stepper);

/* Lets other tasks have the stream, once what is queued on it has ended. */
hr_status hr_stepper_rest(hr_stepper *stepper, hr_error *error);

/* What one stage is to do. */
typedef struct {
    size_t stage;
    bool summarise, run;
} hr_duty;
typedef HR_LIST(hr_duty) hr_duties;

typedef struct {
    const hr_duty *duties; /* only the first may reach other rows of the table */
    size_t duty_count;
    const hr_table *columns; /* host memory for each field that they read or write */
    hr_side_tables *sides;
    const hr_input *input;
    hr_picture_view pictures; /* one for each row, if any duty sees them */
    bool pictures_on_device, has_pairs;
    const uint64_t *starts; /* of each input's rows, and then their end */
    size_t inputs;
    hr_bytes *summaries;      /* merged into: for each input, one for each stage */
    const hr_bytes *outcomes; /* for each stage; NULL if none is applied */
} hr_step_work;

/* Gives those rows their outputs, on the host wherever something else needs them. When the device
 * is full it takes fewer rows at a time, and in the end the CPU if the job allows. */
hr_status hr_step_rows(hr_stepper *stepper, const hr_step_work *work, size_t first, size_t count,
                       hr_error *error);

/* The spec of a field that some stage writes, or NULL. The source's own table is "". */
const hr_field_spec *hr_written_spec(const hr_pipeline *pipeline, const char *table,
                                     const char *name);

/* Adds `by` to the row numbers in a side table, from its row `first` on. */
void hr_renumber_rows(const hr_pipeline *pipeline, const hr_side_table *side, size_t first,
                      int64_t by);
