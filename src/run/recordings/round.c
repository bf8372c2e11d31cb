#include "run/recordings/round.h"

#include <stdlib.h>

#include "base/log.h"
#include "run/recordings/recordings.h"

static void free_live(hr_wanted_recording *one)
{
    if (one->live)
        free(one->live->details.items);
    free(one->live);
    one->live = NULL;
}

static void end_task(hr_recording_round *round, uint32_t number)
{
    hr_count_recording_task(round, number, -1);
    hr_wanted_recording *one = &round->wanted.items[number];
    if (one->abandoned && one->tasks == 0)
        free_live(one);
}

static void conclude(hr_recording_round *round, hr_wanted_recording *one)
{
    round->ended += !one->abandoned;
    round->progress.inputs_done += !one->abandoned;
    one->abandoned = true;
}

/* Whether there was one. */
static bool take_failure(hr_recording_round *round, hr_wanted_recording *one, hr_status status,
                         const char *cause)
{
    if (hr_stops_the_run(status)) {
        round->coordinator->refused |= status == HR_STEP_UNUSABLE;
        hr_error fault;
        hr_error_set(&fault, "%s: %s", one->record->name, cause);
        hr_stop_for_fault(round->coordinator, fault.text);
        one->abandoned = true;
    } else if (status != HR_OK) {
        hr_record_fail(one->record, cause);
        conclude(round, one);
    }
    return status != HR_OK;
}

static void take_figures(hr_recording_round *round, const hr_wanted_recording *one,
                         hr_message_kind order, hr_report *report)
{
    hr_coordinator *coordinator = round->coordinator;
    double seconds =
        hr_take_work_figures(coordinator, one->pipeline, one->record->name, &report->body);
    coordinator->longest_task = HR_MAX(coordinator->longest_task, seconds);
    round->ranks[report->from].load -= hr_task_weight(hr_pipeline_of(round, one), order);
}

static void take_summaries(hr_recording_round *round, hr_wanted_recording *one, hr_cursor *body)
{
    hr_error error;
    hr_status status = hr_add_summaries(&round->books[one->pipeline], one->record, body, &error);
    take_failure(round, one, status, error.text);
}

static void count_progress(hr_recording_round *round, const hr_wanted_recording *one,
                           size_t segment, size_t segments)
{
    uint64_t rows = one->record->facts.probe.rows;
    round->progress.rows_done += rows * (segment + 1) / segments - rows * segment / segments;
}

static void take_segments(hr_recording_round *round, const hr_cut_report *cut, hr_report *report)
{
    hr_wanted_recording *one = &round->wanted.items[cut->number];
    hr_cut_recording_state *live = one->live =
        hr_alloc(1, sizeof *live + cut->decoding.segments * sizeof(hr_segment));
    live->cut = *cut;
    hr_put(&live->details, report->body.next, report->body.left);
    hr_cursor details = hr_cursor_over(&live->details);
    live->description = hr_take_bytes(&details);
    for (uint32_t i = 0; i < cut->decoding.segments; i++) {
        hr_segment *segment = &live->segments[i];
        *segment = (hr_segment){hr_take_bytes(&details), .rank = -1};
        HR_TAKE(&details, segment->slots);
        HR_TAKE(&details, segment->lacks);
        live->parts_lacking += (size_t)__builtin_popcount(segment->lacks);
        if (!(segment->lacks & HR_LACKS_BODY) && one->retries == 0)
            count_progress(round, one, i, cut->decoding.segments);
    }
    if (live->parts_lacking == 0)
        HR_PUSH(round->ready, cut->number);
    else
        HR_PUSH(round->ranks[report->from].stretches,
                (hr_stretch){cut->number, 0, cut->decoding.segments});
    for (uint32_t i = 1; i < cut->decoding.segments; i++)
        hr_order_seam_if_ready(round, cut->number, i, report->from);
}

