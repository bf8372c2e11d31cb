/* What each order makes a worker do, and what becomes of a finished task. */
#include <stdlib.h>

#include "run/export/task.h"
#include "run/objects/tasks.h"
#include "run/recordings/tasks.h"
#include "run/work/worker_state.h"

static hr_slot *slot_of(hr_worker *worker, uint32_t unit)
{
    if (!worker->slots[unit])
        worker->slots[unit] = HR_NEW(hr_slot, 1);
    return worker->slots[unit];
}

static void free_slot_if_empty(hr_worker *worker, size_t unit)
{
    const hr_slot *slot = worker->slots[unit];
    if (!slot->held && !slot->rim && !slot->assembly) {
        free(worker->slots[unit]);
        worker->slots[unit] = NULL;
    }
}

static hr_slot peek(const hr_worker *worker, uint32_t unit)
{
    return worker->slots[unit] ? *worker->slots[unit] : (hr_slot){0};
}

static hr_loaded *take_held(hr_worker *worker, uint32_t unit)
{
    hr_loaded *held = slot_of(worker, unit)->held;
    worker->slots[unit]->held = NULL;
    free_slot_if_empty(worker, unit);
    return held;
}

static void release_rim_now(void *rim)
{
    hr_rim_release(rim);
}

static void release_rim(hr_worker *worker, uint32_t unit)
{
    hr_pool_submit(worker->lending, release_rim_now, slot_of(worker, unit)->rim);
    worker->slots[unit]->rim = NULL;
    free_slot_if_empty(worker, unit);
}

void hr_clear_slots(hr_worker *worker)
{
    for (uint32_t unit = 0; unit < worker->slot_count; unit++) {
        if (!worker->slots[unit])
            continue;
        hr_assembly_destroy(worker->slots[unit]->assembly);
        worker->slots[unit]->assembly = NULL;
        hr_held_free(take_held(worker, unit));
        release_rim(worker, unit);
    }
    hr_clear_frames(worker);
    free(worker->slots);
    worker->slots = NULL;
    worker->slot_count = 0;
}

void hr_task_take_input(hr_task *task, uint32_t pipeline)
{
    task->pipeline = &task->workshop->job->pipelines.items[pipeline];
    task->path = hr_take_text(&task->rest);
    task->label = (hr_work_label){task->pipeline->name, hr_take_text(&task->rest)};
}

static uint32_t first_unit(const hr_task *task)
{
    return task->order.piece.unit - task->order.piece.part;
}

static void begin_compute(hr_worker *worker, hr_task *task)
{
    const hr_compute_order *order = &task->order.compute;
    HR_TAKE(&task->rest, task->order.compute);
    hr_task_take_input(task, order->piece.pipeline);
    task->entry = hr_take_text(&task->rest);
    task->partial = hr_take_text(&task->rest);
    task->held = take_held(worker, order->piece.unit);
    if (order->piece.part == 0)
        slot_of(worker, order->piece.unit)->assembly =
            hr_assembly_create(task->pipeline, order->input_rows);
    task->assembly = peek(worker, first_unit(task)).assembly;

    for (uint32_t i = 0; i < order->border_count; i++) {
        hr_border border = {0};
        HR_TAKE(&task->rest, border.source);
        border.path = hr_take_text(&task->rest);
        border.name = hr_take_text(&task->rest);
        if (border.source.from == worker->rank) {
            border.rim = peek(worker, border.source.piece.unit).rim;
        } else {
            hr_exchange_announce(worker->exchange, (hr_transfer){border.source.transfer,
                                                                 border.source.from, worker->rank});
            task->awaited_borders++;
        }
        HR_PUSH(task->borders, border);
    }
    if (task->awaited_borders == 0)
        hr_task_start(task, worker->workshop.pool, hr_compute);
}

static void begin_lend(hr_worker *worker, hr_task *task)
{
    const hr_lend_order *order = &task->order.lend;
    HR_TAKE(&task->rest, task->order.lend);
    task->rim = peek(worker, order->unit).rim;
    hr_exchange_announce(worker->exchange, (hr_transfer){order->transfer, worker->rank, order->to});
    hr_task_start(task, worker->lending, hr_lend);
}

static void begin_summary(hr_worker *worker, hr_task *task)
{
    const hr_summarise_order *order = &task->order.summarise;
    HR_TAKE(&task->rest, task->order.summarise);
    task->pipeline = &worker->workshop.job->pipelines.items[order->pipeline];
    if (order->rank != 0)
        hr_exchange_announce(worker->exchange, (hr_transfer){order->transfer, order->rank, 0});
    if (task->kind == HR_ORDER_SUMMARISE)
        hr_task_start(task, worker->workshop.pool, hr_summarise);
}

