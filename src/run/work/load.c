/* Decoding a unit, keeping its rim, and lending from that. */
#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "formats/hash.h"
#include "job/reach.h"
#include "run/plan/budget.h"
#include "run/work/surveys.h"
#include "run/work/task.h"

void hr_loaded_free(hr_loaded *loaded)
{
    hr_table_free(&loaded->table);
    hr_attributes_free(&loaded->attributes);
}

void hr_held_free(hr_loaded *held)
{
    if (held)
        hr_loaded_free(held);
    free(held);
}

static bool has_changed(const hr_piece *piece, const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !hr_stamps_equal(hr_stamp_of(&info), piece->stamp);
}

hr_unit_run hr_unit_run_for(const hr_task *task, hr_input input, const hr_loaded *loaded)
{
    const hr_workshop *workshop = task->workshop;
    return (hr_unit_run){.pipeline = task->pipeline,
                         .settings = &workshop->job->settings,
                         .states = workshop->states,
                         .pool = workshop->pool,
                         .isa = workshop->isa,
                         .device = workshop->share.device,
                         .input = input,
                         .loaded = loaded,
                         .seconds = HR_NEW(double, task->pipeline->stages.count)};
}

static bool makes_any_of(const hr_stage *stage, const hr_field_specs *fields)
{
    for (size_t i = 0; hr_runs_on_loading(stage) && i < fields->count; i++)
        if (hr_specs_contain(&stage->writes, fields->items[i]))
            return true;
    return false;
}

/* Those of `fields` that the source gives, and what it takes to make the others. */
static hr_field_specs fields_to_decode(const hr_pipeline *pipeline, const hr_field_specs *fields)
{
    hr_field_specs wanted = {0};
    for (size_t i = 0; i < pipeline->decoded.count; i++) {
        const hr_field_spec *spec = pipeline->decoded.items[i];
        bool is_needed = hr_specs_contain(fields, spec), is_made = spec == &hr_picked_field;
        for (size_t j = 0; j < pipeline->stages.count; j++) {
            const hr_stage *stage = &pipeline->stages.items[j];
            is_needed |= makes_any_of(stage, fields) && hr_specs_contain(&stage->reads, spec);
            is_made |= hr_specs_contain(&stage->writes, spec);
        }
        if (is_needed && !is_made)
            HR_PUSH(wanted, spec);
    }
    return wanted;
}

static hr_status decode(const hr_unit_run *run, const hr_piece *piece, const hr_field_specs *fields,
                        hr_loaded *loaded, hr_error *error)
{
    hr_field_specs wanted = fields_to_decode(run->pipeline, fields);
    hr_load_call call = {.options = run->pipeline->source_options,
                         .path = run->input.path,
                         .first_row = piece->first_row,
                         .rows = piece->rows,
                         .fields = &wanted,
                         .pool = run->pool};
    hr_trace_begin("read");
    hr_status status = run->pipeline->source->load(&call, loaded, error);
    hr_trace_end();
    free(wanted.items);
    if (has_changed(piece, run->input.path))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it changed during the run; `settle` leaves alone files that are still "
                       "being copied in");
    return status;
}

hr_status hr_load_piece(hr_unit_run *run, const hr_piece *piece, const hr_field_specs *fields,
                        hr_loaded *loaded, hr_error *error)
{
    HR_TRY(decode(run, piece, fields, loaded, error));
    for (size_t i = 0; i < run->pipeline->stages.count; i++)
        if (makes_any_of(&run->pipeline->stages.items[i], fields))
            HR_TRY(hr_run_on_input(run, i, &loaded->table, error));
    if (run->used_device)
        hr_attributes_add(&loaded->attributes, "device", "cuda");
    return hr_specs_contain(fields, &hr_picked_field) ? hr_pick_rows(run, &loaded->table, error)
                                                      : HR_OK;
}

