/* A worker's part in a pipeline's `export:`. */
#pragma once

#include "run/work/task.h"

/* Then the subject. */
typedef struct {
    uint32_t pipeline, record; /* or HR_WHOLE_PIPELINE */
    bool force;
} hr_export_order;

/* Then the cause. */
typedef struct {
    hr_export_order order;
    hr_status status;
    uint32_t files; /* that it wrote */
    double seconds;
} hr_export_report;

/* Starts the task, which brings the subject's exports up to date and may be repeated at will. */
void hr_begin_export(hr_task *task);
