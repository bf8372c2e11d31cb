#include "run/steps/stepper.h"

#include <stdlib.h>

#include "base/clock.h"
#include "kernels/device/resident.h"

hr_stepper hr_stepper_begin(const hr_workshop *workshop, const hr_pipeline *pipeline)
{
    return (hr_stepper){workshop, pipeline, .seconds = HR_NEW(double, pipeline->stages.count),
                        .carried = HR_NEW(hr_bytes, pipeline->stages.count)};
}

static void free_carried(const hr_pipeline *pipeline, hr_bytes *carried)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        free(carried[i].items);
    free(carried);
}

void hr_stepper_end(hr_stepper *stepper, hr_bytes *report)
{
    hr_error already_reported;
    (void)hr_stepper_rest(stepper, &already_reported);
    HR_PUT(report, stepper->figures);
    hr_put(report, stepper->seconds, stepper->pipeline->stages.count * sizeof *stepper->seconds);
    free(stepper->seconds);
    free(stepper->scratch.memory);
    free_carried(stepper->pipeline, stepper->carried);
    hr_rectifier_free(&stepper->rectifier);
}

hr_stream *hr_stepper_stream(hr_stepper *stepper)
{
    hr_device *device = stepper->workshop->share.device;
    if (!stepper->stream && device && !stepper->figures.fell_back)
        stepper->stream = hr_stream_acquire(device);
    return stepper->stream;
}

hr_status hr_stepper_rest(hr_stepper *stepper, hr_error *error)
{
    if (!stepper->stream)
        return HR_OK;
    hr_status status = hr_stream_wait(stepper->stream, error);
    hr_stream_release(stepper->stream);
    stepper->stream = NULL;
    return status;
}

/* One attempt at some rows. */
typedef struct {
    hr_stepper *stepper;
    const hr_step_work *work;
    bool is_retry;
    size_t offset; /* of the table in the columns */
    size_t first_wanted, wanted;
    hr_table table;
    size_t first_input;
    HR_LIST(uint64_t) starts; /* in the table */
    hr_bytes *summaries;
    hr_bytes *carried;
    hr_pictures moved;        /* the pictures on the other side than they were given */
    hr_pictures rectified[2]; /* on the host, and on the device */
} window;

static char *place_of(const window *self, const char *name)
{
    const hr_field *column = hr_table_find(self->work->columns, name);
    return (char *)column->host + self->offset * hr_field_row_bytes(column);
}

static hr_status bring_to_host(window *self, hr_field *field, hr_error *error)
{
    if (field->host)
        return HR_OK;
    field->host = place_of(self, field->name);
    size_t skipped = self->first_wanted * hr_field_row_bytes(field);
    return field->device ? hr_download(self->stepper->stream, (char *)field->host + skipped,
                                       (char *)field->device + skipped,
                                       self->wanted * hr_field_row_bytes(field), error)
                         : HR_OK;
}

static hr_status make_side_field(const window *self, const hr_field_spec *spec, hr_error *error)
{
    hr_table *side = hr_side_table_of(self->work->sides, spec->table);
    return hr_table_find(side, spec->name) ||
                   hr_table_add(side, spec->name, spec->type, hr_spec_width(spec), error)
               ? HR_OK
               : HR_NO_MEMORY;
}

static hr_status bring(window *self, const hr_field_spec *spec, bool is_output, hr_stream *stream,
                       hr_error *error)
{
    if (spec->table)
        return make_side_field(self, spec, error);
    hr_field *field = hr_table_find(&self->table, spec->name);
    if (!field) {
        field = hr_table_declare(&self->table, spec->name, spec->type, hr_spec_width(spec));
        field->borrowed = true;
        field->host = is_output ? NULL : place_of(self, spec->name);
    }
    return stream ? hr_field_to_device(stream, field, self->table.rows, error)
                  : bring_to_host(self, field, error);
}

static hr_status move_pictures(window *self, hr_picture_view view, hr_stream *stream,
                               hr_error *error)
{
    self->moved.stream = stream;
    self->moved.holds_pairs = self->work->has_pairs;
    const hr_picture *first = view.each - view.has_previous, *end = view.each + view.count;
    for (const hr_picture *picture = first; picture < end; picture++)
        HR_TRY(hr_pictures_add(&self->moved, picture->height, picture->width, error));
    for (const hr_picture *picture = first; picture < end; picture++) {
        uint8_t *to = self->moved.pixels + self->moved.list.items[picture - first].offset;
        const uint8_t *from = view.pixels + picture->offset;
        size_t bytes = hr_picture_span(*picture, self->work->has_pairs);
        HR_TRY(stream ? hr_upload(stream, to, from, bytes, error)
                      : hr_download(self->stepper->stream, to, from, bytes, error));
    }
    return HR_OK;
}

