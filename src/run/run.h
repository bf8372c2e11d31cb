/* Running a job. */
#pragma once

#include "job/job.h"
#include "run/ranks/world.h"

typedef struct {
    bool dry_run; /* say what would run, and write nothing */
    bool force; /* redo every selected input; with `prune`, only allow it to delete most results */
    bool prune; /* delete the results of vanished inputs */
} hr_run_options;

typedef enum {
    HR_RUN_COMPLETE,
    HR_RUN_HAD_FAILURES,
    HR_RUN_REFUSED, /* nothing ran */
    HR_RUN_STOPPED, /* the same run again carries on */
} hr_run_outcome;

/* Collective. Rank 0 logs everything and returns the outcome; the others return HR_RUN_COMPLETE. */
hr_run_outcome hr_run(const hr_job *job, const hr_run_options *options, hr_world *world);
