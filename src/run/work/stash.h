/* A computed unit's rows wait in the output folder until it is their turn to be appended to the
 * result, which may be on another rank. */
#pragma once

#include "job/job.h"
#include "run/messages.h"
#include "run/regions.h"

typedef struct {
    const hr_pipeline *pipeline;
    const char *output;
    uint64_t token; /* of the round */
    hr_piece piece;
    hr_bytes *summaries; /* one for each stage */
} hr_part;

/* For the caller to free. */
char *hr_unfinished_path(const hr_part *part, uint32_t unit, const char *extension);

/* Stashes the part's summaries and the kept fields of its rows. */
hr_status hr_stash_part(const hr_part *part, const hr_table *rows, hr_error *error);

/* Fills the empty `rows` and the part's summaries, and deletes the stash. */
hr_status hr_unstash_part(const hr_part *part, hr_table *rows, hr_error *error);

/* For an input done in regions. Of the part's own `rows` it stashes the source's fields, and which
 * region has each. `region` has the outputs, for the rows of one part after another; `starts` says
 * where each part's begin, and where the last ends. */
hr_status hr_stash_region(const hr_part *part, hr_table *rows, const hr_cut *cuts,
                          const hr_table *region, const uint64_t *starts, hr_error *error);

/* As hr_unstash_part, once all regions have been stashed. The last part deletes them. */
hr_status hr_unstash_regions(const hr_part *part, hr_table *rows, hr_pool *pool, hr_error *error);
