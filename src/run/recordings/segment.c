/* Decoding a segment's body or its seam, running the picture steps, and storing the part. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "run/folder/layout.h"
#include "run/recordings/tasks.h"
#include "run/recordings/wide_file.h"
#include "run/steps/batch.h"
#include "run/steps/fitted.h"

#define PIXELS "pixels"
#define CARRIED "carried"

typedef struct {
    hr_task *task;
    const hr_segment_order *order;
    const hr_sequence_source *source;
    hr_sequence_call call;
    void *reader;
    hr_stepper stepper;
    hr_batch batch;
    hr_stored_fields fields;
    char *folder;
    hr_part_file parts[HR_PART_KINDS];
    hr_wide_file wide;
} decoder;

static hr_status open_reader(decoder *self, hr_bytes segment, bool last_row_only, hr_error *error)
{
    self->call.segment = segment;
    self->call.segment.count -= self->task->pipeline->may_be_calibrated ? sizeof(hr_rig) : 0;
    self->call.last_row_only = last_row_only;
    self->stepper.figures.decodes++;
    double start = hr_now();
    hr_status status = self->source->open(&self->call, &self->reader, error);
    self->stepper.figures.read_seconds += hr_now() - start;
    return status;
}

static void close_reader(decoder *self)
{
    if (self->reader)
        self->source->close(self->reader);
    self->reader = NULL;
}

/* Replaces `rows`, and leaves in the batch the frame before them too, if any step needs that. */
static hr_status read_rows(decoder *self, size_t most, hr_table *rows, hr_error *error)
{
    hr_pictures *pictures = self->call.pictures ? &self->batch.pictures : NULL;
    hr_table_free(rows);
    double start = hr_now();
    HR_TRY(hr_batch_begin(&self->batch, hr_needs_frame_before(self->task->pipeline), error));
    hr_trace_begin("read");
    hr_status status = self->source->read(self->reader, most, rows, pictures, error);
    hr_trace_end();
    self->stepper.figures.read_seconds += hr_now() - start;
    for (size_t i = 0; status == HR_OK && pictures && i < pictures->list.count; i++)
        if (pictures->list.items[i].height != self->order->decoding.height ||
            pictures->list.items[i].width != self->order->decoding.width)
            return HR_FAIL(error, HR_BAD_INPUT, "its frames differ in size");
    return status;
}

/* Adds the batch's last picture to a table of one row. */
static hr_status add_last_picture(const decoder *self, hr_table *frame, hr_error *error)
{
    const hr_pictures *pictures = &self->batch.pictures;
    if (pictures->list.count == 0)
        return HR_OK;
    hr_picture last = pictures->list.items[pictures->list.count - 1];
    size_t bytes = hr_picture_span(last, pictures->holds_pairs);
    frame->rows = 1;
    void *pixels = hr_table_add(frame, PIXELS, HR_U8, (uint32_t)bytes, error);
    if (!pixels)
        return HR_NO_MEMORY;
    if (pictures->stream)
        return hr_download(pictures->stream, pixels, pictures->pixels + last.offset, bytes, error);
    memcpy(pixels, pictures->pixels + last.offset, bytes);
    return HR_OK;
}

/* Once a segment has ended: what the next one's first frame needs of it, as a table of one row. */
static hr_status make_border(const decoder *self, hr_table *border, hr_error *error)
{
    HR_TRY(add_last_picture(self, border, error));
    if (!hr_carries(self->task->pipeline))
        return HR_OK;
    hr_bytes all = {0};
    for (size_t i = 0; i < self->stepper.pipeline->stages.count; i++)
        hr_put_bytes(&all, &self->stepper.carried[i]);
    border->rows = 1;
    hr_table_declare(border, CARRIED, HR_U8, (uint32_t)all.count)->host = all.items;
    return HR_OK;
}

