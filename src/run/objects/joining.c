#include "run/objects/joining.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "formats/hash.h"
#include "run/coordinator/progress.h"
#include "run/objects/drafts.h"
#include "run/objects/survey.h"

typedef struct {
    hr_coordinator *coordinator;
    const char *output;
    uint32_t pipeline;
    hr_object_survey survey;
    hr_message_kind kind; /* of the orders in hand */
    bool is_alone;        /* likewise */
    hr_indices due, crowded;
    size_t next, outstanding;
    bool wants_drafts, is_unsettled;
    hr_progress progress;
} joining;

/* An empty file that says that the records are as a joining left them, which spares the next run
 * from reading every tile's border. */
static char *mark_path(const joining *self)
{
    const hr_section *section = self->survey.section;
    uint64_t hash = hr_hash_text(self->survey.pipeline->full_recipe);
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        const hr_surveyed_tile *tile = &self->survey.tiles[i];
        uint64_t facts[] = {hr_hash_text(record->name),
                            hr_hash(&record->facts.key, sizeof(hr_key), record->facts.state),
                            hr_hash(&tile->draft.key, sizeof(hr_key), tile->is_drafted),
                            record->selected};
        hash = hr_hash(facts, sizeof facts, hash);
    }
    char *folder = hr_drafts_folder(self->output, section->name);
    char *path = hr_format("%s/%016" PRIx64 ".joined", folder, hash);
    free(folder);
    return path;
}

static bool is_joined(const joining *self)
{
    char *mark = mark_path(self);
    bool exists = access(mark, F_OK) == 0;
    free(mark);
    return exists;
}

/* Without the mark the next run only takes longer. */
static void tidy_up(const joining *self)
{
    const hr_section *section = self->survey.section;
    hr_strings kept = {0};
    for (size_t i = 0; i < self->survey.order.count; i++) {
        uint32_t number = self->survey.order.items[i];
        const hr_record *record = &section->records.items[number];
        hr_key key = self->survey.tiles[number].draft.key;
        if (!hr_result_is_from(record, key))
            HR_PUSH(kept, hr_draft_path(self->output, section->name, record->name, key));
    }
    hr_delete_other_drafts(self->output, section->name, &kept);
    hr_strings_free(&kept);
    char *mark = mark_path(self), *folder = hr_drafts_folder(self->output, section->name);
    hr_error ignored;
    FILE *file = !self->is_unsettled && hr_make_folders(folder, &ignored) == HR_OK
                     ? fopen(mark, "we")
                     : NULL;
    if (file)
        fclose(file);
    free(folder);
    free(mark);
}

static void note(const joining *self, hr_record *record, bool in_flight)
{
    record->facts.in_flight = in_flight;
    hr_ledger_note(&self->coordinator->ledger, self->survey.section, record);
}

static void put_outcome(hr_bytes *message, const hr_section *section,
                        const hr_tile_outcome *outcome)
{
    hr_put_text(message, outcome->partial);
    for (size_t i = 0; i < outcome->verdicts.count; i++)
        HR_PUT(message, outcome->verdicts.items[i]);
    for (size_t i = 0; i < outcome->loans.count; i++) {
        HR_PUT(message, outcome->loans.items[i]);
        hr_put_text(message, section->records.items[outcome->loans.items[i].record].name);
    }
}

static void order_next(joining *self, int rank)
{
    if (self->next == self->due.count || self->coordinator->stopping || self->wants_drafts)
        return;
    hr_object_survey *survey = &self->survey;
    uint32_t number = self->due.items[self->next++];
    hr_record *records = survey->section->records.items, *record = &records[number];
    bool completes = self->kind == HR_ORDER_COMPLETE;
    hr_tile_outcome outcome = completes ? hr_outcome_of_tile(survey, number)
                                        : (hr_tile_outcome){.key = survey->tiles[number].draft.key};
    hr_find_near_tiles(survey, number);
    hr_joining_order order = {self->pipeline,
                              number,
                              outcome.key,
                              record->facts.probe.box,
                              record->facts.probe.rows,
                              survey->near.count,
                              outcome.verdicts.count,
                              outcome.loans.count,
                              self->is_alone};
    hr_bytes message = HR_MESSAGE(self->kind, order);
    hr_put_input(&message, survey->section, record);
    for (size_t i = 0; i < survey->near.count; i++)
        HR_PUT(&message, records[survey->near.items[i]].facts.probe.box);
    if (completes) {
        put_outcome(&message, survey->section, &outcome);
        note(self, record, true);
    }
    hr_tile_outcome_free(&outcome);
    hr_send(self->coordinator, rank, message);
    self->outstanding++;
}

