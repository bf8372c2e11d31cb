/* The coordinator's end of the messages. */
#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "run/coordinator/coordinator.h"

void hr_send(hr_coordinator *self, int rank, hr_bytes message)
{
    hr_world_post(self->world, rank, &message);
}

void hr_send_to_all(hr_coordinator *self, hr_message_kind kind, const void *body, size_t size)
{
    for (int rank = 0; rank < self->ranks; rank++)
        hr_send(self, rank, hr_message(kind, body, size));
}

void hr_begin_round(hr_coordinator *self, uint64_t units)
{
    hr_round_order order = {.unit_count = units};
    hr_must(getrandom(&order.token, sizeof order.token, 0) > 0 ? &order : NULL);
    hr_send_to_all(self, HR_ORDER_BEGIN_ROUND, &order, sizeof order);
    self->in_round = true;
}

void hr_end_round(hr_coordinator *self)
{
    self->in_round = false;
    hr_send_to_all(self, HR_ORDER_END_ROUND, NULL, 0);
}

void hr_put_input(hr_bytes *message, const hr_section *section, const hr_record *record)
{
    char *path = hr_input_path(section, record);
    hr_put_text(message, path);
    hr_put_text(message, record->name);
    free(path);
}

void hr_stop_for_fault(hr_coordinator *self, const char *cause)
{
    if (!self->faulted)
        hr_log_error("%s", cause);
    self->stopping = self->faulted = true;
}

void hr_note_figures(hr_coordinator *self)
{
    int devices = 0;
    for (int rank = 0; rank < self->ranks; rank++)
        devices += self->offers[rank].has_device;
    const char *device = devices < self->ranks ? "cuda+cpu" : "cuda";
    hr_run_figures *figures = &self->ledger.last_run;
    figures->ranks = (uint64_t)self->ranks;
    figures->seconds = hr_now() - self->start;
    snprintf(figures->device, sizeof figures->device, "%s", devices ? device : "cpu");
    snprintf(figures->transport, sizeof figures->transport, "%s",
             hr_exchange_transport(self->exchange));
    hr_ledger_note_run(&self->ledger);
}

static void stop_on_request(hr_coordinator *self, const char *reason)
{
    if (!self->stopping)
        hr_log("%s: finishing the work in hand", reason);
    self->stopping = true;
}

void hr_mind_the_clock(hr_coordinator *self)
{
    /* Loads alone save nothing, so a limit that always fell among them would never be enough. */
    bool only_loaded = self->in_round && !self->computed_any;
    /* A rank may have one task running and one queued behind it. */
    if (!only_loaded && hr_now() + 2 * self->longest_task >= self->deadline)
        stop_on_request(self, "the time limit is near");
}

bool hr_next_report(hr_coordinator *self, hr_report *report)
{
    if (hr_now() - self->start > self->ledger.last_run.seconds + 1)
        hr_note_figures(self);
    hr_error error;
    if (hr_ledger_flush(&self->ledger, self->job->settings.output, &error) != HR_OK)
        hr_stop_for_fault(self, error.text);
    free(self->report.items);
    self->report = (hr_bytes){0};
    bool arrived = hr_worker_await_report(self->worker, &report->from, &self->report);
    hr_mind_the_clock(self);
    if (!arrived) {
        self->report = (hr_bytes){0};
        return false;
    }
    report->body = hr_cursor_over(&self->report);
    HR_TAKE(&report->body, report->kind);
    if (report->kind == HR_REPORT_SIGNALLED)
        stop_on_request(self, "asked to stop");
    if (report->kind == HR_REPORT_EXPORTED)
        hr_take_export_report(self, report);
    return report->kind != HR_REPORT_SIGNALLED && report->kind != HR_REPORT_EXPORTED;
}
