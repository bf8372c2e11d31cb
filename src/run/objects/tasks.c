#include "run/objects/tasks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "run/folder/layout.h"
#include "run/objects/members.h"
#include "run/work/worker_state.h"

static hr_joined_tile *take_order(hr_task *task)
{
    hr_joined_tile *tile = HR_NEW(hr_joined_tile, 1);
    tile->task = task;
    tile->output = task->workshop->job->settings.output;
    hr_joining_order *order = &tile->report.order;
    HR_TAKE(&task->rest, *order);
    order->is_alone |= task->workshop->share.threads == 1;
    hr_task_take_input(task, order->pipeline);
    tile->pipeline = task->pipeline;
    tile->report.damaged = order->record;
    for (uint64_t i = 0; i < order->box_count; i++) {
        hr_box box;
        HR_TAKE(&task->rest, box);
        HR_PUSH(tile->others, box);
    }
    return tile;
}

static void find_stored(hr_joined_tile *tile)
{
    tile->path = hr_stored_tile_path(tile->output, tile->pipeline, tile->task->label.input,
                                     tile->report.order.key);
}

static hr_status link_members(hr_joined_tile *tile, hr_error *error)
{
    HR_TRY(hr_result_open(tile->path, &tile->stored, error));
    HR_TRY(hr_load_members(tile->pipeline, tile->stored, &tile->members, error));
    return hr_link_members(tile->pipeline, &tile->members, &tile->linked, error);
}

static void let_go_of_data(hr_joined_tile *tile)
{
    hr_result_close(tile->stored);
    hr_table_free(&tile->members);
    hr_linked_free(&tile->linked);
    free(tile->others.items);
    free(tile->path);
    free(tile->verdicts);
    free(tile->loans);
    free((void *)tile->lenders);
}

static void outline(hr_task *task)
{
    hr_joined_tile *tile = task->work;
    double start = hr_now();
    hr_bytes border = {0};
    hr_error error;
    find_stored(tile);
    bool is_stored = hr_result_read_summary(tile->path, tile->pipeline->finder->label, &border,
                                            &error) == HR_OK &&
                     hr_border_is_current(&border, tile->pipeline, &tile->others);
    if (!is_stored && (tile->report.status = link_members(tile, &error)) == HR_OK) {
        border.count = 0;
        hr_put_border(&border, tile->pipeline, &tile->linked, &tile->others);
    }
    tile->report.seconds = hr_now() - start;
    HR_REPORT(task, HR_REPORT_JOINING, tile->report, error);
    hr_put_bytes(&task->report, &border);
    free(border.items);
    let_go_of_data(tile);
    free(tile);
}

static void report_completion(hr_joined_tile *tile, const hr_error *error)
{
    hr_task *task = tile->task;
    HR_REPORT(task, HR_REPORT_JOINING, tile->report, *error);
    hr_put_text(&task->report, tile->partial ? tile->partial : "");
    HR_PUT(&task->report, tile->figures);
    hr_put(&task->report, tile->seconds, tile->pipeline->stages.count * sizeof *tile->seconds);
    free(tile->seconds);
    free(tile->temporary);
    free(tile);
}

static void publish(hr_task *task)
{
    hr_joined_tile *tile = task->work;
    hr_task_moves_on(task, NULL);
    char *path = hr_result_path(tile->output, tile->pipeline->name, task->label.input);
    hr_error error;
    struct stat info;
    tile->report.status = hr_publish_file(tile->temporary, path, &error);
    if (tile->report.status == HR_OK && stat(path, &info) == 0)
        tile->report.result = hr_stamp_of(&info);
    free(path);
    report_completion(tile, &error);
}

static void complete(hr_task *task)
{
    hr_joined_tile *tile = task->work;
    const hr_pipeline *pipeline = tile->pipeline;
    double start = hr_now();
    hr_error error;
    tile->seconds = HR_NEW(double, pipeline->stages.count);
    find_stored(tile);
    tile->report.status = link_members(tile, &error);
    tile->seconds[pipeline->finder - pipeline->stages.items] = hr_now() - start;
    if (tile->report.status == HR_OK)
        tile->report.status = hr_complete_tile(tile, &error);
    tile->report.seconds = hr_now() - start;
    let_go_of_data(tile);
    if (tile->report.status == HR_OK)
        task->publish = publish;
    else
        report_completion(tile, &error);
}

void hr_begin_joining_task(hr_task *task)
{
    task->work = take_order(task);
    hr_task_start(task, task->workshop->pool, task->kind == HR_ORDER_OUTLINE ? outline : complete);
}