static hr_status bring_pictures(window *self, hr_stream *stream, hr_picture_view *view,
                                hr_error *error)
{
    const hr_picture_view *all = &self->work->pictures;
    *view = (hr_picture_view){all->pixels, all->each + self->offset, self->table.rows,
                              all->has_previous ||
                                  (self->offset > 0 && self->stepper->pipeline->source->sequence)};
    if ((stream != NULL) == self->work->pictures_on_device)
        return HR_OK;
    if (self->moved.list.count == 0)
        HR_TRY(move_pictures(self, *view, stream, error));
    view->pixels = self->moved.pixels;
    view->each = self->moved.list.items + view->has_previous;
    return HR_OK;
}

static hr_status rectify_pictures(window *self, const hr_exec *exec, hr_picture_view *view,
                                  hr_error *error)
{
    hr_pictures *rectified = &self->rectified[exec->stream != NULL];
    rectified->stream = exec->stream;
    rectified->holds_pairs = self->work->has_pairs;
    if (rectified->list.count == 0)
        HR_TRY(hr_rectify(exec, &self->stepper->rectifier, view, rectified, error));
    view->pixels = rectified->pixels;
    view->each = rectified->list.items + view->has_previous;
    return HR_OK;
}

/* `call` with a table of only those rows, which the caller frees. */
static hr_step_call narrowed(const hr_step_call *call, size_t first, size_t end, hr_table *rows)
{
    *rows = (hr_table){.rows = end - first};
    for (size_t i = 0; i < call->table->fields.count; i++) {
        hr_field field = call->table->fields.items[i];
        size_t skipped = first * hr_field_row_bytes(&field);
        field.host = field.host ? (char *)field.host + skipped : NULL;
        field.device = field.device ? (char *)field.device + skipped : NULL;
        HR_PUSH(rows->fields, field);
    }
    hr_step_call part = *call;
    part.table = rows;
    part.first_wanted_row = 0;
    part.wanted_rows = rows->rows;
    if (part.pictures.count > 0)
        part.pictures =
            (hr_picture_view){part.pictures.pixels, part.pictures.each + first, rows->rows, false};
    return part;
}

static hr_status summarise_each_input(window *self, size_t number, const hr_step_call *call,
                                      hr_error *error)
{
    const hr_pipeline *pipeline = self->stepper->pipeline;
    for (size_t i = 0; i + 1 < self->starts.count; i++) {
        size_t first = HR_MAX(self->starts.items[i], self->first_wanted);
        size_t end = HR_MIN(self->starts.items[i + 1], self->first_wanted + self->wanted);
        if (first >= end)
            continue;
        hr_table rows;
        hr_step_call part = narrowed(call, first, end, &rows);
        part.recordings = (hr_recordings){(const uint64_t[]){0, rows.rows}, 1, 0};
        hr_status status = pipeline->stages.items[number].step->summarise(
            &part, &self->summaries[i * pipeline->stages.count + number], error);
        hr_table_free(&rows);
        HR_TRY(status);
    }
    return HR_OK;
}

/* Rows that are few only because the device was full must not slip to the CPU unannounced. */
static bool suits_device(const window *self, const hr_stage *stage)
{
    if (stage->step->host_only || self->stepper->figures.fell_back ||
        (stage->scope == HR_SCOPE_INPUT && !stage->step->fields_on_host))
        return false;
    return self->stepper->workshop->job->settings.device == HR_DEVICE_CUDA || self->is_retry ||
           stage->sees_pictures || self->table.rows >= stage->step->least_device_rows;
}

