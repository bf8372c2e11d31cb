/* Decoding a unit, keeping its rim, and lending from that. */
#include <stdlib.h>

#include "base/clock.h"
#include "formats/hash.h"
#include "run/plan/budget.h"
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

hr_status hr_load_piece(const hr_task *task, const hr_piece *piece, const char *path,
                        const hr_field_specs *fields, hr_loaded *loaded, hr_error *error)
{
    hr_load_call call = {.options = task->pipeline->source_options,
                         .path = path,
                         .first_row = piece->first_row,
                         .rows = piece->rows,
                         .fields = fields,
                         .pool = task->workshop->pool};
    hr_trace_begin("read");
    hr_status status = task->pipeline->source->load(&call, loaded, error);
    hr_trace_end();
    if (has_changed(piece, path))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it changed during the run; `settle` leaves alone files that are still "
                       "being copied in");
    return status;
}

/* Where the other parts of an input lie is not yet known, so a part's rim is all of it. */
static hr_status keep_rim(hr_task *task, hr_box box, hr_error *error)
{
    hr_footprint wanted = {.box = box};
    while (task->rest.left > 0) {
        hr_box neighbour;
        HR_TAKE(&task->rest, neighbour);
        hr_footprint_add(&wanted, hr_box_grown(neighbour, hr_pipeline_reach(task->pipeline)));
    }
    bool whole = task->order.load.hold && task->order.piece.parts > 1;
    return hr_rim_keep(task->workshop->rims, &task->held->table,
                       whole ? &task->pipeline->read : &task->pipeline->lent,
                       whole ? NULL : &wanted, &task->rim, error);
}

static hr_status load_unit(hr_task *task, hr_loaded_report *report, hr_error *error)
{
    const hr_load_order *order = &task->order.load;
    const hr_pipeline *pipeline = task->pipeline;
    hr_loaded *held = task->held = HR_NEW(hr_loaded, 1);
    if (order->hash)
        HR_TRY(hr_hash_file(task->path, &report->content, error));
    HR_TRY(hr_load_piece(task, &order->piece, task->path,
                         order->hold ? &pipeline->decoded : &pipeline->lent, held, error));

    const hr_table *table = &held->table;
    const double *positions = hr_table_find(table, pipeline->source->position)->host;
    double reach = hr_pipeline_reach(pipeline);
    report->box = hr_box_of(positions, table->rows);
    report->halo = order->piece.parts > 1
                       ? hr_footprint_around(positions, table->rows, report->box, reach)
                       : hr_footprint_of_box(hr_box_grown(report->box, reach));
    return order->keep_rim ? keep_rim(task, report->box, error) : HR_OK;
}

void hr_load(hr_task *task)
{
    double start = hr_now();
    hr_loaded_report report = {.unit = task->order.piece.unit};
    hr_error error;
    report.status = load_unit(task, &report, &error);
    /* The hash would vouch for what was probed in the earlier file. */
    if (report.status != HR_OK && has_changed(&task->order.piece, task->path))
        report.content = 0;
    report.seconds = hr_now() - start;
    HR_REPORT(task, HR_REPORT_LOADED, report, error);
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