static void take_up_carried(decoder *self, const hr_table *border)
{
    const hr_field *field = hr_table_find(border, CARRIED);
    hr_cursor cursor = {field ? field->host : NULL, .left = field ? field->width : 0};
    for (size_t i = 0; field && i < self->stepper.pipeline->stages.count; i++) {
        hr_bytes own = hr_take_bytes(&cursor);
        self->stepper.carried[i].count = 0;
        hr_put(&self->stepper.carried[i], own.items, own.count);
    }
    self->stepper.is_seam = true;
}

static bool is_declared(const hr_pipeline *pipeline, const char *name)
{
    for (size_t i = 0; i < pipeline->decoded.count; i++)
        if (hr_equal(pipeline->decoded.items[i]->name, name))
            return true;
    return false;
}

/* A seam has the segment's first slot. */
static hr_status store_wide(decoder *self, hr_error *error)
{
    const hr_segment_order *order = self->order;
    hr_part_file *part = &self->parts[HR_WIDE];
    bool is_seam = self->task->kind == HR_ORDER_SEAM;
    bool follows_seam = !is_seam && order->segment > 0 && hr_has_seams(self->task->pipeline);
    uint64_t slot = order->slots.first + follows_seam + part->rows;
    part->rows += self->batch.columns.rows;
    if (slot + self->batch.columns.rows > order->slots.end)
        return HR_FAIL(error, HR_BAD_INPUT, "it has more frames than when it was cut");
    return hr_wide_put(&self->wide, &self->batch.columns, slot, order->segment, is_seam, part,
                       error);
}

static hr_status store_rows(decoder *self, const hr_table *rows, hr_error *error)
{
    hr_batch *batch = &self->batch;
    if (self->wide.path)
        HR_TRY(store_wide(self, error));
    self->parts[HR_SMALL].rows += rows->rows;
    for (size_t i = 0; i < self->fields.of[HR_SMALL].count; i++) {
        const hr_field_spec *spec = self->fields.of[HR_SMALL].items[i];
        const hr_table *table =
            spec->table ? hr_side_table_of(&batch->sides, spec->table) : &batch->columns;
        const hr_field *field = hr_table_find(table, spec->name);
        if (!field)
            return HR_FAIL(error, HR_BAD_INPUT, "it has no column '%s'", spec->name);
        HR_TRY(hr_part_put(&self->parts[HR_SMALL], spec->table, field, table->rows, error));
    }
    for (size_t i = 0; self->call.other_fields && i < rows->fields.count; i++)
        if (!is_declared(self->task->pipeline, rows->fields.items[i].name))
            HR_TRY(hr_part_put(&self->parts[HR_SMALL], NULL, &rows->fields.items[i], rows->rows,
                               error));
    return HR_OK;
}

static hr_status process(decoder *self, const hr_table *rows, hr_error *error)
{
    HR_TRY(hr_batch_run(&self->batch, rows, &self->call.input, error));
    double start = hr_now();
    for (size_t i = 0; i < self->batch.sides.count; i++)
        hr_renumber_rows(self->stepper.pipeline, &self->batch.sides.items[i], 0,
                         (int64_t)self->parts[HR_SMALL].rows);
    hr_status status = store_rows(self, rows, error);
    self->stepper.figures.write_seconds += hr_now() - start;
    return status;
}

/* The small file goes last, as its presence says that the part is there. */
static hr_status commit(decoder *self, uint64_t id, const char *damage, hr_error *error)
{
    hr_status status = hr_wide_close(&self->wide, error);
    for (int kind = HR_WIDE; kind >= HR_SMALL && status == HR_OK; kind--) {
        char *path = hr_part_path(self->folder, id, (hr_part_kind)kind);
        self->parts[kind].used_device = self->stepper.figures.used_device;
        if (self->parts[kind].file)
            status = hr_part_commit(&self->parts[kind], damage, path, error);
        free(path);
    }
    return status;
}