static hr_status do_duty(window *self, hr_duty duty, hr_error *error)
{
    hr_stepper *stepper = self->stepper;
    const hr_step_work *work = self->work;
    const hr_stage *stage = &stepper->pipeline->stages.items[duty.stage];
    hr_stream *stream = suits_device(self, stage) ? hr_stepper_stream(stepper) : NULL;
    hr_step_call call = {
        .options = stage->options,
        .exec = {stream, stepper->workshop->pool, stepper->workshop->isa},
        .fields_on_host = stage->step->fields_on_host,
        .table = &self->table,
        .first_wanted_row = self->first_wanted,
        .wanted_rows = self->wanted,
        .reads = &stage->reads,
        .writes = &stage->writes,
        .sides = work->sides,
        .scratch = &stepper->scratch,
        .input = work->input,
        .camera = stepper->rectifier.rig.camera,
        .carrying = {&stepper->carried[duty.stage], &self->carried[duty.stage], stepper->is_seam},
        .recordings = {self->starts.items, self->starts.count - 1,
                       self->offset - work->starts[self->first_input]},
        .outcome = work->outcomes ? &work->outcomes[duty.stage] : NULL,
    };
    HR_TRY(hr_stage_state(stepper->workshop->states, stage, &call.state, error));
    hr_stream *fields_stream = call.fields_on_host ? NULL : stream;
    for (size_t i = 0; i < stage->reads.count; i++)
        HR_TRY(bring(self, stage->reads.items[i], false, fields_stream, error));
    for (size_t i = 0; duty.run && i < stage->writes.count; i++)
        HR_TRY(bring(self, stage->writes.items[i], true, fields_stream, error));
    if (stage->sees_pictures)
        HR_TRY(bring_pictures(self, stream, &call.pictures, error));
    if (stage->sees_pictures && hr_rig_warps(&stepper->rectifier.rig))
        HR_TRY(rectify_pictures(self, &call.exec, &call.pictures, error));
    if (duty.summarise)
        HR_TRY(summarise_each_input(self, duty.stage, &call, error));
    if (duty.run)
        HR_TRY(stage->step->run(&call, error));
    stepper->figures.used_device |= stream != NULL;
    /* Waiting puts a fault, and the time, down to the step that caused it. */
    return stream ? hr_stream_wait(stream, error) : HR_OK;
}

static bool is_needed_elsewhere(const window *self, const hr_field_spec *spec)
{
    const hr_pipeline *pipeline = self->stepper->pipeline;
    size_t readers = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        readers += hr_specs_contain(&pipeline->stages.items[i].reads, spec);
    for (size_t i = 0; i < self->work->duty_count; i++)
        readers -=
            hr_specs_contain(&pipeline->stages.items[self->work->duties[i].stage].reads, spec);
    return readers > 0 || hr_specs_contain(&pipeline->kept, spec);
}

static hr_status do_duties(window *self, hr_error *error)
{
    for (const hr_duty *duty = self->work->duties;
         duty < self->work->duties + self->work->duty_count; duty++) {
        const hr_stage *stage = &self->stepper->pipeline->stages.items[duty->stage];
        double start = hr_now();
        hr_trace_begin(stage->step->name);
        hr_status status = do_duty(self, *duty, error);
        for (size_t i = 0; status == HR_OK && duty->run && i < stage->writes.count; i++)
            if (!stage->writes.items[i]->table && is_needed_elsewhere(self, stage->writes.items[i]))
                status = bring(self, stage->writes.items[i], true, NULL, error);
        hr_trace_end();
        self->stepper->seconds[duty->stage] += hr_now() - start;
        if (status != HR_OK) {
            hr_error_prefix(error, "%s", stage->step->name);
            return status;
        }
    }
    return HR_OK;
}

static size_t reach_of(const hr_stepper *stepper, const hr_step_work *work)
{
    if (work->duty_count == 0)
        return 0;
    const hr_stage *stage = &stepper->pipeline->stages.items[work->duties[0].stage];
    return stage->step->reach && !stage->sees_pictures ? (size_t)stage->step->reach(stage->options)
                                                       : 0;
}

static void lay_out(window *self, size_t first, size_t count)
{
    const hr_step_work *work = self->work;
    size_t reach = reach_of(self->stepper, work);
    size_t end = HR_MIN(first + count + reach, work->starts[work->inputs]);
    self->offset = first - HR_MIN(first, reach);
    self->first_wanted = first - self->offset;
    self->wanted = count;
    self->table.rows = end - self->offset;
    while (self->first_input + 1 < work->inputs &&
           work->starts[self->first_input + 1] <= self->offset)
        self->first_input++;
    HR_PUSH(self->starts, 0);
    for (size_t i = self->first_input + 1; i < work->inputs && work->starts[i] < end; i++)
        HR_PUSH(self->starts, work->starts[i] - self->offset);
    HR_PUSH(self->starts, self->table.rows);
    self->summaries = HR_NEW(hr_bytes, self->starts.count * self->stepper->pipeline->stages.count);
}

