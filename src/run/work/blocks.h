/* Cuts a unit into blocks that fit the host's memory, the device's, and the widest span that the
 * steps can take. Each block gets a halo of its own, so the cuts do not show in the results. */
#pragma once

#include "run/work/stages.h"

/* Adds the kept outputs to `own`. `halo` has the pipeline's `lent` fields. When the device runs out
 * of memory the block is halved and tried again, and in the end given to the CPU if allowed. */
hr_status hr_run_in_blocks(hr_unit_run *run, hr_table *own, const hr_table *halo, size_t most_rows,
                           hr_error *error);
