#include "run/plan/judge.h"

#include "formats/hash.h"

hr_judge hr_judge_of(hr_ledger *ledger, hr_section *section, const hr_pipeline *pipeline)
{
    return (hr_judge){ledger, section, hr_hash_text(pipeline->recipe)};
}

hr_key hr_key_for(const hr_judge *judge, const hr_record *record, uint64_t outcomes)
{
    return (hr_key){record->facts.content, hr_recipe_with_companions(judge->recipe, record),
                    outcomes};
}

bool hr_is_workable(const hr_record *record)
{
    return record->facts.state != HR_VANISHED && !record->failed_now && !record->settling;
}

hr_reason hr_judge_record(const hr_judge *judge, hr_record *record, uint64_t outcomes)
{
    if (!hr_is_workable(record))
        return HR_UP_TO_DATE;
    hr_reason reason = hr_reason_for(record, hr_key_for(judge, record, outcomes));
    hr_state earlier = record->facts.state;
    if (reason != HR_UP_TO_DATE && earlier != HR_FAILED)
        hr_record_set_state(record, HR_PENDING, NULL);
    else if (reason == HR_UP_TO_DATE && !record->facts.cut_short)
        hr_record_set_state(record, HR_DONE, NULL);
    else if (reason == HR_UP_TO_DATE && earlier != HR_PARTIAL)
        hr_record_set_state(record, HR_PARTIAL,
                            "it is damaged; its result's `partial` attribute says how");
    if (record->facts.state != earlier)
        hr_ledger_note(judge->ledger, judge->section, record);
    if (!record->selected)
        return HR_UP_TO_DATE;
    return reason == HR_NEIGHBOURS_CHANGED ? HR_OUTCOME_CHANGED : reason;
}

void hr_record_result(const hr_judge *judge, hr_record *record, hr_key key, hr_stamp result,
                      const char *damage)
{
    hr_facts *facts = &record->facts;
    facts->key = key;
    facts->result = result;
    facts->has_result = true;
    facts->cut_short = *damage != '\0';
    facts->crashes = facts->broken = 0;
    judge->ledger->last_run.processed += !record->processed;
    record->processed = true;
    hr_record_set_state(record, facts->cut_short ? HR_PARTIAL : HR_DONE, damage);
}
