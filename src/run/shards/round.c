/* Giving images their shards, and seeing the writing of those through. */
#include <stdlib.h>

#include "run/coordinator/progress.h"
#include "run/plan/inventory.h"
#include "run/plan/judge.h"
#include "run/shards/messages.h"
#include "run/shards/shards.h"

/* Enough shards to keep this many ranks busy, until they reach their largest size. */
enum { SPREAD = 64, LARGEST_USUAL_SHARD = 1024 };

static size_t usual_shard_size(size_t images)
{
    size_t size = 1;
    while (size < LARGEST_USUAL_SHARD && 2 * size * SPREAD <= images)
        size *= 2;
    return size;
}

static bool awaits_shard(const hr_record *record)
{
    return record->facts.shard == 0 && record->selected && hr_is_workable(record);
}

static bool assign_shards(hr_section *section, const hr_pipeline *pipeline)
{
    size_t images = 0, last = section->last_shard;
    for (size_t i = 0; i < section->records.count; i++) {
        images += awaits_shard(&section->records.items[i]);
        last = HR_MAX(last, section->records.items[i].facts.shard);
    }
    size_t size = pipeline->shard ? pipeline->shard : usual_shard_size(images);
    for (size_t i = 0, assigned = 0; i < section->records.count; i++)
        if (awaits_shard(&section->records.items[i]))
            section->records.items[i].facts.shard = (uint32_t)(last + 1 + assigned++ / size);
    return images > 0;
}

typedef struct {
    hr_record *record;
    hr_row_action action;
} member;

typedef struct {
    uint32_t pipeline;
    size_t first_member, members, decodes;
    bool has_suspect;
} shard_work;

typedef struct {
    hr_coordinator *coordinator;
    hr_judge *judges; /* for each pipeline */
    HR_LIST(member) members;
    HR_LIST(shard_work) shards;
    size_t next, ended, unfinished;
    int *tasks; /* on each rank */
    hr_progress progress;
} shard_round;

static int by_shard_then_name(const void *a, const void *b)
{
    const hr_record *first = ((const member *)a)->record, *second = ((const member *)b)->record;
    if (first->facts.shard != second->facts.shard)
        return first->facts.shard < second->facts.shard ? -1 : 1;
    return (first > second) - (first < second);
}

/* Sets what is to be done for it if its shard is written, and returns whether that is called for. A
 * shard has one recipe, so a row made with another cannot be copied. */
static bool choose_action(const hr_judge *judge, member *one)
{
    const hr_facts *facts = &one->record->facts;
    bool is_stale = hr_judge_record(judge, one->record, 0) != HR_UP_TO_DATE;
    bool is_pruned = facts->state == HR_VANISHED && facts->key.content == 0;
    bool must_go =
        facts->has_result && (is_pruned || (one->record->failed_now && one->record->selected));
    if (!is_stale && !must_go && facts->has_result && facts->key.recipe == judge->recipe)
        one->action = HR_COPY_ROW;
    else
        one->action = is_stale || (facts->has_result && hr_is_workable(one->record)) ? HR_DECODE_ROW
                                                                                     : HR_DROP_ROW;
    return is_stale || must_go;
}

static void plan_pipeline(shard_round *self, uint32_t pipeline)
{
    const hr_judge *judge = &self->judges[pipeline];
    size_t next = self->members.count;
    for (size_t i = 0; i < judge->section->records.count; i++)
        if (judge->section->records.items[i].facts.shard)
            HR_PUSH(self->members, (member){.record = &judge->section->records.items[i]});
    member *members = self->members.items;
    if (next < self->members.count)
        qsort(members + next, self->members.count - next, sizeof *members, by_shard_then_name);
    while (next < self->members.count) {
        shard_work work = {.pipeline = pipeline, .first_member = next};
        bool called_for = false;
        for (uint32_t id = members[next].record->facts.shard;
             next < self->members.count && members[next].record->facts.shard == id; next++) {
            called_for |= choose_action(judge, &members[next]);
            work.members++;
            work.decodes += members[next].action == HR_DECODE_ROW;
            work.has_suspect |=
                members[next].action == HR_DECODE_ROW && members[next].record->suspect;
        }
        if (called_for) {
            HR_PUSH(self->shards, work);
            self->progress.inputs += work.decodes;
        }
    }
}

static void order_shard(shard_round *self, int rank)
{
    const shard_work *work = &self->shards.items[self->next];
    const hr_judge *judge = &self->judges[work->pipeline];
    const member *members = self->members.items + work->first_member;
    hr_shard_order order = {work->pipeline, members->record->facts.shard, (uint32_t)work->members,
                            (uint32_t)self->next++, work->has_suspect};
    hr_bytes message = HR_MESSAGE(HR_ORDER_SHARD, order);
    hr_put_text(&message, judge->section->root);
    for (const member *one = members; one < members + work->members; one++) {
        hr_facts *facts = &one->record->facts;
        hr_member_order own = {one->action, facts->has_result ? (int64_t)facts->row : HR_NO_ROW};
        HR_PUT(&message, own);
        hr_put_text(&message, one->record->name);
        if (one->action == HR_DECODE_ROW) {
            facts->in_flight = true;
            hr_ledger_note(judge->ledger, judge->section, one->record);
        }
    }
    hr_send(self->coordinator, rank, message);
    self->tasks[rank]++;
}

