/* The collective of a pipeline-scope step: the ranks each merge batches of the stored summaries,
 * and rank 0 merges what they send. Nothing is decoded. */
#include <stdlib.h>

#include "formats/hash.h"
#include "run/coordinator/coordinator.h"

/* Few enough to be read well within the exchange's deadline. */
enum { MOST_RESULTS_PER_BATCH = 512 };

typedef struct {
    hr_coordinator *coordinator;
    uint32_t pipeline, stage;
    size_t batch_size;
    uint32_t batches, next_batch;
    size_t outstanding;
} gathering;

/* A shard counts once, with all its rows. */
static bool stands_for_a_result(const hr_record *record, uint64_t recipe)
{
    const hr_facts *facts = &record->facts;
    return facts->shard ? facts->has_result && facts->row == 0 && facts->key.recipe == recipe
                        : hr_record_is_finished(record);
}

static void order_batch(gathering *self, uint32_t batch, int rank)
{
    hr_coordinator *coordinator = self->coordinator;
    const hr_section *section = coordinator->sections[self->pipeline];
    hr_summarise_order order = {self->pipeline, self->stage, batch, rank, ++coordinator->transfers};
    hr_bytes message = HR_MESSAGE(HR_ORDER_SUMMARISE, order);
    uint64_t recipe = hr_hash_text(coordinator->job->pipelines.items[self->pipeline].recipe);
    size_t end = HR_MIN((batch + 1) * self->batch_size, section->records.count);
    for (size_t i = batch * self->batch_size; i < end; i++) {
        const hr_record *record = &section->records.items[i];
        if (!stands_for_a_result(record, recipe))
            continue;
        char *name = hr_record_result_name(section, record);
        char *path = hr_format("%s/%s", coordinator->job->settings.output, name);
        hr_put_text(&message, path);
        free(path);
        free(name);
    }
    hr_send(coordinator, rank, message);
    if (rank != 0)
        hr_send(coordinator, 0, HR_MESSAGE(HR_ORDER_AWAIT_SUMMARY, order));
    self->outstanding++;
}

static hr_status take_batch(gathering *self, const hr_step *step, hr_cursor *body, hr_bytes *total,
                            hr_error *error)
{
    hr_summary_report report;
    HR_TAKE(body, report);
    const char *cause = hr_take_text(body);
    if (report.status != HR_OK && report.order.rank == 0)
        return HR_FAIL(error, report.status, "%s", cause);
    /* Rank 0 makes up for a lost batch, or finds out what is wrong with it. */
    if (report.status != HR_OK) {
        order_batch(self, report.order.batch, 0);
        return HR_OK;
    }
    if (self->next_batch < self->batches)
        order_batch(self, self->next_batch++, report.order.rank);
    hr_bytes summary = {0};
    hr_put(&summary, body->next, body->left);
    if (report.order.rank != 0)
        self->coordinator->ledger.last_run.exchanged_bytes += summary.count;
    hr_status status = step->merge(total, &summary, error);
    free(summary.items);
    return status;
}

hr_status hr_conclude_stage(hr_coordinator *coordinator, uint32_t pipeline, uint32_t stage_number,
                            hr_outcomes *outcomes, hr_error *error)
{
    const hr_stage *stage = &coordinator->job->pipelines.items[pipeline].stages.items[stage_number];
    size_t records = coordinator->sections[pipeline]->records.count;
    gathering self = {.coordinator = coordinator, .pipeline = pipeline, .stage = stage_number};
    self.batch_size = HR_MIN(records / (size_t)coordinator->ranks + 1, MOST_RESULTS_PER_BATCH);
    self.batches = (uint32_t)HR_DIVIDE_UP(records, self.batch_size);
    for (int rank = 0; rank < coordinator->ranks && self.next_batch < self.batches; rank++)
        order_batch(&self, self.next_batch++, rank);

    hr_bytes total = {0};
    hr_status status = HR_OK;
    while (self.outstanding > 0) {
        hr_report report;
        if (!hr_next_report(coordinator, &report))
            continue;
        self.outstanding--;
        if (status == HR_OK)
            status = take_batch(&self, stage->step, &report.body, &total, error);
    }
    if (status == HR_OK)
        status = stage->step->conclude(stage->options, &stage->reads, &total, outcomes, error);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", stage->step->name);
    free(total.items);
    return status;
}
