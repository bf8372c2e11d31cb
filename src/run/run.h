/* Running a job. */
#pragma once

#include "job/job.h"
#include "run/folder/account.h"
#include "run/folder/ledger.h"
#include "run/ranks/world.h"

typedef struct {
    bool dry_run; /* say what would run, and write nothing */
    bool force; /* redo every selected input; with `prune`, only allow it to delete most results */
    bool prune; /* delete the results of vanished inputs */
    /* Called on rank 0 as the run ends, with the folder still locked. */
    void (*leave_report)(const char *output, const hr_ledger *ledger, const hr_account *account);
} hr_run_options;

typedef enum {
    HR_RUN_COMPLETE,
    HR_RUN_HAD_FAILURES,
    HR_RUN_REFUSED, /* nothing ran */
    HR_RUN_STOPPED, /* the same run again carries on */
} hr_run_outcome;

/* Collective. Rank 0 logs everything and returns the outcome; the others return HR_RUN_COMPLETE. */
hr_run_outcome hr_run(const hr_job *job, const hr_run_options *options, hr_world *world);
