#include "run/work/stages.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "job/reach.h"
#include "kernels/device/resident.h"
#include "run/rasters.h"

/* What one stage makes beside its rows' fields. */
typedef struct {
    hr_bytes summary;
    hr_window window;
    hr_table rasters;
} stage_output;

typedef struct {
    hr_unit_run *run;
    const hr_block *block;
    hr_stream *stream; /* taken when a step first runs on the device */
    hr_block_cache cache;
    hr_side_tables sides;
} block_run;

static size_t rows_of(const block_run *self, const hr_field_spec *spec)
{
    const hr_pipeline *pipeline = self->run->pipeline;
    if (hr_specs_contain(&pipeline->lent, spec))
        return self->block->table->rows;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (hr_specs_contain(&pipeline->stages.items[i].writes, spec))
            return self->block->rows[i].wanted;
    return self->block->own_rows;
}

static hr_status bring(block_run *self, const hr_field_spec *spec, bool to_device, hr_error *error)
{
    if (spec->table)
        return HR_OK;
    hr_field *field = hr_table_find(self->block->table, spec->name);
    if (!field)
        field = hr_table_declare(self->block->table, spec->name, spec->type, hr_spec_width(spec));
    return (to_device ? hr_field_to_device : hr_field_to_host)(self->stream, field,
                                                               rows_of(self, spec), error);
}

/* A block that is small only because the device was full must not slip to the CPU unannounced. */
bool hr_runs_on_device(const hr_unit_run *run, const hr_step *step, size_t rows)
{
    return run->device && !step->host_only &&
           (run->settings->device == HR_DEVICE_CUDA || run->device_was_full ||
            rows >= step->least_device_rows);
}

static hr_status add_raster(stage_output *output, const hr_field_spec *spec, hr_error *error)
{
    output->rasters.rows = output->window.width * output->window.height;
    float *values = hr_table_add(&output->rasters, spec->name, HR_F32, 1, error);
    for (size_t i = 0; values && i < output->rasters.rows; i++)
        values[i] = NAN;
    return values ? HR_OK : HR_NO_MEMORY;
}

/* Makes room for the stage's rasters, and for its fields in an earlier step's side tables. */
static hr_status add_sides(block_run *self, const hr_stage *stage, stage_output *output,
                           hr_error *error)
{
    const hr_unit_run *run = self->run;
    if (hr_raster_cell(stage) > 0)
        output->window = hr_window_within(
            hr_input_window(run->input_box, run->input_rows, hr_raster_cell(stage)),
            self->block->territory);
    for (size_t i = 0; i < stage->writes.count; i++) {
        const hr_field_spec *spec = stage->writes.items[i];
        if (hr_is_raster(spec)) {
            HR_TRY(add_raster(output, spec, error));
        } else if (spec->table) {
            hr_table *side = hr_side_table_of(&self->sides, spec->table);
            if (side->rows > 0 && !hr_table_find(side, spec->name) &&
                !hr_table_add(side, spec->name, spec->type, hr_spec_width(spec), error))
                return HR_NO_MEMORY;
        }
    }
    return HR_OK;
}

static hr_status call_step(block_run *self, size_t index, bool on_device, stage_output *output,
                           hr_error *error)
{
    const hr_unit_run *run = self->run;
    const hr_stage *stage = &run->pipeline->stages.items[index];
    hr_table visible = {self->block->rows[index].visible, self->block->table->fields};
    hr_tile_call tile = {.own_rows = self->block->own_rows,
                         .inner_rows = self->block->rows[index].inner,
                         .input_rows = run->input_rows,
                         .attributes = &run->loaded->attributes,
                         .overview = run->overviews ? run->overviews[index] : NULL,
                         .window = output->window,
                         .rasters = &output->rasters,
                         .cache = &self->cache};
    hr_step_call call = {.options = stage->options,
                         .exec = {on_device ? self->stream : NULL, run->pool, run->isa},
                         .table = &visible,
                         .wanted_rows = self->block->rows[index].wanted,
                         .reads = &stage->reads,
                         .writes = &stage->writes,
                         .sides = &self->sides,
                         .input = &run->input,
                         .metres_per_unit = run->loaded->metres_per_unit,
                         .tile = &tile};
    if (call.wanted_rows == 0 && output->rasters.rows == 0)
        return HR_OK;
    HR_TRY(hr_stage_state(run->states, stage, &call.state, error));
    return stage->scope == HR_SCOPE_PIPELINE
               ? stage->step->summarise(&call, &output->summary, error)
               : stage->step->run(&call, error);
}

static hr_status run_stage(block_run *self, size_t index, stage_output *output, hr_error *error)
{
    hr_unit_run *run = self->run;
    const hr_stage *stage = &run->pipeline->stages.items[index];
    bool on_device = hr_runs_on_device(run, stage->step, self->block->table->rows);
    if (on_device && !self->stream)
        self->stream = hr_stream_acquire(run->device);
    for (size_t i = 0; i < stage->reads.count; i++)
        HR_TRY(bring(self, stage->reads.items[i], on_device, error));
    for (size_t i = 0; i < stage->writes.count; i++)
        HR_TRY(bring(self, stage->writes.items[i], on_device, error));
    HR_TRY(add_sides(self, stage, output, error));
    HR_TRY(call_step(self, index, on_device, output, error));
    for (size_t i = 0; i < stage->writes.count; i++)
        if (hr_runs_on_loading(stage) ||
            hr_specs_contain(&run->pipeline->kept, stage->writes.items[i]))
            HR_TRY(bring(self, stage->writes.items[i], false, error));
    /* Waiting puts a fault, and the time, down to the step that caused it. */
    return on_device ? hr_stream_wait(self->stream, error) : HR_OK;
}