/* Where the other parts of an input lie is not yet known, so a part's rim is all of it. */
static hr_status keep_rim(hr_task *task, hr_box box, hr_error *error)
{
    hr_halo_area wanted = {{.box = box}, {.box = box}};
    while (task->rest.left > 0) {
        hr_box neighbour;
        HR_TAKE(&task->rest, neighbour);
        hr_footprint_add(&wanted.near, hr_box_grown(neighbour, hr_pipeline_reach(task->pipeline)));
        hr_footprint_add(&wanted.wide,
                         hr_box_grown(neighbour, hr_pipeline_wide_reach(task->pipeline)));
    }
    bool whole = task->order.load.hold && task->order.piece.parts > 1;
    return hr_rim_keep(task->workshop->rims, &task->held->table,
                       whole ? &task->pipeline->read : &task->pipeline->lent,
                       whole ? NULL : &wanted, &task->rim, error);
}

static hr_status load_unit(hr_task *task, hr_unit_run *run, hr_loaded_report *report,
                           hr_error *error)
{
    const hr_load_order *order = &task->order.load;
    const hr_pipeline *pipeline = task->pipeline;
    hr_loaded *held = task->held;
    if (order->hash)
        HR_TRY(hr_hash_file(task->path, &report->content, error));
    HR_TRY(hr_load_piece(run, &order->piece, order->hold ? &pipeline->decoded : &pipeline->lent,
                         held, error));

    const hr_table *table = &held->table;
    const double *positions = hr_table_find(table, pipeline->source->position)->host;
    double reach = hr_pipeline_reach(pipeline);
    report->box = hr_box_of(positions, table->rows);
    report->halo = order->piece.parts > 1 && !pipeline->by_area
                       ? hr_footprint_around(positions, table->rows, report->box, reach)
                       : hr_footprint_of_box(hr_box_grown(report->box, reach));
    return order->keep_rim ? keep_rim(task, report->box, error) : HR_OK;
}

/* By default malloc keeps freed arrays of up to 32 MiB for reuse, which triples a small budget. */
static void return_freed_memory(const hr_workshop *workshop)
{
    enum { AMPLE_BUDGET = 1 << 30, LARGEST_KEPT = 1 << 20 };
    if (workshop->share.memory < AMPLE_BUDGET && !workshop->job->settings.is_guest)
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT);
}

void hr_load(hr_task *task)
{
    return_freed_memory(task->workshop);
    double start = hr_now();
    hr_loaded_report report = {.unit = task->order.piece.unit};
    hr_error error;
    task->held = HR_NEW(hr_loaded, 1);
    hr_unit_run run = hr_unit_run_for(task, (hr_input){task->path, task->label.input}, task->held);
    report.status = load_unit(task, &run, &report, &error);
    report.fell_back = run.fell_back;
    /* The hash would vouch for what was probed in the earlier file. */
    if (report.status != HR_OK && has_changed(&task->order.piece, task->path))
        report.content = 0;
    report.seconds = hr_now() - start;
    HR_REPORT(task, HR_REPORT_LOADED, report, error);
    hr_put(&task->report, run.seconds, task->pipeline->stages.count * sizeof *run.seconds);
    free(run.seconds);
    if (report.status == HR_OK && task->order.piece.parts > 1) {
        const hr_table *table = &task->held->table;
        hr_sample samples[HR_SAMPLES_PER_PART];
        hr_take_samples(hr_table_find(table, task->pipeline->source->position)->host, table->rows,
                        samples);
        HR_PUT(&task->report, samples);
    }
    if (report.status != HR_OK || !task->order.load.hold) {
        hr_held_free(task->held);
        task->held = NULL;
    }
}

/* A border that cannot be cut counts as lost, and its receiver reads the file. */
void hr_lend(hr_task *task)
{
    hr_error ignored;
    hr_table border = {0};
    if (task->rim && hr_rim_cut(task->rim, &task->order.lend.halo, &border, &ignored) == HR_OK) {
        task->outgoing = HR_NEW(hr_table, 1);
        *task->outgoing = border;
    } else {
        hr_table_free(&border);
    }
}
