/* Finishing recordings: load.c reads their parts, steps.c runs the remaining steps, result.c writes
 * the results, and finish.c sees that through. */
#pragma once

#include "run/recordings/columns.h"
#include "run/recordings/part_file.h"
#include "run/recordings/storage.h"
#include "run/steps/stepper.h"

typedef struct {
    hr_finish_item item;
    hr_input input;
    hr_work_label label;
    hr_bytes description; /* its damage, then names and values of attributes */
    uint64_t *parts;
    char *folder, *result_path, *temporary;

    hr_columns columns;
    hr_side_tables sides;
    hr_field_specs other_fields; /* owned, with their names */
    hr_bytes *summaries;         /* for each stage */
    char *damage;
    bool used_device;

    hr_finish_report report;
    hr_error error;
} hr_recording;

typedef struct {
    hr_task *task;
    hr_pipeline *pipeline; /* fitted */
    bool is_final;         /* else only summaries are wanted */
    hr_stepper stepper;
    hr_stored_fields stored;
    hr_duties duties;
    hr_bytes *outcomes;       /* for each stage; borrowed from the order */
    uint64_t *outcome_hashes; /* for each level */
    hr_recording *recordings;
    size_t count;
    hr_bytes figures;
} hr_finishing;

/* Fails, having deleted the part's files so that it is made again. */
hr_status hr_lose_part(hr_recording *recording, uint64_t id, hr_error *error);
bool hr_open_part_of(const hr_recording *recording, uint64_t id, hr_part_kind kind,
                     hr_part_file *part);

hr_status hr_load_recording(const hr_finishing *self, hr_recording *recording, hr_error *error);

hr_duties hr_finishing_duties(const hr_pipeline *pipeline, int level);

/* For the recordings that have not failed, setting the status of those that do. */
void hr_run_finishing_steps(hr_finishing *self);

/* To the recording's `temporary`, which it may change. */
hr_status hr_write_recording(const hr_finishing *self, hr_recording *recording, hr_error *error);
