/* From a loaded unit and its borders to a published result. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "run/folder/layout.h"
#include "run/objects/drafts.h"
#include "run/rasters.h"
#include "run/work/blocks.h"
#include "run/work/borders.h"
#include "run/work/slabs.h"
#include "run/work/task.h"

static void describe_result(const hr_task *task, bool used_device)
{
    hr_attributes *attributes = hr_assembly_attributes(task->assembly);
    hr_attributes_add(attributes, "source", task->label.input);
    hr_attributes_add(attributes, "options", task->pipeline->recipe);
    if (!hr_attributes_find(&task->held->attributes, "device"))
        hr_attributes_add(attributes, "device", used_device ? "cuda" : "cpu");
    hr_attributes_add(attributes, HR_ENTRY_ATTRIBUTE, task->entry);
    if (*task->partial)
        hr_attributes_add(attributes, "partial", task->partial);
    if (task->pipeline->finder) {
        const double *units = task->held->metres_per_unit;
        char *text = hr_format("%.17g %.17g %.17g", units[0], units[1], units[2]);
        hr_attributes_add(attributes, HR_UNITS_ATTRIBUTE, text);
        free(text);
    }
    const hr_attributes *own = &task->held->attributes;
    for (size_t i = 0; i < own->count; i++)
        hr_attributes_add(attributes, own->items[i].name, own->items[i].value);
}

static hr_part part_of(const hr_task *task)
{
    return (hr_part){.pipeline = task->pipeline,
                     .output = task->workshop->job->settings.output,
                     .token = task->workshop->token,
                     .piece = task->order.piece,
                     .summaries = HR_NEW(hr_bytes, task->pipeline->stages.count)};
}

/* Where a part's finished rows go. */
typedef struct {
    hr_task *task;
    const hr_part *part;
    hr_stored_report *report;
} destination;

static hr_status write_rows(void *context, const hr_table *rows, hr_error *error)
{
    const destination *to = context;
    double start = hr_now();
    hr_trace_begin("write");
    hr_status status = to->report->stashed ? hr_stash_part(to->part, rows, error)
                                           : hr_assembly_append(to->task->assembly, to->part, rows,
                                                                to->task->workshop->pool, error);
    hr_trace_end();
    to->report->write_seconds += hr_now() - start;
    return status;
}

static hr_status end_part(const destination *to, hr_error *error)
{
    double start = hr_now();
    HR_TRY(hr_assembly_end_part(to->task->assembly, to->part, to->task->workshop->pool, error));
    to->report->write_seconds += hr_now() - start;
    to->task->assembled = to->part->piece.part + 1 == to->part->piece.parts;
    return HR_OK;
}

static hr_status compute_part(destination *to, hr_unit_run *run, hr_table *halo, hr_error *error)
{
    hr_task *task = to->task;
    hr_table *own = &task->held->table;
    size_t block_rows = task->order.compute.block_rows;
    double start = hr_now();
    HR_TRY(hr_collect_halo(task, halo, to->report, error));
    to->report->read_seconds = hr_now() - start;
    if (hr_assembly_awaits(task->assembly, to->part->piece.part))
        return hr_run_in_slabs(run, own, halo, block_rows, write_rows, to, error);
    HR_TRY(hr_run_in_blocks(run, own, halo, block_rows, error));
    /* Its turn may have come in the meantime. */
    to->report->stashed = !hr_assembly_awaits(task->assembly, to->part->piece.part);
    return write_rows(to, own, error);
}

