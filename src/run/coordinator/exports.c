/* The coordinator's part in `export:`. */
#include "base/log.h"
#include "run/coordinator/coordinator.h"
#include "run/export/manifest.h"
#include "run/export/subject.h"
#include "run/export/task.h"

static void send_order(hr_coordinator *self, hr_export_order order, int rank)
{
    hr_section *section = self->sections[order.pipeline];
    hr_bytes message = HR_MESSAGE(HR_ORDER_EXPORT, order);
    hr_put_export_subject(&message, self->job->pipelines.items[order.pipeline].source, section,
                          order.record);
    hr_send(self, rank, message);
    if (order.record != HR_WHOLE_PIPELINE)
        section->records.items[order.record].exporting = true;
    self->exports.awaited++;
}

void hr_order_export(hr_coordinator *self, uint32_t pipeline, uint32_t record, int rank)
{
    const hr_pipeline *own = &self->job->pipelines.items[pipeline];
    if (own->exporters.count > 0 && !own->source->stills && !self->stopping &&
        !self->sections[pipeline]->records.items[record].exporting)
        send_order(self, (hr_export_order){pipeline, record, hr_redoes_everything(self)}, rank);
}

/* Orders the next subject of the closing sweep, if there is one. */
static void sweep_on(hr_coordinator *self, int rank)
{
    hr_export_progress *at = &self->exports;
    for (; at->pipeline < self->job->pipelines.count; at->pipeline++, at->record = 0) {
        const hr_pipeline *pipeline = &self->job->pipelines.items[at->pipeline];
        const hr_section *section = self->sections[at->pipeline];
        /* The whole comes last, also where no format takes it, as one may have left the list. */
        size_t singles = pipeline->source->stills ? 0 : section->records.count;
        for (; pipeline->exporters.count > 0 && at->record <= singles; at->record++) {
            bool whole = at->record == singles;
            const hr_record *record = whole ? NULL : &section->records.items[at->record];
            if (record && (!record->selected || record->failed_now || !hr_is_exportable(record)))
                continue;
            if (self->stopping)
                return;
            hr_export_order order = {at->pipeline, whole ? HR_WHOLE_PIPELINE : at->record,
                                     whole && hr_redoes_everything(self)};
            at->record++;
            /* The list of a pipeline's inputs is long, and need not travel. */
            send_order(self, order, whole ? 0 : rank);
            return;
        }
    }
}

static void take_outcome(hr_coordinator *self, const hr_export_report *report, const char *cause)
{
    hr_section *section = self->sections[report->order.pipeline];
    bool whole = report->order.record == HR_WHOLE_PIPELINE;
    hr_record *record = whole ? NULL : &section->records.items[report->order.record];
    hr_error fault;
    hr_error_set(&fault, "%s: %s", whole ? section->name : record->name, cause);
    if (record)
        record->exporting = false;
    if (report->status == HR_OUTPUT_FAILED) {
        hr_stop_for_fault(self, fault.text);
    } else if (report->status != HR_OK && whole) {
        hr_log_error("%s", fault.text);
        self->exports.failed = true;
        if (hr_note_export_failure(self->job->settings.output, section->name, cause, &fault) !=
            HR_OK)
            hr_stop_for_fault(self, fault.text);
    } else if (report->status != HR_OK) {
        record->failed_in_export = hr_record_is_finished(record);
        hr_record_fail(record, cause);
        hr_ledger_note(&self->ledger, section, record);
    } else if (record && record->facts.crashes > 0) {
        record->facts.crashes = 0;
        hr_ledger_note(&self->ledger, section, record);
    }
}

void hr_take_export_report(hr_coordinator *self, hr_report *report)
{
    hr_export_report exported;
    HR_TAKE(&report->body, exported);
    self->exports.awaited--;
    self->exports.files += exported.files;
    if (exported.files > 0)
        hr_ledger_add_time(&self->ledger, "export", exported.seconds);
    self->longest_task = HR_MAX(self->longest_task, exported.seconds);
    take_outcome(self, &exported, hr_take_text(&report->body));
    if (self->exports.sweeping)
        sweep_on(self, report->from);
}

static void await_exports(hr_coordinator *self)
{
    hr_report none;
    while (self->exports.awaited > 0)
        hr_next_report(self, &none);
}

bool hr_finish_exports(hr_coordinator *self, bool sweep)
{
    await_exports(self);
    self->exports.sweeping = sweep;
    for (size_t i = 0; sweep && i < self->job->pipelines.count; i++)
        hr_forget_export_failure(self->job->settings.output, self->job->pipelines.items[i].name);
    for (int i = 0; sweep && i <= self->offers[0].threads; i++)
        for (int rank = 0; rank < self->ranks; rank++)
            sweep_on(self, rank);
    await_exports(self);
    if (self->exports.files > 0)
        hr_log("exported %zu file%s to %s/exports", self->exports.files,
               hr_plural(self->exports.files), self->job->settings.output);
    return self->exports.pipeline == self->job->pipelines.count;
}
