/* What the steps keep on a rank between calls, such as a loaded model. */
#pragma once

#include "job/job.h"

typedef struct hr_stage_states hr_stage_states;

/* `device` is NULL on a CPU rank, and must outlast them. */
hr_stage_states *hr_stage_states_create(hr_device *device);
void hr_stage_states_destroy(hr_stage_states *states);

/* Opens the stage on first use, from any thread; NULL for a step that has no `open`. Every failure
 * stops the run, since no input is to blame. */
hr_status hr_stage_state(hr_stage_states *states, const hr_stage *stage, void **state,
                         hr_error *error);
