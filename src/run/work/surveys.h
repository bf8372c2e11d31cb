/* The wide reach: picking the rows that are seen from afar, and making overviews of them. */
#pragma once

#include "run/work/stages.h"

/* Adds hr_picked_field to decoded rows. */
hr_status hr_pick_rows(hr_unit_run *run, hr_table *rows, hr_error *error);

/* Sets the run's overviews, for a unit whose blocks lie in `box`. Forget them even on failure. */
hr_status hr_make_surveys(hr_unit_run *run, const hr_table *own, const hr_table *halo, hr_box box,
                          hr_error *error);
void hr_forget_surveys(hr_unit_run *run);
