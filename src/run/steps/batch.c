#include "run/steps/batch.h"

#include <malloc.h>
#include <stdlib.h>

/* On a CPU, one image's tensor is still in the cache when it is written; frames come several at a
 * time, as a step may share work between neighbours. */
enum { DEVICE_ROWS = 32, CPU_ROWS = 8, MOST_ROWS = 4096, ROWS_WITHOUT_PICTURES = 1 << 15 };

uint64_t hr_batch_memory(const hr_workshop *workshop)
{
    return workshop->share.memory / (uint64_t)workshop->share.threads / 3;
}

void hr_reuse_freed_memory(const hr_workshop *workshop)
{
    enum { LARGEST_REUSED = 32 << 20 };
    if (workshop->job->settings.is_guest)
        return;
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_REUSED);
}

static size_t usual_rows(const hr_stepper *stepper)
{
    const hr_workshop *workshop = stepper->workshop;
    size_t setting = (size_t)workshop->job->settings.batch;
    if (setting > 0 && setting <= MOST_ROWS)
        return setting;
    if (stepper->pipeline->batch > 0)
        return stepper->pipeline->batch;
    if (workshop->share.device)
        return DEVICE_ROWS;
    return stepper->pipeline->source->stills ? (size_t)HR_MIN(workshop->share.threads, CPU_ROWS)
                                             : CPU_ROWS;
}

hr_status hr_batch_open(hr_batch *batch, hr_stepper *stepper, size_t picture_bytes,
                        bool wants_device, hr_error *error)
{
    const hr_pipeline *pipeline = stepper->pipeline;
    *batch =
        (hr_batch){stepper, .decodes_on_device = wants_device && stepper->workshop->share.device};
    hr_field_specs outputs = {0};
    size_t output_bytes = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        if (!stage->sees_pictures && !pipeline->source->stills)
            continue;
        bool summarises = stage->scope == HR_SCOPE_PIPELINE;
        HR_PUSH(batch->duties, (hr_duty){i, summarises, !summarises});
        output_bytes += stage->step->scratch_bytes_per_row;
        for (size_t j = 0; j < stage->writes.count; j++) {
            if (!stage->writes.items[j]->table) {
                HR_PUSH(outputs, stage->writes.items[j]);
                output_bytes += hr_spec_row_bytes(stage->writes.items[j]);
            }
        }
    }
    size_t fitting =
        hr_batch_memory(stepper->workshop) / HR_MAX(HR_MAX(picture_bytes, output_bytes), 1);
    bool has_pictures = batch->duties.count > 0 || pipeline->source->stills;
    batch->most_rows =
        has_pictures ? HR_MAX(HR_MIN(usual_rows(stepper), fitting), 1) : ROWS_WITHOUT_PICTURES;
    batch->outputs.rows = batch->most_rows;
    batch->summaries =
        HR_NEW(hr_bytes, has_pictures ? batch->most_rows * pipeline->stages.count : 0);
    hr_status status = HR_OK;
    for (size_t i = 0; i < outputs.count && status == HR_OK; i++)
        if (!hr_table_add(&batch->outputs, outputs.items[i]->name, outputs.items[i]->type,
                          hr_spec_width(outputs.items[i]), error))
            status = HR_NO_MEMORY;
    free(outputs.items);
    return status;
}

static void forget_last_run(hr_batch *batch)
{
    size_t rows = batch->duties.count > 0 ? batch->columns.rows : 0;
    for (size_t i = 0; i < rows * batch->stepper->pipeline->stages.count; i++) {
        free(batch->summaries[i].items);
        batch->summaries[i] = (hr_bytes){0};
    }
    hr_table_free(&batch->columns);
    hr_side_tables_free(&batch->sides);
}

/* The pictures stay on the device even if the steps have had to leave it. */
static void take_stream(hr_batch *batch)
{
    hr_stepper *stepper = batch->stepper;
    if (batch->decodes_on_device && !stepper->stream)
        stepper->stream = hr_stream_acquire(stepper->workshop->share.device);
    batch->pictures.stream = batch->decodes_on_device ? stepper->stream : NULL;
}

void hr_batch_close(hr_batch *batch)
{
    if (!batch->stepper)
        return;
    forget_last_run(batch);
    take_stream(batch);
    hr_pictures_free(&batch->pictures);
    hr_table_free(&batch->outputs);
    free(batch->summaries);
    free(batch->duties.items);
}

hr_status hr_batch_begin(hr_batch *batch, bool keep_last, hr_error *error)
{
    take_stream(batch);
    return hr_pictures_restart(&batch->pictures, keep_last, error);
}

static void borrow_fields(hr_table *columns, const hr_table *owner)
{
    for (size_t i = 0; i < owner->fields.count; i++) {
        HR_PUSH(columns->fields, owner->fields.items[i]);
        columns->fields.items[columns->fields.count - 1].borrowed = true;
    }
}

hr_status hr_batch_run(hr_batch *batch, const hr_table *rows, const hr_input *input,
                       hr_error *error)
{
    forget_last_run(batch);
    batch->columns.rows = rows->rows;
    borrow_fields(&batch->columns, &batch->outputs);
    borrow_fields(&batch->columns, rows);
    if (rows->rows == 0 || batch->duties.count == 0)
        return hr_stepper_rest(batch->stepper, error);

    size_t inputs = input ? 1 : rows->rows, earlier = batch->pictures.list.count - rows->rows;
    uint64_t *starts = HR_NEW(uint64_t, inputs + 1);
    for (size_t i = 1; i <= inputs; i++)
        starts[i] = i * rows->rows / inputs;
    hr_step_work work = {
        .duties = batch->duties.items,
        .duty_count = batch->duties.count,
        .columns = &batch->columns,
        .sides = &batch->sides,
        .input = input,
        .pictures = {batch->pictures.pixels, batch->pictures.list.items + earlier, rows->rows,
                     earlier > 0},
        .pictures_on_device = batch->decodes_on_device,
        .has_pairs = batch->pictures.holds_pairs,
        .starts = starts,
        .inputs = inputs,
        .summaries = batch->summaries,
    };
    hr_status status = hr_step_rows(batch->stepper, &work, 0, rows->rows, error);
    free(starts);
    HR_TRY(status);
    return hr_stepper_rest(batch->stepper, error);
}
