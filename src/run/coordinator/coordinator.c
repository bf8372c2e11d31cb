#include "run/coordinator/coordinator.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "run/coordinator/round.h"
#include "run/objects/joining.h"
#include "run/ranks/launcher.h"
#include "run/recordings/recordings.h"
#include "run/shards/shards.h"

static double find_deadline(const hr_coordinator *self)
{
    /* Slurm's end is a kill, so room is left for writing the index. */
    const double most_spare = 30;
    long slurm_end = hr_environment_number("SLURM_JOB_END_TIME");
    double limit = self->job->settings.time_limit;
    double own = limit > 0 ? self->start + limit : INFINITY;
    double left = slurm_end > 0 ? difftime(slurm_end, time(NULL)) : INFINITY;
    double slurm = hr_now() + left - HR_MIN(left / 10, most_spare);
    return HR_MIN(own, slurm);
}

typedef struct {
    size_t states[HR_STATE_COUNT]; /* of the selected inputs, and of the vanished */
    size_t processed, skipped, settling;
} tally;

static tally count_records(const hr_coordinator *self)
{
    tally counts = {0};
    for (size_t i = 0; i < self->job->pipelines.count; i++) {
        for (size_t j = 0; j < self->sections[i]->records.count; j++) {
            const hr_record *record = &self->sections[i]->records.items[j];
            counts.states[record->facts.state] +=
                record->selected || record->facts.state == HR_VANISHED;
            counts.processed += record->processed;
            counts.skipped +=
                record->selected && !record->processed && hr_record_is_finished(record);
            counts.settling += record->selected && record->settling;
        }
    }
    return counts;
}

static hr_status make_plan(hr_coordinator *self, bool suspects_only, hr_plan *plan, hr_error *error)
{
    hr_plan_free(plan);
    for (uint32_t i = 0; i < self->job->pipelines.count; i++) {
        hr_plan_request request = {
            &self->ledger, self->sections[i],         &self->job->pipelines.items[i], i,
            suspects_only, self->job->settings.output};
        if (hr_is_of_tiles(request.pipeline))
            HR_TRY(hr_plan_add(plan, &request, error));
    }
    hr_plan_size(plan, self->job, self->sections, hr_least_memory(self), self->ranks);
    return HR_OK;
}

static bool has_suspects(const hr_coordinator *self, const hr_plan *plan)
{
    for (size_t i = 0; i < plan->items.count; i++) {
        const hr_item *item = &plan->items.items[i];
        if (item->wanted && self->sections[item->pipeline]->records.items[item->record].suspect)
            return true;
    }
    return false;
}

/* Decoding can show that a header's bounds were wrong or that a broken neighbour is whole, so each
 * round is followed by a new plan. `plan` is left holding what remains. */
static hr_status run_rounds(hr_coordinator *self, hr_plan *plan, hr_error *error)
{
    bool singly = has_suspects(self, plan);
    if (singly)
        HR_TRY(make_plan(self, true, plan, error));
    if (plan->wanted_count > 0)
        hr_mind_the_clock(self);
    for (; plan->wanted_count > 0 && !self->stopping; singly = false) {
        hr_run_round(self, plan, singly);
        HR_TRY(make_plan(self, false, plan, error));
    }
    return HR_OK;
}

static hr_status run_tiles(hr_coordinator *self, bool *complete, hr_error *error)
{
    hr_plan plan = {0};
    hr_status status = make_plan(self, false, &plan, error);
    if (status == HR_OK)
        hr_forecast(self, &plan);
    self->ledger.last_run.skipped = count_records(self).skipped;
    hr_joining_end end = HR_WANTS_DRAFTS;
    while (status == HR_OK && end == HR_WANTS_DRAFTS) {
        if (!self->options->dry_run)
            status = run_rounds(self, &plan, error);
        bool is_drafted = status == HR_OK && (plan.wanted_count == 0 || self->options->dry_run);
        end = is_drafted ? hr_join_objects(self) : HR_JOINING_STOPPED;
        if (end == HR_WANTS_DRAFTS)
            status = make_plan(self, false, &plan, error);
    }
    *complete = end == HR_JOINED;
    hr_plan_free(&plan);
    return status;
}