static hr_status decode_rows(decoder *self, hr_table *rows, hr_error *error)
{
    hr_task *task = self->task;
    if (self->order->segment > 0 && hr_has_seams(task->pipeline)) {
        HR_TRY(read_rows(self, 1, &task->frames[HR_FIRST_FRAME], error));
        if (hr_carries(task->pipeline))
            HR_TRY(hr_batch_run(&self->batch, &task->frames[HR_FIRST_FRAME], &self->call.input,
                                error));
        HR_TRY(add_last_picture(self, &task->frames[HR_FIRST_FRAME], error));
        if (!self->order->keep_first)
            hr_table_free(&task->frames[HR_FIRST_FRAME]);
    }
    for (;;) {
        HR_TRY(read_rows(self, self->batch.most_rows, rows, error));
        if (rows->rows == 0)
            return self->order->keep_last ? make_border(self, &task->frames[HR_LAST_FRAME], error)
                                          : HR_OK;
        HR_TRY(process(self, rows, error));
        hr_task_moves_on(task, &task->label);
    }
}

/* Room for a whole batch at once, as growing would copy the frames over and over. */
static hr_status make_room(decoder *self, hr_error *error)
{
    hr_decoding frames = self->order->decoding;
    HR_TRY(hr_batch_begin(&self->batch, false, error));
    return hr_pictures_reserve(&self->batch.pictures, self->batch.most_rows + 1, frames.height,
                               frames.width, error);
}

static hr_status decode_body(decoder *self, hr_error *error)
{
    hr_bytes segment = hr_take_bytes(&self->task->rest);
    if (self->call.pictures)
        HR_TRY(make_room(self, error));
    HR_TRY(open_reader(self, segment, false, error));
    hr_table rows = {0};
    hr_status status = decode_rows(self, &rows, error);
    hr_table_free(&rows);
    HR_TRY(status);
    return commit(self, hr_body_id(self->order->decoding, &segment, self->order->segment == 0),
                  self->source->damage ? self->source->damage(self->reader) : NULL, error);
}

/* For a frame that no rank has kept, or that was lost on its way. */
static hr_status decode_again(decoder *self, hr_bytes segment, hr_frame_end end, hr_error *error)
{
    hr_table *frame = &self->task->frames[end];
    hr_table_free(frame);
    HR_TRY(hr_batch_begin(&self->batch, false, error));
    HR_TRY(open_reader(self, segment, end == HR_LAST_FRAME, error));
    do
        HR_TRY(read_rows(self, 1, frame, error));
    while (end == HR_LAST_FRAME && frame->rows > 0);
    close_reader(self);
    if (end == HR_LAST_FRAME)
        hr_table_free(frame);
    return add_last_picture(self, frame, error);
}

/* What steps carry out of a segment depends on all its frames. */
static hr_status run_again(decoder *self, hr_bytes segment, hr_error *error)
{
    hr_table *border = &self->task->frames[HR_LAST_FRAME];
    HR_TRY(hr_batch_begin(&self->batch, false, error));
    HR_TRY(open_reader(self, segment, false, error));
    do {
        HR_TRY(read_rows(self, self->batch.most_rows, border, error));
        HR_TRY(hr_batch_run(&self->batch, border, &self->call.input, error));
        hr_task_moves_on(self->task, &self->task->label);
    } while (border->rows > 0);
    close_reader(self);
    hr_table_free(border);
    return make_border(self, border, error);
}

static hr_status decode_seam(decoder *self, hr_error *error)
{
    const hr_segment_order *order = self->order;
    hr_table *first = &self->task->frames[HR_FIRST_FRAME],
             *last = &self->task->frames[HR_LAST_FRAME];
    hr_bytes segment = hr_take_bytes(&self->task->rest), before = hr_take_bytes(&self->task->rest);
    self->stepper.figures.exchanged_bytes = order->transfer ? hr_table_bytes(last) : 0;
    self->stepper.figures.lost_border = order->transfer && last->rows == 0;
    if (first->rows == 0)
        HR_TRY(decode_again(self, segment, HR_FIRST_FRAME, error));
    if (first->rows > 0 && last->rows == 0)
        HR_TRY(hr_carries(self->task->pipeline) ? run_again(self, before, error)
                                                : decode_again(self, before, HR_LAST_FRAME, error));
    take_up_carried(self, last);
    HR_TRY(hr_batch_begin(&self->batch, false, error));
    for (int end = HR_LAST_FRAME; end >= HR_FIRST_FRAME; end--) {
        const hr_field *pixels = hr_table_find(&self->task->frames[end], PIXELS);
        if (pixels)
            HR_TRY(hr_pictures_add_copy(&self->batch.pictures, pixels->host, order->decoding.height,
                                        order->decoding.width, error));
    }
    if (first->rows > 0)
        HR_TRY(process(self, first, error));
    return commit(self, hr_seam_id(order->decoding, &segment, &before), NULL, error);
}

