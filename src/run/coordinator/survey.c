#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "formats/hash.h"
#include "run/coordinator/coordinator.h"
#include "run/export/manifest.h"
#include "run/folder/crash_notes.h"
#include "run/folder/layout.h"
#include "run/folder/ownership.h"
#include "run/objects/drafts.h"
#include "run/plan/frames.h"
#include "run/plan/inventory.h"
#include "run/recordings/storage.h"
#include "run/shards/shards.h"

/* Enough to hide the time that messages take, where examining is only reading a header. */
enum { EXAMINATIONS_PER_THREAD = 32 };

static void take_probe(hr_facts *facts, const hr_examined_report *report)
{
    /* The same content keeps its true box, and stays broken if it was. */
    bool same = report->content != 0 && report->content == facts->content;
    hr_box box = same ? facts->probe.box : report->probe.box;
    facts->probe = report->probe;
    facts->probe.box = box;
    facts->probed = true;
    facts->broken &= same;
    facts->content = 0;
}

/* Whatever is not moved keeps its old stamp in the ledger, and so is inspected again. */
static void clear_result_s_place(hr_coordinator *self, const hr_pipeline *pipeline,
                                 hr_record *record, hr_finding finding)
{
    char *name = hr_result_name(pipeline->name, record->name);
    hr_error error;
    record->facts.key = (hr_key){0};
    if (finding == HR_RESULT_UNRECOGNISED && !record->facts.has_result) {
        hr_error_set(&error, "%s is in the way, and Harrow did not write it; move or delete it",
                     name);
        hr_record_fail(record, error.text);
    } else if (record->selected && !self->options->dry_run) {
        if (hr_displace(self->job->settings.output, name, &error) == HR_OK)
            record->facts.has_result = false;
        else
            hr_stop_for_fault(self, error.text);
    }
    free(name);
}

static void take_result(const hr_pipeline *pipeline, hr_record *record,
                        const hr_examined_report *report)
{
    hr_facts *facts = &record->facts;
    facts->has_result = true;
    facts->cut_short = report->cut_short;
    facts->result = report->result;
    facts->key = report->key;
    if (facts->content != 0 && facts->key.content == facts->content &&
        facts->key.recipe == hr_recipe_with_companions(hr_hash_text(pipeline->recipe), record))
        facts->probe.box = report->box;
}

static void take_examination(hr_coordinator *self, hr_cursor *body)
{
    hr_examined_report report;
    HR_TAKE(body, report);
    const hr_pipeline *pipeline = &self->job->pipelines.items[report.order.pipeline];
    hr_section *section = self->sections[report.order.pipeline];
    hr_record *record = &section->records.items[report.order.record];
    hr_facts *facts = &record->facts;
    const char *cause = hr_take_text(body);
    if (report.status != HR_OK && !report.companion_failed) {
        /* Its last known box stays, so that its neighbours are known to be partial. */
        facts->probed = facts->content = 0;
        facts->broken = true;
        hr_record_fail(record, cause);
    } else {
        if (report.order.needs & HR_NEEDS_PROBE)
            take_probe(facts, &report);
        if (report.order.needs & HR_NEEDS_HASH)
            facts->content = report.content;
        memcpy(record->companions, report.companions, sizeof record->companions);
        hr_select_record(pipeline, section, record);
        if (report.companion_failed)
            hr_record_fail(record, cause);
    }
    if (report.order.needs & HR_NEEDS_INSPECTION) {
        if (report.finding == HR_RESULT_WHOLE)
            take_result(pipeline, record, &report);
        else
            clear_result_s_place(self, pipeline, record, report.finding);
    }
    hr_ledger_note(&self->ledger, section, record);
}

typedef struct {
    uint32_t pipeline, next;
    const uint8_t *needs;
    size_t outstanding;
} examination;