/* A shard for each thread and one to go on with, dealt in turn so that a few reach every rank. */
static void hand_out(shard_round *self)
{
    const hr_coordinator *coordinator = self->coordinator;
    for (bool gave = true; gave;) {
        gave = false;
        for (int rank = 0; rank < coordinator->ranks && self->next < self->shards.count; rank++) {
            bool is_last_lap = self->shards.count - self->next <= (size_t)coordinator->ranks;
            if (self->tasks[rank] < coordinator->offers[rank].threads + !is_last_lap) {
                order_shard(self, rank);
                gave = true;
            }
        }
    }
}

static void take_member(shard_round *self, const hr_judge *judge, const member *one,
                        hr_stamp result, hr_cursor *body)
{
    hr_member_report report;
    HR_TAKE(body, report);
    const char *cause = hr_take_text(body);
    hr_record *record = one->record;
    hr_facts *facts = &record->facts;
    facts->has_result = report.row != HR_NO_ROW;
    facts->row = (uint32_t)HR_MAX(report.row, 0);
    facts->result = result;
    if (!facts->has_result)
        facts->key = (hr_key){0};
    if (one->action != HR_DECODE_ROW)
        return;
    facts->content = report.content;
    facts->probed = report.content != 0;
    if (facts->has_result)
        hr_record_result(judge, record, hr_key_for(judge, record, 0), result, "");
    else if (report.status != HR_OK)
        hr_record_fail(record, cause);
    else
        self->unfinished++;
}

/* The old shard is most likely damaged, so the next run copies nothing from it. */
static void fail_member(const member *one, const char *cause)
{
    one->record->facts.key = (hr_key){0};
    if (one->action != HR_DROP_ROW && one->record->facts.state != HR_VANISHED)
        hr_record_fail(one->record, cause);
}

static void take_report(shard_round *self, hr_report *arrived)
{
    hr_coordinator *coordinator = self->coordinator;
    hr_shard_report report;
    HR_TAKE(&arrived->body, report);
    const char *cause = hr_take_text(&arrived->body);
    const shard_work *work = &self->shards.items[report.number];
    const hr_judge *judge = &self->judges[work->pipeline];
    const member *members = self->members.items + work->first_member;
    hr_take_work_figures(coordinator, work->pipeline, members->record->name, &arrived->body);
    bool is_fault = hr_stops_the_run(report.status);
    coordinator->refused |= report.status == HR_STEP_UNUSABLE;
    if (is_fault)
        hr_stop_for_fault(coordinator, cause);
    for (const member *one = members; one < members + work->members; one++) {
        one->record->facts.in_flight = false;
        if (report.status == HR_OK)
            take_member(self, judge, one, report.result, &arrived->body);
        else if (!is_fault)
            fail_member(one, cause);
        hr_ledger_note(judge->ledger, judge->section, one->record);
    }
    self->unfinished += is_fault;
    self->progress.rows_done = self->progress.inputs_done += work->decodes;
    self->tasks[arrived->from]--;
    self->ended++;
}

static void see_through(shard_round *self)
{
    hr_coordinator *coordinator = self->coordinator;
    hr_begin_round(coordinator, 0);
    /* A shard can end after any batch, so the clock may stop the round at any time. */
    coordinator->computed_any = true;
    for (bool told = false;;) {
        if (!coordinator->stopping)
            hand_out(self);
        else if (!told)
            hr_send_to_all(coordinator, HR_ORDER_WIND_UP, NULL, 0);
        told = coordinator->stopping;
        if (self->ended == self->next)
            break;
        hr_progress_show(&self->progress);
        hr_report report;
        if (hr_next_report(coordinator, &report))
            take_report(self, &report);
    }
    hr_end_round(coordinator);
}

static void write_snapshot(hr_coordinator *self)
{
    hr_error error;
    if (hr_ledger_write_snapshot(&self->ledger, self->job->settings.output, &error) != HR_OK)
        hr_stop_for_fault(self, error.text);
}

bool hr_run_shards(hr_coordinator *self)
{
    const hr_job *job = self->job;
    shard_round round = {.coordinator = self,
                         .judges = HR_NEW(hr_judge, job->pipelines.count),
                         .tasks = HR_NEW(int, (size_t)self->ranks),
                         .progress = hr_progress_begin("images", 0, 0)};
    bool assigned = false;
    for (uint32_t i = 0; i < job->pipelines.count; i++) {
        if (!job->pipelines.items[i].source->stills)
            continue;
        round.judges[i] = hr_judge_of(&self->ledger, self->sections[i], &job->pipelines.items[i]);
        assigned |= assign_shards(self->sections[i], &job->pipelines.items[i]);
        plan_pipeline(&round, i);
    }
    round.progress.rows = round.progress.inputs;
    /* Before any is written, so that a resumed run ends with the same shards. */
    if (assigned)
        write_snapshot(self);
    if (round.shards.count > 0 && !self->stopping)
        see_through(&round);
    for (size_t i = 0; self->options->prune && round.ended > 0 && i < job->pipelines.count; i++)
        hr_forget_vanished(self->sections[i], NULL);
    if (self->options->prune && round.ended > 0)
        write_snapshot(self);
    free(round.members.items);
    free(round.shards.items);
    free(round.tasks);
    free(round.judges);
    return round.ended == round.shards.count && round.unfinished == 0;
}
