/* In a pipeline with objects, the round of tiles gives each a draft: its result without what waits
 * for the joining. Drafts are out of sight, and named by their keys, so the ledger need not know
 * them. A finished result holds all that its draft did, and then stands in for it. */
#pragma once

#include "run/folder/record.h"

/* The attribute that gives object steps their `metres_per_unit`. */
#define HR_UNITS_ATTRIBUTE "metres_per_unit"

/* A result's key is its draft's, with the hash of what the joining decided in place of half of
 * `neighbours`. That hash is never 0, nor the value below, which marks a result that is to be
 * completed again. */
enum { HR_UNSETTLED_OUTCOME = 1 };
hr_key hr_key_with_outcome(hr_key key, uint32_t outcome);

static inline hr_key hr_draft_key(hr_key key)
{
    return hr_key_with_outcome(key, 0);
}

/* Whether the record's result was made from the draft with that key. */
bool hr_result_is_from(const hr_record *record, hr_key draft);

/* Both for the caller to free. */
char *hr_drafts_folder(const char *output, const char *pipeline);
char *hr_draft_path(const char *output, const char *pipeline, const char *input, hr_key key);

bool hr_has_draft(const char *output, const char *pipeline, const char *input, hr_key key);
void hr_delete_draft(const char *output, const char *pipeline, const char *input, hr_key key);

/* Deletes all in the pipeline's folder but `kept`, which it sorts, and may be NULL. What cannot be
 * deleted only takes up room. */
void hr_delete_other_drafts(const char *output, const char *pipeline, hr_strings *kept);