static void order_examination(hr_coordinator *self, examination *state, int rank)
{
    const hr_section *section = self->sections[state->pipeline];
    while (state->next < section->records.count && !state->needs[state->next])
        state->next++;
    if (state->next == section->records.count || self->stopping)
        return;
    hr_examine_order order = {state->pipeline, state->next, state->needs[state->next],
                              self->options->dry_run};
    hr_bytes message = HR_MESSAGE(HR_ORDER_EXAMINE, order);
    hr_put_input(&message, section, &section->records.items[state->next++]);
    hr_send(self, rank, message);
    state->outstanding++;
}

static void examine(hr_coordinator *self, uint32_t pipeline, const uint8_t *needs)
{
    examination state = {.pipeline = pipeline, .needs = needs};
    for (int i = 0; i < EXAMINATIONS_PER_THREAD * self->offers[0].threads; i++)
        for (int rank = 0; rank < self->ranks; rank++)
            order_examination(self, &state, rank);
    while (state.outstanding > 0) {
        hr_report report;
        if (!hr_next_report(self, &report))
            continue;
        state.outstanding--;
        take_examination(self, &report.body);
        order_examination(self, &state, report.from);
    }
}

/* Once there is a ledger, an unreadable index may be Harrow's own, damaged, and is displaced. */
static hr_status refuse_foreign_index(const hr_coordinator *self, hr_error *error)
{
    char *path = hr_format("%s/" HR_INDEX_NAME, self->job->settings.output);
    hr_status status = HR_OK;
    if (!self->ledger.existed && access(path, F_OK) == 0 && !hr_is_own_file(path))
        status =
            HR_FAIL(error, HR_BAD_USAGE,
                    "%s is in the way, and Harrow did not write it; move it, or choose another "
                    "output folder",
                    path);
    free(path);
    return status;
}

static hr_status lock_folder(hr_coordinator *self, hr_error *error)
{
    if (self->lock || self->options->dry_run)
        return HR_OK;
    return hr_lock_take(self->job->settings.output, &self->lock, error);
}

/* A new folder is made only once the inputs are known to be in order. */
static hr_status open_folder_and_list(hr_coordinator *self, hr_error *error)
{
    const char *output = self->job->settings.output;
    char *lock = hr_private_path(output, "lock");
    bool used_before = access(lock, F_OK) == 0;
    free(lock);
    if (used_before)
        HR_TRY(lock_folder(self, error));
    HR_TRY(hr_ledger_read(output, &self->ledger, error));
    HR_TRY(refuse_foreign_index(self, error));
    hr_read_crash_notes(output, &self->ledger);
    for (size_t i = 0; i < self->job->pipelines.count; i++) {
        const hr_pipeline *pipeline = &self->job->pipelines.items[i];
        self->sections[i] = hr_ledger_section(&self->ledger, pipeline->name);
        if (pipeline->source->stills)
            hr_survey_shards(self, self->sections[i]);
        else if (!self->ledger.whole || !self->sections[i]->root)
            hr_recover_records(output, self->sections[i]);
        HR_TRY(hr_list_records(pipeline, output, self->sections[i], error));
    }
    return lock_folder(self, error);
}

static hr_status refuse_to_prune_most(const hr_section *section, hr_error *error)
{
    size_t results = 0, vanished = 0;
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_facts *facts = &section->records.items[i].facts;
        results += facts->has_result;
        vanished += facts->has_result && facts->state == HR_VANISHED;
    }
    if (2 * vanished <= results)
        return HR_OK;
    return HR_FAIL(
        error, HR_BAD_USAGE,
        "--prune would delete %zu of the %zu results of '%s'; if their inputs are really "
        "gone from %s, add --force",
        vanished, results, section->name, section->root);
}

static hr_status prune(hr_coordinator *self, hr_error *error)
{
    for (size_t i = 0; i < self->job->pipelines.count && !self->options->force; i++)
        HR_TRY(refuse_to_prune_most(self->sections[i], error));
    if (self->options->dry_run)
        return HR_OK;
    size_t deleted = 0;
    for (size_t i = 0; i < self->job->pipelines.count; i++)
        if (self->job->pipelines.items[i].source->stills)
            deleted += hr_prune_shards(self->sections[i]);
        else if (hr_prune_exports(self->job->settings.output, self->sections[i], error) != HR_OK ||
                 hr_prune_records(self->job->settings.output, self->sections[i], &deleted, error) !=
                     HR_OK)
            hr_stop_for_fault(self, error->text);
    hr_log("pruned %zu result%s of vanished inputs", deleted, hr_plural(deleted));
    return HR_OK;
}

