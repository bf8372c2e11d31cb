/* Drawing up the run's account as it ends. */
#include <stdlib.h>

#include "base/clock.h"
#include "run/coordinator/coordinator.h"

/* A rank that a fault has left stuck must not keep the run from ending. */
static const double LONGEST_WAIT = 2;

static void gather_activity(hr_coordinator *self, hr_account *account)
{
    account->ranks.items = HR_NEW(hr_activity, (size_t)self->ranks);
    account->ranks.count = (size_t)self->ranks;
    hr_send_to_all(self, HR_ORDER_TELL_ACTIVITY, NULL, 0);
    double last_try = hr_now() + LONGEST_WAIT;
    for (int awaited = self->ranks; awaited > 0 && hr_now() < last_try;) {
        int from;
        hr_bytes report;
        if (!hr_worker_await_report(self->worker, &from, &report))
            continue;
        hr_message_kind kind;
        hr_cursor body = hr_cursor_over(&report);
        HR_TAKE(&body, kind);
        if (kind == HR_REPORT_ACTIVITY) {
            HR_TAKE(&body, account->ranks.items[from]);
            awaited--;
        }
        free(report.items);
    }
}

static hr_yield yield_of(const hr_pipeline *pipeline, const hr_section *section)
{
    hr_yield yield = {.deflates = pipeline->compression == HR_COMPRESSION_DEFLATE};
    snprintf(yield.pipeline, sizeof yield.pipeline, "%s", pipeline->name);
    snprintf(yield.source, sizeof yield.source, "%s", pipeline->source->name);
    snprintf(yield.table, sizeof yield.table, "%s", pipeline->source->table);
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        if (!record->processed)
            continue;
        yield.inputs++;
        yield.rows += pipeline->source->stills ? 1 : record->facts.probe.rows;
        yield.bytes += record->facts.stamp.size;
    }
    return yield;
}

void hr_give_account(hr_coordinator *self, bool complete)
{
    /* Without a snapshot, the run never got as far as owning the folder. */
    if (!self->ledger.file)
        return;
    hr_account account = hr_account_from_ledger(&self->ledger);
    account.ended = time(NULL);
    account.complete = complete;
    gather_activity(self, &account);
    for (size_t i = 0; i < self->job->pipelines.count; i++) {
        hr_yield yield = yield_of(&self->job->pipelines.items[i], self->sections[i]);
        if (yield.inputs > 0)
            HR_PUSH(account.yields, yield);
    }
    self->options->leave_report(self->job->settings.output, &self->ledger, &account);
    hr_account_free(&account);
}
