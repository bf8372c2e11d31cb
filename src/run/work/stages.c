#include "run/work/stages.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernels/device/resident.h"

typedef struct {
    hr_unit_run *run;
    hr_table *block;
    size_t own_rows;
    hr_stream *stream; /* taken when a step first runs on the device */
} block_run;

static size_t wanted_rows(const block_run *self, const hr_stage *stage)
{
    return stage->margin > 0 ? self->block->rows : self->own_rows;
}

static size_t rows_of(const block_run *self, const hr_field_spec *spec)
{
    const hr_pipeline *pipeline = self->run->pipeline;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (hr_specs_contain(&pipeline->stages.items[i].writes, spec))
            return wanted_rows(self, &pipeline->stages.items[i]);
    return hr_specs_contain(&pipeline->lent, spec) ? self->block->rows : self->own_rows;
}

static hr_status bring(block_run *self, const hr_field_spec *spec, bool to_device, hr_error *error)
{
    hr_field *field = hr_table_find(self->block, spec->name);
    if (!field)
        field = hr_table_declare(self->block, spec->name, spec->type, hr_spec_width(spec));
    return (to_device ? hr_field_to_device : hr_field_to_host)(self->stream, field,
                                                               rows_of(self, spec), error);
}

/* A block that is small only because the device was full must not slip to the CPU unannounced. */
static bool runs_on_device(const block_run *self, const hr_step *step)
{
    const hr_unit_run *run = self->run;
    return run->device && (run->settings->device == HR_DEVICE_CUDA || run->device_was_full ||
                           self->block->rows >= step->least_device_rows);
}

static hr_status run_stage(block_run *self, const hr_stage *stage, hr_bytes *summary,
                           hr_error *error)
{
    hr_unit_run *run = self->run;
    const hr_step *step = stage->step;
    bool on_device = runs_on_device(self, step);
    if (on_device && !self->stream)
        self->stream = hr_stream_acquire(run->device);
    for (size_t i = 0; i < stage->reads.count; i++)
        HR_TRY(bring(self, stage->reads.items[i], on_device, error));
    for (size_t i = 0; i < stage->writes.count; i++)
        HR_TRY(bring(self, stage->writes.items[i], on_device, error));

    hr_step_call call = {.options = stage->options,
                         .exec = {on_device ? self->stream : NULL, run->pool, run->isa},
                         .table = self->block,
                         .wanted_rows = wanted_rows(self, stage),
                         .reads = &stage->reads,
                         .metres_per_unit = run->metres_per_unit};
    HR_TRY(step->scope == HR_SCOPE_PIPELINE ? step->summarise(&call, summary, error)
                                            : step->run(&call, error));
    for (size_t i = 0; i < stage->writes.count; i++)
        if (hr_specs_contain(&run->pipeline->kept, stage->writes.items[i]))
            HR_TRY(bring(self, stage->writes.items[i], false, error));
    /* Waiting puts a fault, and the time, down to the step that caused it. */
    return on_device ? hr_stream_wait(self->stream, error) : HR_OK;
}

static hr_status run_all(block_run *self, hr_bytes *summaries, hr_error *error)
{
    const hr_pipeline *pipeline = self->run->pipeline;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        double start = hr_now();
        hr_trace_begin(stage->step->name);
        hr_status status = run_stage(self, stage, &summaries[i], error);
        hr_trace_end();
        self->run->seconds[i] += hr_now() - start;
        if (status != HR_OK) {
            hr_error_prefix(error, "%s", stage->step->name);
            return status;
        }
    }
    return HR_OK;
}

/* With the start of its UUID, which is the same whatever CUDA_VISIBLE_DEVICES says. */
static void name_device(const hr_device *device, hr_error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const unsigned char *uuid = hr_device_about(device)->uuid;
    hr_error_prefix(error, "GPU-%02x%02x%02x%02x on %s", uuid[0], uuid[1], uuid[2], uuid[3], host);
}

hr_status hr_run_stages(hr_unit_run *run, hr_table *block, size_t own_rows, hr_error *error)
{
    block_run self = {.run = run, .block = block, .own_rows = own_rows};
    hr_bytes *summaries = HR_NEW(hr_bytes, run->pipeline->stages.count);
    hr_status status = run_all(&self, summaries, error);
    if (self.stream) {
        hr_table_leave_device(self.stream, block);
        hr_stream_release(self.stream);
        run->used_device |= status == HR_OK;
        run->device_was_full |= status == HR_DEVICE_NO_MEMORY;
        if (status == HR_DEVICE_FAULT)
            name_device(run->device, error);
    }
    if (status == HR_OK)
        status = hr_merge_summaries(run->pipeline, run->summaries, summaries, error);
    hr_free_summaries(run->pipeline, summaries);
    return status;
}

hr_status hr_merge_summaries(const hr_pipeline *pipeline, hr_bytes *totals, const hr_bytes *more,
                             hr_error *error)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].step->scope == HR_SCOPE_PIPELINE)
            HR_TRY(pipeline->stages.items[i].step->merge(&totals[i], &more[i], error));
    return HR_OK;
}

void hr_free_summaries(const hr_pipeline *pipeline, hr_bytes *summaries)
{
    for (size_t i = 0; summaries && i < pipeline->stages.count; i++)
        free(summaries[i].items);
    free(summaries);
}
