/* Starting the tasks on recordings, and passing the frames at segments' borders between them. */
#include <stdlib.h>

#include "run/recordings/tasks.h"

/* An empty table if it is not there. */
static hr_table take_kept(hr_worker *worker, uint32_t number, uint32_t segment, hr_frame_end end)
{
    for (hr_kept_frame *kept = worker->frames.items;
         kept < worker->frames.items + worker->frames.count; kept++) {
        if (kept->number == number && kept->segment == segment && kept->end == end) {
            hr_table frame = kept->frame;
            *kept = worker->frames.items[--worker->frames.count];
            return frame;
        }
    }
    return (hr_table){0};
}

void hr_keep_frames(hr_worker *worker, hr_task *task)
{
    const hr_segment_order *order = &task->order.segment;
    for (hr_frame_end end = HR_FIRST_FRAME; end <= HR_LAST_FRAME; end++) {
        if (task->frames[end].rows == 0)
            continue;
        HR_PUSH(worker->frames,
                (hr_kept_frame){order->number, order->segment, end, task->frames[end]});
        task->frames[end] = (hr_table){0};
    }
}

void hr_clear_frames(hr_worker *worker)
{
    while (worker->frames.count > 0)
        hr_table_free(&worker->frames.items[--worker->frames.count].frame);
}

void hr_pass_frame(hr_worker *worker, hr_cursor *message)
{
    hr_pass_frame_order order;
    HR_TAKE(message, order);
    hr_table frame = take_kept(worker, order.number, order.segment, HR_LAST_FRAME);
    hr_exchange_announce(worker->exchange, (hr_transfer){order.transfer, worker->rank, order.to});
    hr_table *outgoing = frame.rows > 0 ? &frame : NULL;
    hr_exchange_supply(worker->exchange, order.transfer, outgoing);
    hr_table_free(&frame);
}

static void begin_seam(hr_worker *worker, hr_task *task)
{
    const hr_segment_order *order = &task->order.segment;
    task->frames[HR_FIRST_FRAME] = take_kept(worker, order->number, order->segment, HR_FIRST_FRAME);
    if (order->from == worker->rank)
        task->frames[HR_LAST_FRAME] =
            take_kept(worker, order->number, order->segment - 1, HR_LAST_FRAME);
    if (order->transfer)
        hr_exchange_announce(worker->exchange,
                             (hr_transfer){order->transfer, order->from, worker->rank});
    else
        hr_task_start(task, worker->workshop.pool, hr_decode_seam);
}

bool hr_take_frame(hr_worker *worker, hr_task *task, hr_arrival *arrival)
{
    if (task->kind != HR_ORDER_SEAM || task->order.segment.transfer != arrival->number)
        return false;
    task->frames[HR_LAST_FRAME] = arrival->table;
    hr_task_start(task, worker->workshop.pool, hr_decode_seam);
    return true;
}

void hr_begin_recording_task(hr_worker *worker, hr_task *task)
{
    hr_pool *pool = worker->workshop.pool;
    if (task->kind == HR_ORDER_CUT) {
        HR_TAKE(&task->rest, task->order.cut);
        hr_task_take_input(task, task->order.cut.pipeline);
        hr_task_start(task, pool, hr_cut_recording);
    } else if (task->kind == HR_ORDER_FINISH) {
        HR_TAKE(&task->rest, task->order.finish);
        task->pipeline = &worker->workshop.job->pipelines.items[task->order.finish.pipeline];
        hr_task_start(task, pool, hr_finish_recordings);
    } else {
        HR_TAKE(&task->rest, task->order.segment);
        hr_task_take_input(task, task->order.segment.pipeline);
        if (task->kind == HR_ORDER_SEAM)
            begin_seam(worker, task);
        else
            hr_task_start(task, pool, hr_decode_body);
    }
}