static hr_status keep_summaries(window *self, hr_status status, hr_error *error)
{
    const hr_pipeline *pipeline = self->stepper->pipeline;
    size_t stages = pipeline->stages.count;
    for (size_t i = 0; i < self->starts.count * stages; i++) {
        if (status == HR_OK && self->summaries[i].count > 0)
            status = pipeline->stages.items[i % stages].step->merge(
                &self->work->summaries[self->first_input * stages + i], &self->summaries[i], error);
        free(self->summaries[i].items);
    }
    free(self->summaries);
    return status;
}

void hr_renumber_rows(const hr_pipeline *pipeline, const hr_side_table *side, size_t first,
                      int64_t by)
{
    for (size_t i = 0; i < side->table.fields.count; i++) {
        const hr_field *field = &side->table.fields.items[i];
        const hr_field_spec *spec = hr_written_spec(pipeline, side->name, field->name);
        for (size_t row = first; spec && spec->is_row_number && row < side->table.rows; row++)
            ((int64_t *)field->host)[row] += by;
    }
}

const hr_field_spec *hr_written_spec(const hr_pipeline *pipeline, const char *table,
                                     const char *name)
{
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_field_specs *writes = &pipeline->stages.items[i].writes;
        for (size_t j = 0; j < writes->count; j++)
            if (hr_equal(writes->items[j]->name, name) &&
                hr_equal(writes->items[j]->table ? writes->items[j]->table : "", table))
                return writes->items[j];
    }
    return NULL;
}

/* A failure leaves the side tables' rows, the summaries and what is carried as they were. */
static hr_status attempt(window *self, size_t first, size_t count, hr_error *error)
{
    hr_side_tables *sides = self->work->sides;
    size_t old_sides = sides->count, *old_rows = HR_NEW(size_t, old_sides);
    for (size_t i = 0; i < old_sides; i++)
        old_rows[i] = sides->items[i].table.rows;
    lay_out(self, first, count);
    self->carried = HR_NEW(hr_bytes, self->stepper->pipeline->stages.count);
    hr_status status = keep_summaries(self, do_duties(self, error), error);
    free_carried(self->stepper->pipeline, status == HR_OK ? self->stepper->carried : self->carried);
    if (status == HR_OK)
        self->stepper->carried = self->carried;
    for (size_t i = 0; i < sides->count; i++) {
        size_t rows = i < old_sides ? old_rows[i] : 0;
        if (status == HR_OK)
            hr_renumber_rows(self->stepper->pipeline, &sides->items[i], rows,
                             (int64_t)self->offset);
        else
            sides->items[i].table.rows = rows;
    }
    if (self->stepper->stream)
        hr_table_leave_device(self->stepper->stream, &self->table);
    hr_pictures_free(&self->moved);
    for (size_t i = 0; i < HR_COUNT_OF(self->rectified); i++)
        hr_pictures_free(&self->rectified[i]);
    hr_table_free(&self->table);
    free(self->starts.items);
    free(old_rows);
    return status;
}

static hr_status step_or_halve(window start, size_t first, size_t count, hr_error *error)
{
    window tried = start;
    hr_status status = attempt(&tried, first, count, error);
    if (status != HR_DEVICE_NO_MEMORY || start.stepper->figures.fell_back)
        return status;
    start.is_retry = true;
    const hr_stage *leader = &start.stepper->pipeline->stages.items[start.work->duties->stage];
    if (leader->scope != HR_SCOPE_INPUT && count > HR_MAX(reach_of(start.stepper, start.work), 1)) {
        HR_TRY(step_or_halve(start, first, count / 2, error));
        return step_or_halve(start, first + count / 2, count - count / 2, error);
    }
    if (!start.stepper->workshop->job->settings.fallback_to_cpu) {
        hr_error_prefix(error, "even the smallest batch does not fit on the GPU, and "
                               "`fallback_to_cpu` is off");
        return status;
    }
    start.stepper->figures.fell_back = true;
    return attempt(&start, first, count, error);
}

hr_status hr_step_rows(hr_stepper *stepper, const hr_step_work *work, size_t first, size_t count,
                       hr_error *error)
{
    return step_or_halve((window){.stepper = stepper, .work = work}, first, count, error);
}