static void record_run(hr_coordinator *self, const tally *counts)
{
    self->ledger.last_run.skipped = counts->skipped;
    hr_note_figures(self);
    hr_error error;
    if (hr_ledger_flush(&self->ledger, self->job->settings.output, &error) != HR_OK)
        hr_stop_for_fault(self, error.text);
}

static void log_summary(const hr_coordinator *self, const tally *counts, bool complete)
{
    const size_t *states = counts->states;
    const char *output = self->job->settings.output;
    if (counts->settling > 0)
        hr_log("%zu input%s changed within `settle`, left for a later run", counts->settling,
               hr_plural(counts->settling));
    if (states[HR_VANISHED] > 0)
        hr_log("%zu input%s vanished; the results stay until --prune", states[HR_VANISHED],
               hr_plural(states[HR_VANISHED]));
    hr_log("%zu done, %zu partial, %zu failed, %zu pending; %zu processed in %s, %zu skipped as up "
           "to date",
           states[HR_DONE], states[HR_PARTIAL], states[HR_FAILED], states[HR_PENDING],
           counts->processed, hr_duration_text(self->ledger.last_run.seconds).text,
           counts->skipped);
    if (!complete)
        hr_log("stopped early; the same command%s carries on",
               hr_redoes_everything(self) ? " without --force" : "");
    else if (states[HR_FAILED] + states[HR_PARTIAL] > 0)
        hr_log("results are in %s; `harrow status` on that folder gives each cause", output);
    else
        hr_log("results are in %s", output);
}

static hr_run_outcome close_run(hr_coordinator *self, bool surveyed, bool complete)
{
    hr_error error;
    hr_status indexed = surveyed ? hr_write_index(self, complete, &error) : HR_OK;
    if (indexed == HR_OUTPUT_FAILED)
        hr_stop_for_fault(self, error.text);
    else if (indexed != HR_OK)
        hr_log_error("%s; delete that result and run again", error.text);
    self->ledger.last_run.indexed = surveyed && indexed == HR_OK;
    tally counts = count_records(self);
    record_run(self, &counts);
    if (self->refused)
        return HR_RUN_REFUSED;
    complete &= !self->faulted;
    hr_give_account(self, complete);
    log_summary(self, &counts, complete);
    if (!complete)
        return HR_RUN_STOPPED;
    bool flawless = indexed == HR_OK && !self->exports.failed &&
                    counts.states[HR_FAILED] + counts.states[HR_PARTIAL] == 0;
    return flawless ? HR_RUN_COMPLETE : HR_RUN_HAD_FAILURES;
}

hr_run_outcome hr_coordinate(hr_coordinator *self)
{
    self->deadline = find_deadline(self);
    self->sections = HR_NEW(hr_section *, self->job->pipelines.count);
    hr_error error;
    hr_status status = hr_survey(self, &error);
    bool surveyed = !self->stopping, complete = false;
    if (status == HR_OK && surveyed)
        status = run_tiles(self, &complete, &error);
    if (status == HR_OK && surveyed && !self->options->dry_run) {
        complete &= hr_run_shards(self);
        complete &= hr_run_recordings(self);
    }
    if (!self->options->dry_run)
        complete &= hr_finish_exports(self, complete && status == HR_OK);

    hr_run_outcome outcome = HR_RUN_REFUSED;
    if (status != HR_OK)
        hr_log_error("%s", error.text);
    else if (self->options->dry_run)
        outcome = surveyed ? HR_RUN_COMPLETE : HR_RUN_STOPPED;
    else
        outcome = close_run(self, surveyed, complete);

    hr_send_to_all(self, HR_ORDER_STOP, NULL, 0);
    hr_ledger_free(&self->ledger);
    hr_lock_release(self->lock);
    free(self->sections);
    free(self->report.items);
    return outcome;
}