static void forgive_crashes(hr_section *section)
{
    for (size_t i = 0; i < section->records.count; i++)
        if (section->records.items[i].listed)
            section->records.items[i].facts.crashes = 0;
}

/* Through the ledger, so that a forced run that is stopped is resumed without --force. Whether
 * `only`'s box selects a new or changed input is known only once that has been examined. */
static void forget_keys(hr_coordinator *self, size_t pipeline)
{
    hr_section *section = self->sections[pipeline];
    bool has_box = self->job->pipelines.items[pipeline].only.has_box;
    for (size_t i = 0; hr_redoes_everything(self) && i < section->records.count; i++) {
        hr_record *record = &section->records.items[i];
        if (record->selected && (record->facts.probed || !has_box)) {
            record->facts.key = (hr_key){0};
            if (self->job->pipelines.items[pipeline].source->sequence && !self->options->dry_run)
                hr_forget_parts(self->job->settings.output, section->name, record->name);
            hr_ledger_note(&self->ledger, section, record);
        }
    }
}

/* Before any input is opened, so that one which crashes its rank has a record to be blamed on. */
static void write_first_snapshot(hr_coordinator *self)
{
    hr_error error;
    const char *output = self->job->settings.output;
    if (hr_ledger_write_snapshot(&self->ledger, output, &error) != HR_OK) {
        hr_stop_for_fault(self, error.text);
        return;
    }
    hr_delete_crash_notes(output);
    for (size_t i = 0; i < self->job->pipelines.count; i++)
        hr_note_blamed_recipe(output, self->sections[i],
                              hr_full_recipe(&self->job->pipelines.items[i]));
}

static void examine_all(hr_coordinator *self, uint8_t *const *needs)
{
    for (size_t i = 0; i < self->job->pipelines.count; i++) {
        hr_forget_vanished(self->sections[i], needs[i]);
        forget_keys(self, i);
        if (!self->options->dry_run &&
            (hr_redoes_everything(self) || !self->job->pipelines.items[i].finder))
            hr_delete_other_drafts(self->job->settings.output, self->sections[i]->name, NULL);
    }
    self->ledger.last_run = (hr_run_figures){0};
    self->ledger.step_times.count = 0;
    hr_note_figures(self);
    if (!self->options->dry_run)
        write_first_snapshot(self);
    for (uint32_t i = 0; i < self->job->pipelines.count; i++) {
        examine(self, i, needs[i]);
        if (self->stopping)
            return;
        if (hr_is_of_tiles(&self->job->pipelines.items[i]))
            hr_fail_foreign_frames(&self->job->pipelines.items[i], &self->ledger,
                                   self->sections[i]);
        forget_keys(self, i);
    }
}

hr_status hr_survey(hr_coordinator *self, hr_error *error)
{
    HR_TRY(open_folder_and_list(self, error));
    size_t count = self->job->pipelines.count;
    uint8_t **needs = HR_NEW(uint8_t *, count);
    for (size_t i = 0; i < count; i++) {
        if (hr_redoes_everything(self))
            forgive_crashes(self->sections[i]);
        hr_forgive_other_recipes(self->job->settings.output, self->sections[i],
                                 hr_full_recipe(&self->job->pipelines.items[i]));
        needs[i] = hr_stat_records(&self->job->pipelines.items[i], self->job->settings.output,
                                   self->sections[i], hr_worker_pool(self->worker));
    }
    hr_status status = self->options->prune ? prune(self, error) : HR_OK;
    if (status == HR_OK)
        examine_all(self, needs);
    for (size_t i = 0; i < count; i++)
        free(needs[i]);
    free(needs);
    return status;
}
