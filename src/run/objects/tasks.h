/* A worker's part in the joining. */
#pragma once

#include "formats/result_file.h"
#include "run/objects/border.h"
#include "run/objects/messages.h"
#include "run/steps/figures.h"
#include "run/work/task.h"

void hr_begin_joining_task(hr_task *task);

/* One tile in hand. */
typedef struct {
    hr_task *task;
    const hr_pipeline *pipeline;
    const char *output;
    hr_joining_report report;
    hr_boxes others;
    char *path; /* of its draft, or of the result that stands in for that */
    hr_result_reader *stored;
    hr_table members;
    hr_linked linked;

    /* For completing it. */
    const char *partial;
    hr_verdict *verdicts; /* for each piece */
    hr_loan *loans;       /* sorted by id */
    const char **lenders;
    char *temporary;
    hr_result_writer *writer;
    size_t short_of_memory; /* objects */
    hr_work_figures figures;
    double *seconds; /* for each stage */
} hr_joined_tile;

/* complete.c: writes its result to `temporary`. */
hr_status hr_complete_tile(hr_joined_tile *tile, hr_error *error);

/* objects.c: runs the steps over each object that it owns, and appends their rows. */
hr_status hr_write_objects(hr_joined_tile *tile, hr_error *error);
