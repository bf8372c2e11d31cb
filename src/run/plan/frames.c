#include "run/plan/frames.h"

#include <stdlib.h>

static bool has_a_say(const hr_record *record, int aspect)
{
    return record->facts.probed && record->facts.state != HR_VANISHED && !record->foreign &&
           record->facts.probe.rows > 0 && record->facts.probe.frame[aspect] != 0;
}

typedef struct {
    const hr_record *example;
    size_t inputs;
    uint64_t rows;
} candidate;

/* The frame of most inputs, then of most rows, then of the first name. */
static const hr_record *elect(const hr_section *section, int aspect)
{
    HR_LIST(candidate) candidates = {0};
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        if (!has_a_say(record, aspect))
            continue;
        size_t found = 0;
        while (found < candidates.count &&
               candidates.items[found].example->facts.probe.frame[aspect] !=
                   record->facts.probe.frame[aspect])
            found++;
        if (found == candidates.count)
            HR_PUSH(candidates, (candidate){.example = record});
        candidates.items[found].inputs++;
        candidates.items[found].rows += record->facts.probe.rows;
    }
    candidate best = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        candidate other = candidates.items[i];
        if (other.inputs > best.inputs || (other.inputs == best.inputs && other.rows > best.rows))
            best = other;
    }
    free(candidates.items);
    return best.example;
}

/* The ledger keeps only hashes, so the words come from the file again. */
static hr_frame_name frame_name(const hr_pipeline *pipeline, const hr_section *section,
                                const hr_record *record)
{
    hr_frame_name name = {{0}};
    hr_probe probe = {0};
    hr_error error;
    char *path = hr_input_path(section, record);
    if (pipeline->source->probe(pipeline->source_options, path, &probe, &name, &error) != HR_OK)
        name = (hr_frame_name){"no longer readable"};
    free(path);
    return name;
}

void hr_fail_foreign_frames(const hr_pipeline *pipeline, hr_ledger *ledger, hr_section *section)
{
    if (!pipeline->source->is_tiled(pipeline->source_options))
        return;
    for (int aspect = 0; aspect < HR_FRAME_ASPECTS; aspect++) {
        const hr_record *usual = elect(section, aspect);
        hr_frame_name usual_name = {{0}};
        for (size_t i = 0; usual && i < section->records.count; i++) {
            hr_record *record = &section->records.items[i];
            if (!has_a_say(record, aspect) ||
                record->facts.probe.frame[aspect] == usual->facts.probe.frame[aspect])
                continue;
            if (!usual_name.text[0])
                usual_name = frame_name(pipeline, section, usual);
            hr_error cause;
            hr_error_set(&cause,
                         "its CRS (%s) differs from the other tiles' (%s); reproject it, or set "
                         "`halo: false` if the scans are unrelated",
                         frame_name(pipeline, section, record).text, usual_name.text);
            record->foreign = true;
            hr_record_fail(record, cause.text);
            hr_ledger_note(ledger, section, record);
        }
    }
}
