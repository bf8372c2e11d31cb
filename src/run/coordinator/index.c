#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "formats/index_file.h"
#include "formats/result_file.h"
#include "run/coordinator/coordinator.h"
#include "run/folder/layout.h"
#include "run/folder/ownership.h"
#include "run/objects/joining.h"

/* Covers all that the index shows, so that an unchanged one is left alone. */
static char *index_key(const hr_coordinator *self, bool complete)
{
    const hr_ledger *ledger = &self->ledger;
    uint64_t key = complete;
    for (size_t i = 0; i < self->job->pipelines.count; i++)
        key = hr_hash(&key, sizeof key,
                      hr_hash_text(hr_full_recipe(&self->job->pipelines.items[i])) +
                          self->sections[i]->number);
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        key = hr_hash(&key, sizeof key, hr_hash_text(section->name));
        for (size_t j = 0; j < section->records.count; j++) {
            const hr_record *record = &section->records.items[j];
            const hr_key *own = &record->facts.key;
            uint64_t shown[] = {hr_hash_text(record->name),
                                hr_hash_text(record->error ? record->error : ""),
                                record->facts.state | (uint64_t)record->facts.shard << 8 |
                                    (uint64_t)record->facts.row << 40,
                                own->content,
                                own->recipe,
                                own->neighbours};
            key = hr_hash(shown, sizeof shown, key);
        }
    }
    return hr_format("%016" PRIx64, key);
}

static bool is_current(const char *path, const char *key)
{
    hr_attributes attributes = {0};
    hr_error ignored;
    bool read = hr_result_read_attributes(path, &attributes, &ignored) == HR_OK;
    const char *stored = read ? hr_attributes_find(&attributes, "key") : NULL;
    bool current = stored && hr_equal(stored, key) && hr_result_verify(path, &ignored) == HR_OK;
    hr_attributes_free(&attributes);
    return current;
}

typedef struct {
    const hr_section *section;
    size_t next;
    char *result;
} entry_source;

static hr_index_entry next_entry(void *context)
{
    entry_source *source = context;
    const hr_record *record = &source->section->records.items[source->next++];
    free(source->result);
    source->result = hr_record_result_name(source->section, record);
    bool has_result = hr_record_is_finished(record) || record->facts.state == HR_VANISHED;
    return (hr_index_entry){.path = record->name,
                            .state = hr_state_name(record->facts.state),
                            .result = has_result ? source->result : "",
                            .row = has_result ? record->facts.row : 0,
                            .error = record->error ? record->error : ""};
}

static hr_status add_inputs(hr_index_writer *writer, const hr_section *section, const char *recipe,
                            hr_error *error)
{
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "root", section->relative_root);
    if (recipe)
        hr_attributes_add(&attributes, "options", recipe);
    entry_source source = {.section = section};
    hr_status status = hr_index_add_inputs(writer, section->name, &attributes,
                                           section->records.count, next_entry, &source, error);
    free(source.result);
    hr_attributes_free(&attributes);
    return status;
}

static hr_status add_outcomes(hr_coordinator *self, hr_index_writer *writer, uint32_t number,
                              hr_error *error)
{
    const hr_pipeline *pipeline = &self->job->pipelines.items[number];
    if (pipeline->finder)
        HR_TRY(hr_index_objects(self->job->settings.output, pipeline, self->sections[number],
                                writer, error));
    hr_outcomes outcomes = {0};
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < pipeline->stages.count && status == HR_OK; i++)
        if (pipeline->stages.items[i].scope == HR_SCOPE_PIPELINE &&
            pipeline->stages.items[i].step->conclude)
            status = hr_conclude_stage(self, number, i, &outcomes, error);
    for (size_t i = 0; i < outcomes.count; i++) {
        hr_outcome *outcome = &outcomes.items[i];
        if (status == HR_OK)
            status = hr_index_add_table(writer, pipeline->name, outcome->path, outcome->specs,
                                        &outcome->table, error);
        hr_table_free(&outcome->table);
        free(outcome->path);
    }
    free(outcomes.items);
    return status;
}

static hr_status add_section(hr_coordinator *self, hr_index_writer *writer,
                             const hr_section *section, const char *earlier, bool complete,
                             hr_error *error)
{
    for (uint32_t i = 0; i < self->job->pipelines.count; i++) {
        if (self->sections[i] == section) {
            HR_TRY(
                add_inputs(writer, section, hr_full_recipe(&self->job->pipelines.items[i]), error));
            return complete ? add_outcomes(self, writer, i, error) : HR_OK;
        }
    }
    /* Another job's pipeline. Without an earlier index, its tables come back when that job runs. */
    hr_status status = hr_index_copy_pipeline(writer, earlier, section->name, error);
    return status == HR_BAD_INPUT ? add_inputs(writer, section, NULL, error) : status;
}

static hr_status write_index(hr_coordinator *self, const char *path, const char *key, bool complete,
                             hr_error *error)
{
    char *temporary = hr_private_path(self->job->settings.output, "parts/index");
    hr_index_writer *writer = NULL;
    hr_status status = hr_index_create(temporary, &writer, error);
    for (size_t i = 0; i < self->ledger.sections.count && status == HR_OK; i++)
        status = add_section(self, writer, self->ledger.sections.items[i], path, complete, error);
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "key", key);
    if (status == HR_OK)
        status = hr_index_finish(writer, &attributes, error);
    else
        hr_index_abandon(writer);
    if (status == HR_OK && access(path, F_OK) == 0 && !hr_is_own_file(path))
        status = hr_displace(self->job->settings.output, HR_INDEX_NAME, error);
    if (status == HR_OK)
        status = hr_publish_file(temporary, path, error);
    hr_attributes_free(&attributes);
    free(temporary);
    return status;
}

hr_status hr_write_index(hr_coordinator *self, bool complete, hr_error *error)
{
    char *path = hr_format("%s/" HR_INDEX_NAME, self->job->settings.output);
    char *key = index_key(self, complete);
    hr_status status =
        is_current(path, key) ? HR_OK : write_index(self, path, key, complete, error);
    free(key);
    free(path);
    return status;
}