/* Stored work that is damaged is done again, once. */
static void take_failure(joining *self, const hr_joining_report *report, const char *cause)
{
    hr_section *section = self->survey.section;
    uint32_t number = report->status == HR_BAD_INPUT ? report->damaged : report->order.record;
    hr_record *record = &section->records.items[number];
    hr_surveyed_tile *tile = &self->survey.tiles[number];
    if (hr_stops_the_run(report->status)) {
        hr_error fault;
        hr_error_set(&fault, "%s: %s", record->name, cause);
        hr_stop_for_fault(self->coordinator, fault.text);
        return;
    }
    if (!tile->is_drafted)
        return;
    if (report->status == HR_BAD_INPUT && !record->lost_draft) {
        hr_log_warning("%s: what was stored of it is damaged (%s), so it is done again",
                       record->name, cause);
        hr_delete_draft(self->output, section->name, record->name, tile->draft.key);
        record->facts.key = (hr_key){0};
        record->lost_draft = true;
        tile->is_drafted = false;
        hr_record_set_state(record, HR_PENDING, NULL);
    } else {
        hr_record_fail(record, cause);
    }
    /* A tile that only fails to be completed has still lent its pieces. */
    self->wants_drafts |= report->status == HR_BAD_INPUT || self->kind == HR_ORDER_OUTLINE;
    self->is_unsettled = true;
    note(self, record, false);
}

static void take_border(joining *self, hr_joining_report *report, hr_cursor *body, int rank)
{
    hr_bytes bytes = hr_take_bytes(body);
    hr_tile_border border;
    if (hr_take_border(bytes, &border)) {
        hr_add_border(&self->survey, report->order.record, &border);
    } else {
        report->status = HR_BAD_INPUT;
        take_failure(self, report, "its border cannot be read");
    }
    hr_tile_border_free(&border);
    hr_ledger *ledger = &self->coordinator->ledger;
    ledger->last_run.exchanged_bytes += rank != 0 ? bytes.count : 0;
    hr_ledger_add_time(ledger, self->survey.pipeline->finder->step->name, report->seconds);
}

static void take_result(joining *self, const hr_joining_report *report, hr_cursor *body, int rank)
{
    hr_coordinator *coordinator = self->coordinator;
    hr_record *record = &self->survey.section->records.items[report->order.record];
    const char *partial = hr_take_text(body);
    hr_take_work_figures(coordinator, self->pipeline, record->name, body);
    hr_record_set_state(record, *partial ? HR_PARTIAL : HR_DONE, partial);
    record->facts.key = report->order.key;
    record->facts.result = report->result;
    record->facts.has_result = true;
    record->facts.crashes = 0;
    coordinator->ledger.last_run.processed += !record->processed;
    record->processed = true;
    self->is_unsettled |= record->facts.key.neighbours >> 32 == HR_UNSETTLED_OUTCOME;
    hr_delete_draft(self->output, self->survey.section->name, record->name, record->facts.key);
    hr_order_export(coordinator, self->pipeline, report->order.record, rank);
    self->progress.inputs_done++;
    self->progress.rows_done += record->facts.probe.rows;
}

static void take_report(joining *self, hr_report *arrived)
{
    hr_joining_report report;
    HR_TAKE(&arrived->body, report);
    const char *cause = hr_take_text(&arrived->body);
    self->outstanding--;
    self->coordinator->longest_task = HR_MAX(self->coordinator->longest_task, report.seconds);
    if (report.status == HR_NO_MEMORY && self->kind == HR_ORDER_COMPLETE && !report.order.is_alone)
        HR_PUSH(self->crowded, report.order.record);
    else if (report.status != HR_OK)
        take_failure(self, &report, cause);
    else if (self->kind == HR_ORDER_OUTLINE)
        take_border(self, &report, &arrived->body, arrived->from);
    else
        take_result(self, &report, &arrived->body, arrived->from);
    if (self->kind == HR_ORDER_COMPLETE)
        note(self, &self->survey.section->records.items[report.order.record], false);
}

