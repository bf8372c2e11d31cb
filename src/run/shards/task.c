/* A worker's task: one shard, batch by batch, in memory that does not grow with it. */
#include <stdlib.h>

#include "base/clock.h"
#include "run/shards/members.h"
#include "run/steps/batch.h"

typedef struct {
    hr_task *task;
    const char *root;
    hr_member *members;
    hr_stepper stepper;
    hr_batch batch;
    void *decoder;
    hr_shard_writer *writer;
    hr_status status;
    hr_error error;
    hr_bytes figures;
} shard_task;

static hr_status describe(hr_member *const *members, size_t count, hr_table *rows, hr_error *error)
{
    rows->rows = count;
    const char **paths = hr_table_add(rows, "path", HR_TEXT, 1, error);
    int32_t *sizes = hr_table_add(rows, "size", HR_I32, 2, error);
    if (!paths || !sizes)
        return HR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        paths[i] = members[i]->label.input;
        sizes[2 * i] = (int32_t)members[i]->still.height;
        sizes[2 * i + 1] = (int32_t)members[i]->still.width;
    }
    return HR_OK;
}

static hr_status process(shard_task *self, hr_member **members, size_t count, hr_error *error);

/* To find which of them a step could not take. */
static hr_status process_singly(shard_task *self, hr_member **members, size_t count,
                                hr_error *error)
{
    for (size_t i = 0; i < count; i++) {
        members[i]->still = (hr_still){0};
        hr_read_members(self->task, self->root, &members[i], 1);
        HR_TRY(process(self, &members[i], 1, error));
    }
    return HR_OK;
}

/* Takes members that have been read, and may reorder `members`. */
static hr_status process(shard_task *self, hr_member **members, size_t count, hr_error *error)
{
    hr_work_figures *figures = &self->stepper.figures;
    double start = hr_now();
    HR_TRY(hr_decode_members(&self->batch, &self->decoder, members, &count, error));
    figures->read_seconds += hr_now() - start;
    hr_table rows = {0};
    hr_status status = describe(members, count, &rows, error);
    if (status == HR_OK)
        status = hr_batch_run(&self->batch, &rows, NULL, error);
    bool stepped = status == HR_OK;
    start = hr_now();
    if (stepped)
        status = hr_shard_add_batch(self->writer, members, &self->batch, error);
    figures->write_seconds += hr_now() - start;
    hr_table_free(&rows);
    if (stepped || hr_stops_the_run(status))
        return status;
    if (count != 1)
        return process_singly(self, members, count, error);
    hr_member_fail(members[0], status, error);
    return HR_OK;
}

/* Large pictures go fewer at a time. */
static hr_status process_within_memory(shard_task *self, hr_member **members, size_t count,
                                       hr_error *error)
{
    uint64_t memory = hr_batch_memory(self->task->workshop);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (uint64_t bytes = 0; end < count; end++) {
            bytes += (uint64_t)members[end]->still.height * members[end]->still.width * 3;
            if (bytes > memory && end > first)
                break;
        }
        HR_TRY(process(self, members + first, end - first, error));
    }
    return HR_OK;
}

static hr_status process_all(shard_task *self, hr_member **chosen, hr_error *error)
{
    hr_task *task = self->task;
    const hr_shard_order *order = &task->order.shard;
    size_t most = order->singly ? 1 : self->batch.most_rows;
    for (size_t next = 0; next < order->members && !atomic_load(&task->workshop->winding_up);) {
        size_t count = 0;
        for (; next < order->members && count < most; next++)
            if (self->members[next].order.action == HR_DECODE_ROW)
                chosen[count++] = &self->members[next];
        if (count == 0)
            break;
        hr_task_moves_on(task, &chosen[0]->label);
        double start = hr_now();
        hr_read_members(task, self->root, chosen, count);
        self->stepper.figures.read_seconds += hr_now() - start;
        HR_TRY(process_within_memory(self, chosen, count, error));
    }
    return HR_OK;
}

static hr_status write_shard(shard_task *self, hr_error *error)
{
    const hr_pipeline *pipeline = self->task->pipeline;
    const hr_still_source *source = pipeline->source->stills;
    hr_status status = hr_batch_open(&self->batch, &self->stepper, 0,
                                     source->wants_device(pipeline->source_options), error);
    hr_member **chosen = HR_NEW(hr_member *, self->batch.most_rows);
    if (status == HR_OK)
        status = process_all(self, chosen, error);
    free(chosen);
    hr_batch_close(&self->batch);
    if (self->decoder)
        source->close_decoder(self->decoder);
    hr_task_moves_on(self->task, NULL);
    HR_TRY(status);
    HR_TRY(hr_stepper_rest(&self->stepper, error));
    double start = hr_now();
    status = hr_shard_finish(self->writer, self->stepper.figures.used_device, error);
    self->stepper.figures.write_seconds += hr_now() - start;
    return status;
}

static void publish(hr_task *task)
{
    shard_task *self = task->work;
    hr_shard_report report = {.number = task->order.shard.number, .status = self->status};
    if (report.status == HR_OK)
        report.status = hr_shard_publish(self->writer, &report.result, &self->error);
    HR_REPORT(task, HR_REPORT_SHARD, report, self->error);
    hr_put(&task->report, self->figures.items, self->figures.count);
    for (hr_member *member = self->members; member < self->members + task->order.shard.members;
         member++) {
        HR_PUT(&task->report, member->report);
        hr_put_text(&task->report, member->cause ? member->cause : "");
        free(member->cause);
        free((void *)member->still.data);
    }
    hr_shard_writer_destroy(self->writer);
    free(self->figures.items);
    free(self->members);
    free(self);
}

void hr_write_shard(hr_task *task)
{
    hr_reuse_freed_memory(task->workshop);
    shard_task *self = task->work = HR_NEW(shard_task, 1);
    self->task = task;
    self->root = hr_take_text(&task->rest);
    self->members = HR_NEW(hr_member, task->order.shard.members);
    for (hr_member *member = self->members; member < self->members + task->order.shard.members;
         member++) {
        HR_TAKE(&task->rest, member->order);
        member->label = (hr_work_label){task->pipeline->name, hr_take_text(&task->rest)};
        member->report.row = HR_NO_ROW;
    }
    self->stepper = hr_stepper_begin(task->workshop, task->pipeline);
    self->writer = hr_shard_writer_create(task, self->members);
    self->status = write_shard(self, &self->error);
    hr_stepper_end(&self->stepper, &self->figures);
    task->publish = publish;
}