static void take_cut(hr_recording_round *round, hr_report *report)
{
    hr_cut_report cut;
    HR_TAKE(&report->body, cut);
    const char *cause = hr_take_text(&report->body);
    hr_wanted_recording *one = &round->wanted.items[cut.number];
    take_figures(round, one, HR_ORDER_CUT, report);
    if (!take_failure(round, one, cut.status, cause)) {
        one->record->facts.content = cut.content;
        if (cut.summarised) {
            take_summaries(round, one, &report->body);
            count_progress(round, one, 0, 1);
            conclude(round, one);
        } else {
            take_segments(round, &cut, report);
        }
    }
    end_task(round, cut.number);
}

static void take_part(hr_recording_round *round, hr_report *report)
{
    hr_segment_report part;
    HR_TAKE(&report->body, part);
    const char *cause = hr_take_text(&report->body);
    hr_wanted_recording *one = &round->wanted.items[part.number];
    bool is_body = report->kind == HR_REPORT_BODY;
    take_figures(round, one, is_body ? HR_ORDER_BODY : HR_ORDER_SEAM, report);
    if (!take_failure(round, one, part.status, cause) && !one->abandoned) {
        hr_segment *segment = &one->live->segments[part.segment];
        segment->lacks &= is_body ? HR_LACKS_SEAM : HR_LACKS_BODY;
        if (is_body) {
            segment->rank = report->from;
            if (one->retries == 0)
                count_progress(round, one, part.segment, one->live->cut.decoding.segments);
            hr_order_seam_if_ready(round, part.number, part.segment, report->from);
            hr_order_seam_if_ready(round, part.number, part.segment + 1, report->from);
        }
        if (--one->live->parts_lacking == 0)
            HR_PUSH(round->ready, part.number);
    }
    end_task(round, part.number);
}

static void retry(hr_recording_round *round, uint32_t number)
{
    hr_wanted_recording *one = &round->wanted.items[number];
    if (one->live->cut.wide_in_result)
        one->record->facts.key = (hr_key){0};
    one->retries++;
    free_live(one);
    for (hr_rank_queue *queue = round->ranks; queue < round->ranks + round->coordinator->ranks;
         queue++)
        for (hr_stretch *stretch = queue->stretches.items;
             stretch < queue->stretches.items + queue->stretches.count; stretch++)
            stretch->end = stretch->number == number ? stretch->first : stretch->end;
    HR_PUSH(round->to_retry, number);
}

static void take_finished(hr_recording_round *round, hr_report *report)
{
    hr_finish_report finished;
    HR_TAKE(&report->body, finished);
    const char *cause = hr_take_text(&report->body), *damage = hr_take_text(&report->body);
    hr_wanted_recording *one = &round->wanted.items[finished.number];
    const hr_pipeline *pipeline = hr_pipeline_of(round, one);
    const hr_judge *judge = &round->judges[one->pipeline];
    round->ranks[report->from].held -= hr_held_to_finish(round, one);
    bool is_done = false;
    if (finished.lost_work && one->retries <= 2 * one->live->cut.decoding.segments)
        retry(round, finished.number);
    else
        is_done = !take_failure(round, one, finished.status, cause);
    if (is_done)
        take_summaries(round, one, &report->body);
    for (size_t i = 0; !is_done && i < pipeline->stages.count; i++)
        hr_take_bytes(&report->body);
    bool has_result = is_done && round->level == pipeline->levels;
    if (has_result) {
        uint64_t outcomes =
            hr_outcome_hashes(&round->books[one->pipeline], one->record)[round->level];
        hr_record_result(judge, one->record, hr_key_for(judge, one->record, outcomes),
                         finished.result, damage);
        hr_order_export(round->coordinator, one->pipeline,
                        (uint32_t)(one->record - judge->section->records.items), report->from);
    }
    if (is_done)
        conclude(round, one);
    end_task(round, finished.number);
    if (has_result && *damage)
        hr_log_warning("%s: %s", one->record->name, damage);
}

static void take_report(hr_recording_round *round, hr_report *report)
{
    if (report->kind == HR_REPORT_CUT) {
        take_cut(round, report);
    } else if (report->kind == HR_REPORT_FINISHED) {
        hr_finish_order order;
        HR_TAKE(&report->body, order);
        const hr_pipeline *pipeline = &round->coordinator->job->pipelines.items[order.pipeline];
        hr_take_work_figures(round->coordinator, order.pipeline, pipeline->name, &report->body);
        round->ranks[report->from].load -= hr_task_weight(pipeline, HR_ORDER_FINISH);
        for (uint32_t i = 0; i < order.recordings; i++)
            take_finished(round, report);
    } else {
        take_part(round, report);
    }
}