/* Returns whether all that was due has been done. */
static bool see_through(joining *self, hr_message_kind kind, bool is_alone)
{
    hr_coordinator *coordinator = self->coordinator;
    self->kind = kind;
    self->is_alone = is_alone;
    self->next = 0;
    hr_begin_round(coordinator, 0);
    for (int i = 0; i < (is_alone ? 1 : HR_JOINING_TASKS_PER_RANK); i++)
        for (int rank = 0; rank < coordinator->ranks; rank++)
            order_next(self, rank);
    while (self->outstanding > 0) {
        if (kind == HR_ORDER_COMPLETE)
            hr_progress_show(&self->progress);
        hr_report report;
        if (!hr_next_report(coordinator, &report))
            continue;
        take_report(self, &report);
        coordinator->computed_any |= kind == HR_ORDER_COMPLETE;
        order_next(self, report.from);
    }
    hr_end_round(coordinator);
    return self->next == self->due.count && !self->wants_drafts && !coordinator->faulted;
}

static bool complete_tiles(joining *self)
{
    if (!see_through(self, HR_ORDER_COMPLETE, self->due.count <= (size_t)self->coordinator->ranks))
        return false;
    self->due.count = 0;
    for (size_t i = 0; i < self->crowded.count; i++)
        HR_PUSH(self->due, self->crowded.items[i]);
    return self->due.count == 0 || see_through(self, HR_ORDER_COMPLETE, true);
}

static void list_tiles_with_neighbours(joining *self)
{
    for (size_t i = 0; i < self->survey.order.count; i++) {
        hr_find_near_tiles(&self->survey, self->survey.order.items[i]);
        if (self->survey.near.count > 0)
            HR_PUSH(self->due, self->survey.order.items[i]);
    }
}

static void list_tiles_out_of_date(joining *self)
{
    hr_object_survey *survey = &self->survey;
    uint64_t rows = 0;
    self->due.count = 0;
    for (size_t i = 0; i < survey->order.count; i++) {
        uint32_t number = survey->order.items[i];
        hr_record *record = &survey->section->records.items[number];
        hr_tile_outcome outcome = hr_outcome_of_tile(survey, number);
        hr_state earlier = record->facts.state;
        if (memcmp(&outcome.key, &record->facts.key, sizeof outcome.key) == 0) {
            hr_record_set_state(record, *outcome.partial ? HR_PARTIAL : HR_DONE, outcome.partial);
        } else {
            hr_record_set_state(record, HR_PENDING, NULL);
            rows += record->selected ? record->facts.probe.rows : 0;
            if (record->selected)
                HR_PUSH(self->due, number);
        }
        if (record->facts.state != earlier)
            note(self, record, false);
        hr_tile_outcome_free(&outcome);
    }
    self->progress = hr_progress_begin(survey->pipeline->source->table, self->due.count, rows);
}

static hr_joining_end join(joining *self)
{
    const hr_pipeline *pipeline = self->survey.pipeline;
    const char *objects = hr_finder_of(pipeline)->table;
    if (is_joined(self))
        return HR_JOINED;
    if (self->coordinator->options->dry_run) {
        printf("%s: its %s would be joined, and the tiles whose share of them changes written\n",
               pipeline->name, objects);
        return HR_JOINED;
    }
    list_tiles_with_neighbours(self);
    if (see_through(self, HR_ORDER_OUTLINE, false) &&
        !(self->wants_drafts = hr_form_groups(&self->survey))) {
        list_tiles_out_of_date(self);
        if (self->due.count > 0)
            hr_log("%s: %s joined; %zu tile%s to complete", pipeline->name, objects,
                   self->due.count, hr_plural(self->due.count));
        if (complete_tiles(self)) {
            tidy_up(self);
            return HR_JOINED;
        }
    }
    return self->coordinator->stopping ? HR_JOINING_STOPPED : HR_WANTS_DRAFTS;
}

hr_joining_end hr_join_objects(hr_coordinator *coordinator)
{
    hr_joining_end end = HR_JOINED;
    for (uint32_t i = 0; i < coordinator->job->pipelines.count && end == HR_JOINED; i++) {
        const hr_pipeline *pipeline = &coordinator->job->pipelines.items[i];
        if (!pipeline->finder)
            continue;
        joining self = {coordinator, coordinator->job->settings.output, .pipeline = i};
        hr_object_survey_begin(&self.survey, self.output, pipeline, coordinator->sections[i]);
        end = join(&self);
        hr_object_survey_free(&self.survey);
        free(self.due.items);
        free(self.crowded.items);
    }
    return end;
}
