/* Whether the results of images and recordings, which have no neighbours, are up to date. */
#pragma once

#include "run/plan/plan.h"

typedef struct {
    hr_ledger *ledger;
    hr_section *section;
    uint64_t recipe;
} hr_judge;

hr_judge hr_judge_of(hr_ledger *ledger, hr_section *section, const hr_pipeline *pipeline);

/* `outcomes` is the hash of the pipeline-wide outcomes that the result uses. */
hr_key hr_key_for(const hr_judge *judge, const hr_record *record, uint64_t outcomes);

/* Whether this run may work on it at all. */
bool hr_is_workable(const hr_record *record);

/* Brings the record's state up to date. Returns HR_UP_TO_DATE unless this run should redo it. */
hr_reason hr_judge_record(const hr_judge *judge, hr_record *record, uint64_t outcomes);

/* Records a new result. `damage` makes it partial, unless it is empty. */
void hr_record_result(const hr_judge *judge, hr_record *record, hr_key key, hr_stamp result,
                      const char *damage);