static void see_through(hr_recording_round *round)
{
    hr_coordinator *coordinator = round->coordinator;
    round->ranks = HR_NEW(hr_rank_queue, (size_t)coordinator->ranks);
    hr_begin_round(coordinator, 0);
    for (bool changed = true;;) {
        if (changed && !coordinator->stopping)
            hr_hand_out_recordings(round);
        if (round->tasks == 0)
            break;
        hr_progress_show(&round->progress);
        hr_report report;
        changed = hr_next_report(coordinator, &report);
        if (changed)
            take_report(round, &report);
    }
    hr_end_round(coordinator);
    for (size_t i = 0; i < round->wanted.count; i++)
        free_live(&round->wanted.items[i]);
    for (int rank = 0; rank < coordinator->ranks; rank++)
        free(round->ranks[rank].stretches.items);
    free(round->ranks);
    free(round->ready.items);
    free(round->to_retry.items);
}

/* Summaries are wanted of every recording, selected or not, as they share the outcome. */
static void want_recordings(hr_recording_round *round, uint32_t pipeline, bool suspects)
{
    const hr_judge *judge = &round->judges[pipeline];
    const hr_outcome_book *book = &round->books[pipeline];
    bool is_final = round->level == book->pipeline->levels;
    for (size_t i = 0; i < judge->section->records.count; i++) {
        hr_record *record = &judge->section->records.items[i];
        if (record->suspect != suspects)
            continue;
        bool is_wanted =
            is_final
                ? hr_judge_record(judge, record, hr_outcome_hashes(book, record)[round->level]) !=
                      HR_UP_TO_DATE
                : hr_is_workable(record);
        if (is_wanted) {
            HR_PUSH(round->wanted, (hr_wanted_recording){.record = record, .pipeline = pipeline});
            round->progress.rows += record->facts.probe.rows;
        }
    }
}

/* Returns whether it saw all through. */
static bool run_level(hr_coordinator *self, const hr_judge *judges, hr_outcome_book *books,
                      int level)
{
    size_t count = self->job->pipelines.count;
    hr_recording_round round = {self, level, judges, books,
                                .progress = hr_progress_begin("frames", 0, 0)};
    for (int suspects = 1; suspects >= 0; suspects--) {
        round.suspects = round.wanted.count;
        for (uint32_t i = 0; i < count; i++)
            if (books[i].pipeline && level <= books[i].pipeline->levels)
                want_recordings(&round, i, suspects);
    }
    round.progress.inputs = round.wanted.count;
    if (round.wanted.count > 0 && !self->stopping)
        see_through(&round);
    for (size_t i = 0; i < count; i++)
        if (books[i].pipeline && level < books[i].pipeline->levels)
            hr_settle_level(&books[i], level);
    free(round.wanted.items);
    return round.ended == round.wanted.count;
}

bool hr_run_recordings(hr_coordinator *self)
{
    size_t count = self->job->pipelines.count;
    hr_judge *judges = HR_NEW(hr_judge, count);
    hr_outcome_book *books = HR_NEW(hr_outcome_book, count);
    int levels = 0;
    for (size_t i = 0; i < count; i++) {
        const hr_pipeline *pipeline = &self->job->pipelines.items[i];
        if (!pipeline->source->sequence)
            continue;
        judges[i] = hr_judge_of(&self->ledger, self->sections[i], pipeline);
        books[i] = hr_outcome_book_open(pipeline, self->sections[i]);
        levels = HR_MAX(levels, pipeline->levels);
    }
    bool complete = true;
    for (int level = 0; complete && level <= levels; level++)
        complete = run_level(self, judges, books, level);
    for (size_t i = 0; i < count; i++)
        hr_outcome_book_close(&books[i]);
    free(books);
    free(judges);
    return complete;
}
