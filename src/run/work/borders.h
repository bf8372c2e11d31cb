/* Turns the borders that a compute task was given into the tables that its steps need. Tables are
 * the caller's to free even on failure. */
#pragma once

#include "run/work/task.h"

hr_status hr_collect_halo(hr_task *task, hr_table *halo, hr_stored_report *report, hr_error *error);

/* The same where the task computes a region, whose rows come with the borders from the input's own
 * parts. Sets where each part's rows start in `region`, and where the last part's end. */
hr_status hr_collect_region(hr_task *task, const hr_cut *cuts, hr_table *region, uint64_t *starts,
                            hr_table *halo, hr_stored_report *report, hr_error *error);
