/* The outcomes that one pipeline's steps apply, such as shared ranges, as they are gathered level
 * by level: one for the whole pipeline, or one for each folder. */
#pragma once

#include "job/job.h"
#include "run/folder/ledger.h"

typedef struct {
    const hr_pipeline *pipeline;
    const hr_record *records;
    uint32_t *folder_of; /* each record; NULL if no step goes by folder */
    size_t folders;
    hr_bytes *totals; /* for each folder, one for each stage */
    uint64_t *hashes; /* for each folder, one for each level and one for all */
} hr_outcome_book;

hr_outcome_book hr_outcome_book_open(const hr_pipeline *pipeline, const hr_section *section);
void hr_outcome_book_close(hr_outcome_book *book);

/* Takes one summary for each stage from the cursor. */
hr_status hr_add_summaries(hr_outcome_book *book, const hr_record *record, hr_cursor *summaries,
                           hr_error *error);

/* For when every summary of that level has been added. */
void hr_settle_level(hr_outcome_book *book, int level);

/* Hashes of the record's outcomes below each level that is settled. */
const uint64_t *hr_outcome_hashes(const hr_outcome_book *book, const hr_record *record);

/* Adds each stage's outcome to a message: an empty one unless it is below `level`. */
void hr_put_outcomes(hr_bytes *message, const hr_outcome_book *book, const hr_record *record,
                     int level);
