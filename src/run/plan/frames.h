/* Tiles can only be neighbours if their coordinates mean the same. */
#pragma once

#include "job/job.h"
#include "run/folder/ledger.h"

/* Fails the inputs whose frame, such as a CRS, differs from that of most. */
void hr_fail_foreign_frames(const hr_pipeline *pipeline, hr_ledger *ledger, hr_section *section);