/* Returns false for an order that needs no task. */
static bool begin_task(hr_worker *worker, hr_task *task)
{
    hr_pool *pool = worker->workshop.pool;
    switch (task->kind) {
    case HR_ORDER_EXAMINE:
        HR_TAKE(&task->rest, task->order.examine);
        hr_task_take_input(task, task->order.examine.pipeline);
        hr_task_start(task, pool, hr_examine);
        return true;
    case HR_ORDER_LOAD:
        HR_TAKE(&task->rest, task->order.load);
        hr_task_take_input(task, task->order.piece.pipeline);
        hr_task_start(task, pool, hr_load);
        return true;
    case HR_ORDER_APPEND:
        HR_TAKE(&task->rest, task->order.piece);
        hr_task_take_input(task, task->order.piece.pipeline);
        task->assembly = peek(worker, first_unit(task)).assembly;
        /* Queued behind computes, appends would fall ever further behind and end the run alone. */
        hr_task_start(task, worker->publishing, hr_append);
        return true;
    case HR_ORDER_COMPUTE:
        begin_compute(worker, task);
        return true;
    case HR_ORDER_EXPORT:
        hr_begin_export(task);
        return true;
    case HR_ORDER_LEND:
        begin_lend(worker, task);
        return true;
    case HR_ORDER_SUMMARISE:
    case HR_ORDER_AWAIT_SUMMARY:
        begin_summary(worker, task);
        return true;
    case HR_ORDER_OUTLINE:
    case HR_ORDER_COMPLETE:
        hr_begin_joining_task(task);
        return true;
    case HR_ORDER_SHARD:
        HR_TAKE(&task->rest, task->order.shard);
        task->pipeline = &worker->workshop.job->pipelines.items[task->order.shard.pipeline];
        hr_task_start(task, pool, hr_write_shard);
        return true;
    case HR_ORDER_CUT:
    case HR_ORDER_BODY:
    case HR_ORDER_SEAM:
    case HR_ORDER_FINISH:
        hr_begin_recording_task(worker, task);
        return true;
    default:
        return false;
    }
}

static void do_at_once(hr_worker *worker, hr_message_kind kind, hr_cursor *rest)
{
    uint32_t unit;
    hr_round_order round;
    switch (kind) {
    case HR_ORDER_BEGIN_ROUND:
        HR_TAKE(rest, round);
        worker->workshop.token = round.token;
        worker->slots = HR_NEW(hr_slot *, round.unit_count);
        worker->slot_count = round.unit_count;
        break;
    case HR_ORDER_END_ROUND:
        hr_clear_slots(worker);
        break;
    case HR_ORDER_WIND_UP:
        atomic_store(&worker->workshop.winding_up, true);
        break;
    case HR_ORDER_TELL_ACTIVITY:
        hr_tell_activity(worker);
        break;
    case HR_ORDER_PASS_FRAME:
        hr_pass_frame(worker, rest);
        break;
    case HR_ORDER_DROP:
        HR_TAKE(rest, unit);
        hr_held_free(take_held(worker, unit));
        break;
    case HR_ORDER_RELEASE:
        HR_TAKE(rest, unit);
        release_rim(worker, unit);
        break;
    default:
        worker->stopping = true;
    }
}

void hr_take_order(hr_worker *worker, hr_message_kind kind, hr_bytes *message)
{
    hr_task *task = hr_task_create(worker, kind, message);
    if (begin_task(worker, task))
        return;
    do_at_once(worker, kind, &task->rest);
    hr_task_destroy(task);
}

static bool take_border(hr_worker *worker, hr_task *task, hr_arrival *arrival)
{
    for (size_t i = 0; task->awaited_borders > 0 && i < task->borders.count; i++) {
        hr_border *border = &task->borders.items[i];
        if (border->source.from == worker->rank || border->source.transfer != arrival->number)
            continue;
        border->arrived = !arrival->lost;
        border->table = arrival->table;
        if (--task->awaited_borders == 0)
            hr_task_start(task, worker->workshop.pool, hr_compute);
        return true;
    }
    return false;
}

static void report_summary(hr_worker *worker, hr_task *task, hr_arrival *arrival)
{
    hr_summary_report report = {task->order.summarise, arrival->lost ? HR_BAD_INPUT : HR_OK};
    HR_REPORT(task, HR_REPORT_SUMMARY, report, (hr_error){"lost on its way"});
    if (arrival->table.rows > 0)
        hr_put(&task->report, arrival->table.fields.items[0].host, arrival->table.rows);
    hr_table_free(&arrival->table);
    hr_conclude_task(worker, task);
}

void hr_take_arrival(hr_worker *worker, hr_arrival *arrival)
{
    hr_task *task;
    LIST_FOREACH(task, &worker->tasks, link)
    {
        if (take_border(worker, task, arrival) || hr_take_frame(worker, task, arrival))
            return;
        if (task->kind == HR_ORDER_AWAIT_SUMMARY &&
            task->order.summarise.transfer == arrival->number) {
            report_summary(worker, task, arrival);
            return;
        }
    }
}

void hr_conclude_task(hr_worker *worker, hr_task *task)
{
    void (*publish)(hr_task *) = task->publish;
    if (publish) {
        task->publish = NULL;
        hr_task_start(task, worker->publishing, publish);
        return;
    }
    if (task->kind == HR_ORDER_BODY)
        hr_keep_frames(worker, task);
    if (task->kind == HR_ORDER_LOAD) {
        hr_slot *slot = slot_of(worker, task->order.piece.unit);
        slot->held = task->held;
        slot->rim = task->rim ? task->rim : slot->rim;
        free_slot_if_empty(worker, task->order.piece.unit);
    }
    if (task->kind == HR_ORDER_LEND)
        hr_exchange_supply(worker->exchange, task->order.lend.transfer, task->outgoing);
    else if (task->kind == HR_ORDER_SUMMARISE && worker->rank != 0)
        hr_exchange_supply(worker->exchange, task->order.summarise.transfer, task->outgoing);
    else
        hr_world_post(worker->world, 0, &task->report);

    if (!task->assembled) {
        hr_task_destroy(task);
        return;
    }
    task->assembled = false;
    slot_of(worker, first_unit(task))->assembly = NULL;
    free_slot_if_empty(worker, first_unit(task));
    hr_task_start(task, worker->publishing, hr_publish);
}