static hr_rig rig_of(const hr_task *task)
{
    hr_rig rig = {0};
    hr_cursor order = task->rest;
    hr_bytes segment = hr_take_bytes(&order);
    if (task->pipeline->may_be_calibrated)
        memcpy(&rig, segment.items + segment.count - sizeof rig, sizeof rig);
    return rig;
}

static hr_status prepare(decoder *self, hr_error *error)
{
    const hr_task *task = self->task;
    const hr_segment_order *order = self->order;
    bool wants_device = self->call.pictures && self->source->wants_device &&
                        self->source->wants_device(self->call.options);
    self->stepper.rectifier.rig = rig_of(task);
    hr_picture size = {0, order->decoding.height, order->decoding.width};
    size_t copies = hr_rig_warps(&self->stepper.rectifier.rig) ? 2 : 1;
    HR_TRY(hr_batch_open(&self->batch, &self->stepper,
                         copies * hr_picture_span(size, self->call.pairs), wants_device, error));
    self->batch.pictures.holds_pairs = self->call.pairs;
    for (int kind = HR_SMALL; kind <= (self->fields.of[HR_WIDE].count > 0 ? HR_WIDE : HR_SMALL);
         kind++) {
        char *suffix = hr_format("%u.%d.%d", order->segment, task->kind == HR_ORDER_SEAM, kind);
        char *path = hr_temporary_path(task->workshop->job->settings.output, task->workshop->token,
                                       order->number, suffix);
        hr_status status = hr_part_create(&self->parts[kind], path, error);
        free(path);
        free(suffix);
        HR_TRY(status);
    }
    return self->fields.of[HR_WIDE].count == 0
               ? HR_OK
               : hr_wide_open(&self->wide, self->folder, self->stepper.pipeline,
                              &self->fields.of[HR_WIDE], order->decoding, true, error);
}

static void carry_out(hr_task *task, hr_status (*decode)(decoder *, hr_error *))
{
    const hr_segment_order *order = &task->order.segment;
    hr_pipeline *fitted =
        hr_fit_pipeline(task->pipeline, order->decoding.height, order->decoding.width);
    decoder self = {.task = task,
                    .order = order,
                    .source = task->pipeline->source->sequence,
                    .call = hr_sequence_call_for(task),
                    .stepper = hr_stepper_begin(task->workshop, fitted),
                    .fields = hr_fields_to_store(fitted),
                    .folder = hr_parts_folder(task->workshop->job->settings.output,
                                              task->pipeline->name, task->label.input)};
    hr_reuse_freed_memory(task->workshop);
    self.call.threads = order->threads;
    hr_error error;
    hr_segment_report report = {order->number, order->segment, prepare(&self, &error)};
    if (report.status == HR_OK)
        report.status = decode(&self, &error);
    close_reader(&self);
    hr_batch_close(&self.batch);
    HR_REPORT(task, task->kind == HR_ORDER_SEAM ? HR_REPORT_SEAM : HR_REPORT_BODY, report, error);
    hr_stepper_end(&self.stepper, &task->report);
    for (int kind = 0; kind < HR_PART_KINDS; kind++)
        hr_part_close(&self.parts[kind]);
    (void)hr_wide_close(&self.wide, &error); /* still open only after a failure */
    free(self.folder);
    hr_stored_fields_free(&self.fields);
    hr_fitted_destroy(fitted);
}

void hr_decode_body(hr_task *task)
{
    carry_out(task, decode_body);
}

void hr_decode_seam(hr_task *task)
{
    carry_out(task, decode_seam);
}