static hr_status time_stage(block_run *self, size_t index, stage_output *output, hr_error *error)
{
    const char *name = self->run->pipeline->stages.items[index].step->name;
    double start = hr_now();
    hr_trace_begin(name);
    hr_status status = run_stage(self, index, output, error);
    hr_trace_end();
    self->run->seconds[index] += hr_now() - start;
    if (status != HR_OK)
        hr_error_prefix(error, "%s", name);
    return status;
}

/* With the start of its UUID, which is the same whatever CUDA_VISIBLE_DEVICES says. */
static void name_device(const hr_device *device, hr_error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const unsigned char *uuid = hr_device_about(device)->uuid;
    hr_error_prefix(error, "GPU-%02x%02x%02x%02x on %s", uuid[0], uuid[1], uuid[2], uuid[3], host);
}

void hr_leave_device(hr_unit_run *run, hr_stream *stream, hr_status status, hr_error *error)
{
    hr_stream_release(stream);
    run->used_device |= status == HR_OK;
    run->device_was_full |= status == HR_DEVICE_NO_MEMORY;
    if (status == HR_DEVICE_FAULT)
        name_device(run->device, error);
}

hr_status hr_fall_back(hr_unit_run *run, const char *what, size_t rows, hr_error *error)
{
    if (!run->settings->fallback_to_cpu) {
        hr_error_prefix(error,
                        "%s (%zu rows) does not fit on the GPU, and `fallback_to_cpu` is off", what,
                        rows);
        return HR_DEVICE_NO_MEMORY;
    }
    run->device = NULL;
    run->fell_back = true;
    return HR_OK;
}

static void end_steps(block_run *self, hr_status status, hr_error *error)
{
    if (self->cache.data)
        self->cache.release(self->cache.data);
    if (self->stream) {
        hr_table_leave_device(self->stream, self->block->table);
        hr_leave_device(self->run, self->stream, status, error);
    }
}

static hr_status keep_outputs(block_run *self, const stage_output *outputs, hr_error *error)
{
    hr_unit_run *run = self->run;
    for (size_t i = 0; i < run->pipeline->stages.count; i++) {
        const hr_stage *stage = &run->pipeline->stages.items[i];
        if (stage->scope == HR_SCOPE_PIPELINE)
            HR_TRY(stage->step->merge(&run->summaries[i], &outputs[i].summary, error));
        HR_TRY(hr_add_rasters(&run->sides, &outputs[i].rasters, outputs[i].window, error));
    }
    return hr_add_side_tables(&run->sides, &self->sides, error);
}

static bool runs_on_blocks(const hr_stage *stage)
{
    return !hr_runs_on_loading(stage) && (stage->step->run || stage->step->summarise);
}

hr_status hr_run_stages(hr_unit_run *run, const hr_block *block, hr_error *error)
{
    size_t count = run->pipeline->stages.count;
    block_run self = {.run = run, .block = block};
    stage_output *outputs = HR_NEW(stage_output, count);
    hr_status status = HR_OK;
    for (size_t i = 0; i < count && status == HR_OK; i++)
        if (runs_on_blocks(&run->pipeline->stages.items[i]))
            status = time_stage(&self, i, &outputs[i], error);
    end_steps(&self, status, error);
    if (status == HR_OK)
        status = keep_outputs(&self, outputs, error);
    for (size_t i = 0; i < count; i++) {
        free(outputs[i].summary.items);
        hr_table_free(&outputs[i].rasters);
    }
    free(outputs);
    hr_side_tables_free(&self.sides);
    return status;
}

static hr_status run_alone(hr_unit_run *run, size_t stage, const hr_block *block, hr_error *error)
{
    block_run self = {.run = run, .block = block};
    hr_status status = time_stage(&self, stage, &(stage_output){0}, error);
    end_steps(&self, status, error);
    return status;
}

hr_status hr_run_on_input(hr_unit_run *run, size_t stage, hr_table *input, hr_error *error)
{
    hr_stage_rows *rows = HR_NEW(hr_stage_rows, run->pipeline->stages.count);
    for (size_t i = 0; i < run->pipeline->stages.count; i++)
        rows[i] = (hr_stage_rows){input->rows, input->rows, input->rows};
    hr_block block = {.table = input, .own_rows = input->rows, .rows = rows};
    run->input_rows = input->rows;
    hr_status status = run_alone(run, stage, &block, error);
    if (status == HR_DEVICE_NO_MEMORY &&
        (status = hr_fall_back(run, "the whole input", input->rows, error)) == HR_OK)
        status = run_alone(run, stage, &block, error);
    free(rows);
    return status;
}

hr_status hr_merge_summaries(const hr_pipeline *pipeline, hr_bytes *totals, const hr_bytes *more,
                             hr_error *error)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].scope == HR_SCOPE_PIPELINE)
            HR_TRY(pipeline->stages.items[i].step->merge(&totals[i], &more[i], error));
    return HR_OK;
}

void hr_free_summaries(const hr_pipeline *pipeline, hr_bytes *summaries)
{
    for (size_t i = 0; summaries && i < pipeline->stages.count; i++)
        free(summaries[i].items);
    free(summaries);
}
