#include "run/coordinator/round.h"

#include <stdlib.h>

#include "base/log.h"
#include "run/plan/budget.h"

static hr_round_input input_of_unit(const hr_round *round, uint32_t unit)
{
    return hr_round_item(round, hr_schedule_item_of(round->schedule, unit));
}

static void abandon(hr_round *round, const hr_round_input *input)
{
    if (input->live->awaits_result)
        round->progress.inputs--;
    input->live->abandoned = true;
    input->live->awaits_result = false;
    hr_schedule_give_up(round->schedule, input->number);
}

/* Whether the failure was the input's own. */
static bool take_failure(hr_round *round, const hr_round_input *input, hr_status status,
                         const char *cause)
{
    abandon(round, input);
    if (hr_stops_the_run(status)) {
        round->coordinator->refused |= status == HR_STEP_UNUSABLE;
        hr_error fault;
        hr_error_set(&fault, "%s: %s", input->record->name, cause);
        hr_stop_for_fault(round->coordinator, fault.text);
        return false;
    }
    hr_record_fail(input->record, cause);
    return true;
}

static void take_time(hr_round *round, const char *step, double seconds)
{
    hr_ledger_add_time(&round->coordinator->ledger, step, seconds);
}

/* Returns their sum. */
static double take_stage_times(hr_round *round, const hr_round_input *input, hr_cursor *body)
{
    double total = 0;
    for (size_t i = 0; i < input->pipeline->stages.count; i++) {
        double seconds;
        HR_TAKE(body, seconds);
        take_time(round, input->pipeline->stages.items[i].step->name, seconds);
        total += seconds;
    }
    return total;
}

static void take_fallback(const hr_round *round, const hr_round_input *input)
{
    if (round->coordinator->ledger.last_run.cpu_fallbacks++ == 0)
        hr_log_warning(
            "%s: out of GPU memory even in the smallest blocks, so it fell back to the CPU",
            input->record->name);
}

/* Neighbours were found, and their rims cut, by the box that the header claimed. An input that
 * turns out to lie beyond it is left for the next round, which is planned from the true box. */
static void take_true_box(hr_round *round, const hr_round_input *input)
{
    hr_facts *facts = &input->record->facts;
    hr_box box = hr_box_empty();
    for (uint32_t part = 0; part < input->item->parts; part++)
        box = hr_box_union(box, input->live->parts[part].box);
    if (!hr_box_within(box, facts->probe.box)) {
        hr_log_warning("%s: its header's bounds are wrong; using the true ones",
                       input->record->name);
        if (input->pipeline->halo > 0)
            abandon(round, input);
    }
    facts->probe.box = box;
    facts->broken = false;
}

static void choose_regions(const hr_round_input *input)
{
    hr_live_input *live = input->live;
    uint32_t parts = input->item->parts;
    double reach = hr_pipeline_reach(input->pipeline);
    if (!live->samples || reach == 0 ||
        !(input->pipeline->by_area || hr_ranges_overlap(live->samples, live->halos, parts)))
        return;
    live->cuts = HR_NEW(hr_cut, parts - 1);
    hr_cut_regions(live->samples, parts, live->cuts);
    for (uint32_t i = 0; i < parts; i++) {
        hr_box region = hr_region_box(live->cuts, parts, i, input->record->facts.probe.box);
        live->halos[i] = hr_footprint_of_box(hr_box_grown(region, reach));
    }
}

static void take_first_load(hr_round *round, const hr_round_input *input,
                            const hr_loaded_report *report, hr_cursor *samples)
{
    hr_live_input *live = input->live;
    size_t part = report->unit - input->first_unit, parts = input->item->parts;
    live->parts[part].box = report->box;
    live->halos[part] = report->halo;
    if (report->content)
        input->record->facts.content = report->content;
    if (parts > 1 && input->item->wanted) {
        live->samples =
            live->samples ? live->samples : HR_NEW(hr_sample, parts * HR_SAMPLES_PER_PART);
        hr_take(samples, &live->samples[part * HR_SAMPLES_PER_PART],
                HR_SAMPLES_PER_PART * sizeof(hr_sample));
    }
    if (++live->loaded_parts < parts || live->load_failed)
        return;
    take_true_box(round, input);
    choose_regions(input);
    free(live->samples);
    live->samples = NULL;
}

static void take_load(hr_round *round, hr_cursor *body)
{
    hr_loaded_report report;
    HR_TAKE(body, report);
    const char *cause = hr_take_text(body);
    hr_round_input input = input_of_unit(round, report.unit);
    bool first = input.live->loaded_parts < input.item->parts;
    if (report.status != HR_OK) {
        /* After a second load the rim is still there to lend. */
        bool own_fault = take_failure(round, &input, report.status, cause);
        input.record->facts.broken |= first && own_fault;
        input.live->load_failed = true;
    }
    /* The ledger lists times in the order in which it first hears of them. */
    take_time(round, "read", 0);
    take_time(round, "read", report.seconds - take_stage_times(round, &input, body));
    if (report.fell_back)
        take_fallback(round, &input);
    if (first)
        take_first_load(round, &input, &report, body);
    hr_coordinator *coordinator = round->coordinator;
    coordinator->ledger.last_run.decodes += 1.0 / input.item->parts;
    coordinator->longest_task = HR_MAX(coordinator->longest_task, report.seconds);
    if (coordinator->stopping && !first)
        abandon(round, &input);
    hr_round_count_task(round, &input, -1);
    hr_schedule_ended(round->schedule, report.unit);
    hr_round_retire(round, input.number);
}