static hr_status compute_region(destination *to, hr_unit_run *run, hr_table *halo, hr_error *error)
{
    hr_task *task = to->task;
    uint32_t regions = to->part->piece.parts;
    hr_cut *cuts = HR_NEW(hr_cut, regions - 1);
    hr_take(&task->rest, cuts, (regions - 1) * sizeof *cuts);
    run->territory = hr_region_box(cuts, regions, to->part->piece.part, run->territory);
    uint64_t *starts = HR_NEW(uint64_t, regions + 1);
    hr_table region = {0};

    double start = hr_now();
    hr_status status = hr_collect_region(task, cuts, &region, starts, halo, to->report, error);
    to->report->read_seconds = hr_now() - start;
    if (status == HR_OK)
        status = hr_run_in_blocks(run, &region, halo, task->order.compute.block_rows, error);
    start = hr_now();
    if (status == HR_OK)
        status = hr_stash_region(to->part, &task->held->table, cuts, &region, starts, error);
    to->report->write_seconds = hr_now() - start;
    to->report->stashed = true;

    hr_table_free(&region);
    free(starts);
    free(cuts);
    return status;
}

void hr_compute(hr_task *task)
{
    size_t stage_count = task->pipeline->stages.count;
    hr_part part = part_of(task);
    hr_unit_run run = hr_unit_run_for(task, (hr_input){task->path, task->label.input}, task->held);
    run.input_rows = task->order.compute.input_rows;
    run.input_box = task->order.compute.input_box;
    run.territory = hr_everywhere();
    run.summaries = part.summaries;
    if (part.piece.part == 0)
        hr_assembly_place(task->assembly, &run);
    hr_stored_report report = {.unit = part.piece.unit, .computed = true};
    hr_error error;

    hr_table halo = {0};
    destination to = {task, &part, &report};
    report.status = hr_side_file_open(&part, &run.sides, &error);
    if (report.status == HR_OK)
        report.status =
            (part.piece.in_regions ? compute_region : compute_part)(&to, &run, &halo, &error);
    report.status = hr_side_file_close(&run.sides, report.status, &error);
    if (report.status == HR_OK && part.piece.part == 0)
        describe_result(task, run.used_device);
    if (report.status == HR_OK && !report.stashed)
        report.status = end_part(&to, &error);
    report.fell_back |= run.fell_back;
    HR_REPORT(task, HR_REPORT_STORED, report, error);
    hr_put(&task->report, run.seconds, stage_count * sizeof *run.seconds);

    hr_table_free(&halo);
    free(run.seconds);
    hr_free_summaries(task->pipeline, part.summaries);
    hr_held_free(task->held);
    task->held = NULL;
}

void hr_append(hr_task *task)
{
    hr_table rows = {0};
    hr_part part = part_of(task);
    hr_stored_report report = {.unit = part.piece.unit};
    destination to = {task, &part, &report};
    hr_error error;
    double start = hr_now();
    report.status = part.piece.in_regions
                        ? hr_unstash_regions(&part, &rows, task->workshop->pool, &error)
                        : hr_unstash_part(&part, &rows, &error);
    report.write_seconds = hr_now() - start;
    if (report.status == HR_OK)
        report.status = write_rows(&to, &rows, &error);
    if (report.status == HR_OK)
        report.status = end_part(&to, &error);
    HR_REPORT(task, HR_REPORT_STORED, report, error);
    hr_free_summaries(task->pipeline, part.summaries);
    hr_table_free(&rows);
}

static char *published_path(const hr_task *task)
{
    const char *output = task->workshop->job->settings.output;
    if (!task->pipeline->finder)
        return hr_result_path(output, task->pipeline->name, task->label.input);
    hr_key key;
    hr_box box;
    hr_entry_parse(hr_attributes_find(hr_assembly_attributes(task->assembly), HR_ENTRY_ATTRIBUTE),
                   &key, &box);
    return hr_draft_path(output, task->pipeline->name, task->label.input, key);
}

void hr_publish(hr_task *task)
{
    hr_published_report report = {.unit = task->order.piece.unit};
    hr_error error;
    char *path = published_path(task);
    report.status = hr_assembly_publish(task->assembly, path, &error);
    struct stat info;
    if (report.status == HR_OK && stat(path, &info) == 0)
        report.result = hr_stamp_of(&info);
    HR_REPORT(task, HR_REPORT_PUBLISHED, report, error);
    free(path);
    hr_assembly_destroy(task->assembly);
}
