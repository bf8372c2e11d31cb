/* Brings a pipeline's records in line with the files that exist, opening none of them. */
#pragma once

#include "job/job.h"
#include "run/folder/ledger.h"

/* What must still be read to know where a record stands. */
enum { HR_NEEDS_PROBE = 1, HR_NEEDS_HASH = 2, HR_NEEDS_INSPECTION = 4, HR_NEEDS_COMPANIONS = 8 };

/* Adds a record for each result that a lost or damaged ledger no longer knows of. */
void hr_recover_records(const char *output, hr_section *section);

/* Lists the inputs, settles their root and adds records for new ones. Inputs that the ledger
 * remembers stay, listed or not, so that a run over a few tiles still gets its halos. */
hr_status hr_list_records(const hr_pipeline *pipeline, const char *output, hr_section *section,
                          hr_error *error);

/* Compares stamps, and returns each record's HR_NEEDS_ flags for the caller to free. */
uint8_t *hr_stat_records(const hr_pipeline *pipeline, const char *output, hr_section *section,
                         hr_pool *pool);

/* Decides which records `only` selects, as far as their boxes are known. */
void hr_select_record(const hr_pipeline *pipeline, const hr_section *section, hr_record *record);

/* Deletes the results of vanished inputs, and forgets them. */
hr_status hr_prune_records(const char *output, hr_section *section, size_t *deleted,
                           hr_error *error);

/* Forgets vanished inputs that have no result. `needs` is kept in step, and may be NULL. */
void hr_forget_vanished(hr_section *section, uint8_t *needs);