static void take_figures(hr_round *round, const hr_round_input *input,
                         const hr_stored_report *report, hr_cursor *stage_seconds)
{
    hr_coordinator *coordinator = round->coordinator;
    hr_run_figures *figures = &coordinator->ledger.last_run;
    figures->decodes += report->decodes;
    figures->exchanged_bytes += report->exchanged_bytes;
    if (report->lost_borders && !figures->lost_borders)
        hr_log_warning("%s: a border did not arrive, so its neighbour's file was read instead",
                       input->record->name);
    figures->lost_borders += report->lost_borders;
    if (report->fell_back)
        take_fallback(round, input);

    double total = report->read_seconds + report->write_seconds;
    take_time(round, "read", report->read_seconds);
    if (report->computed)
        total += take_stage_times(round, input, stage_seconds);
    take_time(round, "write", report->write_seconds);
    coordinator->longest_task = HR_MAX(coordinator->longest_task, total);
}

static void take_stored(hr_round *round, hr_cursor *body)
{
    hr_stored_report report;
    HR_TAKE(body, report);
    const char *cause = hr_take_text(body);
    hr_round_input input = input_of_unit(round, report.unit);
    hr_piece piece = hr_round_piece(&input, report.unit);
    take_figures(round, &input, &report, body);
    if (report.status != HR_OK) {
        take_failure(round, &input, report.status, cause);
    } else {
        input.live->parts[piece.part].storage = report.stashed ? HR_STASHED : HR_APPENDED;
        input.live->stored_parts += report.computed;
        bool was_region = piece.in_regions && report.computed;
        hr_dispatch_append(round, &input,
                           was_region ? input.first_unit : report.unit + !report.stashed);
    }
    /* The task that appends the last part goes on to publish the result. */
    if (report.status != HR_OK || report.stashed || piece.part + 1 < piece.parts)
        hr_round_count_task(round, &input, -1);
    if (report.computed) {
        round->progress.rows_done += piece.rows;
        hr_schedule_ended(round->schedule, report.unit);
    }
    hr_round_retire(round, input.number);
}

static void take_publication(hr_round *round, hr_cursor *body, int rank)
{
    hr_published_report report;
    HR_TAKE(body, report);
    hr_round_input input = input_of_unit(round, report.unit);
    hr_facts *facts = &input.record->facts;
    if (report.status == HR_OK && input.pipeline->finder) {
        input.live->awaits_result = false;
        hr_record_set_state(input.record, HR_PENDING, NULL);
        round->progress.inputs_done++;
    } else if (report.status == HR_OK) {
        facts->key = input.live->key.key;
        facts->result = report.result;
        facts->has_result = true;
        facts->crashes = 0;
        round->coordinator->ledger.last_run.processed += !input.record->processed;
        input.record->processed = true;
        input.live->awaits_result = false;
        hr_record_finish(input.record, &input.live->key);
        hr_order_export(round->coordinator, input.item->pipeline, input.item->record, rank);
        round->progress.inputs_done++;
    } else {
        take_failure(round, &input, report.status, hr_take_text(body));
    }
    hr_round_count_task(round, &input, -1);
    hr_round_retire(round, input.number);
}

static void see_through(hr_round *round)
{
    for (bool changed = true;;) {
        if (changed && !round->coordinator->stopping)
            hr_schedule_hand_out(round->schedule);
        if (round->tasks == 0)
            return;
        hr_progress_show(&round->progress);
        hr_report report;
        changed = hr_next_report(round->coordinator, &report);
        if (!changed)
            continue;
        if (report.kind == HR_REPORT_LOADED)
            take_load(round, &report.body);
        else if (report.kind == HR_REPORT_STORED)
            take_stored(round, &report.body);
        else
            take_publication(round, &report.body, report.from);
    }
}

uint64_t hr_least_memory(const hr_coordinator *coordinator)
{
    uint64_t least = UINT64_MAX;
    for (int rank = 0; rank < coordinator->ranks; rank++)
        least = HR_MIN(least, coordinator->offers[rank].memory);
    return least;
}

void hr_run_round(hr_coordinator *self, const hr_plan *plan, bool singly)
{
    /* One task more than can use the threads, so that a rank never waits for its next order. */
    hr_rank_limits *limits = HR_NEW(hr_rank_limits, (size_t)self->ranks);
    for (int rank = 0; rank < self->ranks; rank++)
        limits[rank] = (hr_rank_limits){hr_unit_memory(self->offers[rank].memory),
                                        singly ? 1 : self->offers[rank].threads / 2 + 2};
    const char *rows_name = self->job->pipelines.items[plan->items.items[0].pipeline].source->table;
    hr_round round = {.coordinator = self,
                      .plan = plan,
                      .live = HR_NEW(hr_live_input *, plan->items.count),
                      .least_memory = hr_least_memory(self),
                      .progress =
                          hr_progress_begin(rows_name, plan->wanted_count, plan->wanted_rows)};
    round.schedule = hr_schedule_create(&(hr_schedule_spec){.items = plan->items.items,
                                                            .item_count = plan->items.count,
                                                            .neighbours = plan->neighbours.items,
                                                            .ranks = limits,
                                                            .rank_count = self->ranks,
                                                            .act = hr_dispatch,
                                                            .context = &round});
    hr_begin_round(self, hr_schedule_unit_count(round.schedule));
    see_through(&round);
    hr_end_round(self);

    for (size_t i = 0; i < plan->items.count; i++)
        hr_live_input_free(round.live[i]);
    free(round.live);
    hr_schedule_destroy(round.schedule);
    free(limits);
}
