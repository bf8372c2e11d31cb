/* Cutting a recording into segments, and finding what is already stored of them. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "formats/result_file.h"
#include "run/folder/layout.h"
#include "run/input_files.h"
#include "run/recordings/storage.h"
#include "run/recordings/tasks.h"
#include "run/steps/fitted.h"
#include "run/steps/stepper.h"

static bool measures(const hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].step->sees_pairs)
            return true;
    return false;
}

hr_sequence_call hr_sequence_call_for(const hr_task *task)
{
    const hr_pipeline *pipeline = task->pipeline;
    return (hr_sequence_call){.options = pipeline->source_options,
                              .input = {task->path, task->label.input},
                              .fields = &pipeline->decoded,
                              .other_fields = pipeline->keeps_other_fields,
                              .pictures = hr_sees_pictures(pipeline),
                              .pairs = hr_sees_pairs(pipeline),
                              .measures = measures(pipeline),
                              .scratch = task->workshop->scratch,
                              .pool = task->workshop->pool,
                              .isa = task->workshop->isa,
                              .threads = 1};
}

typedef struct {
    const hr_task *task;
    const hr_cut_order *order;
    hr_cut_report report;
    hr_bytes details; /* of the report */
    char *result_path;
    hr_attributes result; /* empty unless it is of this content */
} cutter;

/* One of the hashes in an attribute of the result; `absent` if there is none. */
static uint64_t stored_hash(const cutter *self, const char *attribute, int index, uint64_t absent)
{
    const char *text = hr_attributes_find(&self->result, attribute);
    uint64_t hash = absent;
    for (int i = 0; text && i <= index; i++) {
        char *end = NULL;
        hash = strtoull(text, &end, 16);
        if (end == text)
            return absent;
        text = end;
    }
    return hash;
}

/* A result's summaries hold as long as all that came before them does. */
static bool take_stored_summaries(cutter *self)
{
    const hr_cut_order *order = self->order;
    const hr_pipeline *pipeline = self->task->pipeline;
    uint64_t outcomes = order->key.neighbours;
    bool found = order->level < pipeline->levels && order->result.recipe == order->key.recipe &&
                 stored_hash(self, HR_OUTCOMES_ATTRIBUTE, order->level, ~outcomes) == outcomes;
    for (size_t i = 0; found && i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        hr_bytes summary = {0};
        hr_error made_anew;
        if (hr_applies_outcome(stage) && stage->level == order->level)
            found = hr_result_read_summary(self->result_path, stage->label, &summary, &made_anew) ==
                    HR_OK;
        hr_put_bytes(&self->details, &summary);
        free(summary.items);
    }
    if (!found)
        self->details.count = 0;
    return found;
}

static void put_description(hr_bytes *details, const hr_cutting *cutting)
{
    hr_bytes description = {0};
    hr_put_text(&description, cutting->damage ? cutting->damage : "");
    for (size_t i = 0; i < cutting->attributes.count; i++) {
        hr_put_text(&description, cutting->attributes.items[i].name);
        hr_put_text(&description, cutting->attributes.items[i].value);
    }
    hr_put_bytes(details, &description);
    free(description.items);
}

static bool is_stored(const char *folder, uint64_t id, bool needs_wide, bool is_wide_lost)
{
    bool stored = !(needs_wide && is_wide_lost);
    for (int kind = HR_SMALL; stored && kind <= (needs_wide ? HR_WIDE : HR_SMALL); kind++) {
        char *path = hr_part_path(folder, id, (hr_part_kind)kind);
        stored = access(path, F_OK) == 0;
        free(path);
    }
    return stored;
}

/* It is written in place, so one that is linked from a copy of the folder cannot be used: it may be
 * that copy's result by now. */
static bool has_own_wide_file(const char *folder, hr_decoding decoding)
{
    char *path = hr_wide_path(folder, decoding);
    struct stat info;
    bool is_own = lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_nlink <= 1;
    free(path);
    return is_own;
}

static hr_status list_segments(cutter *self, const hr_cutting *cutting, bool needs_wide,
                               hr_error *error)
{
    const hr_task *task = self->task;
    char *folder = hr_parts_folder(task->workshop->job->settings.output, task->pipeline->name,
                                   task->label.input);
    hr_decoding *decoding = &self->report.decoding;
    bool is_wide_lost = !has_own_wide_file(folder, *decoding);
    HR_LIST(uint64_t) ids = {0};
    HR_PUSH(ids, decoding->key);
    for (size_t i = 0; i < cutting->segments.count; i++) {
        const hr_bytes *segment = &cutting->segments.items[i];
        HR_PUSH(ids, hr_body_id(*decoding, segment, i == 0));
        uint8_t lacks = is_stored(folder, ids.items[ids.count - 1], needs_wide, is_wide_lost)
                            ? 0
                            : HR_LACKS_BODY;
        if (i > 0 && hr_has_seams(task->pipeline)) {
            HR_PUSH(ids, hr_seam_id(*decoding, segment, segment - 1));
            lacks |= is_stored(folder, ids.items[ids.count - 1], needs_wide, is_wide_lost)
                         ? 0
                         : HR_LACKS_SEAM;
        }
        hr_slots slots = {decoding->most_rows, decoding->most_rows};
        slots.end += i < cutting->most_rows.count ? cutting->most_rows.items[i] : 0;
        decoding->most_rows = slots.end;
        hr_put_bytes(&self->details, segment);
        HR_PUT(&self->details, slots);
        HR_PUT(&self->details, lacks);
    }
    hr_delete_other_parts(folder, ids.items, ids.count, is_wide_lost);
    hr_status status = hr_make_folders(folder, error);
    free(ids.items);
    free(folder);
    return status;
}

static hr_status describe_cutting(cutter *self, const hr_cutting *cutting, hr_error *error)
{
    hr_cut_report *report = &self->report;
    hr_pipeline *fitted = hr_fit_pipeline(self->task->pipeline, cutting->height, cutting->width);
    uint64_t key = hr_decoding_key(fitted, report->content, self->order->decoding_companions);
    hr_stored_fields fields = hr_fields_to_store(fitted);
    bool has_wide = fields.of[HR_WIDE].count > 0;
    hr_stored_fields_free(&fields);
    hr_fitted_destroy(fitted);

    report->decoding = (hr_decoding){key,
                                     0,
                                     (uint32_t)cutting->segments.count,
                                     cutting->height,
                                     cutting->width,
                                     cutting->rig.camera};
    report->wide_in_result = has_wide && stored_hash(self, HR_DECODING_ATTRIBUTE, 0, ~key) == key;
    put_description(&self->details, cutting);
    return list_segments(self, cutting, has_wide && !report->wide_in_result, error);
}

static hr_status cut(cutter *self, hr_error *error)
{
    const hr_task *task = self->task;
    hr_cut_report *report = &self->report;
    report->content = self->order->key.content;
    if (report->content == 0)
        HR_TRY(hr_hash_input(task->pipeline->source, task->path, &report->content, error));
    hr_error as_if_absent;
    if (self->order->result.content == report->content &&
        hr_result_read_attributes(self->result_path, &self->result, &as_if_absent) != HR_OK)
        hr_attributes_free(&self->result);
    report->summarised = take_stored_summaries(self);
    if (report->summarised)
        return HR_OK;

    hr_sequence_call call = hr_sequence_call_for(task);
    hr_cutting cutting = {0};
    hr_status status = task->pipeline->source->sequence->cut(&call, &cutting, error);
    for (size_t i = 0; task->pipeline->may_be_calibrated && i < cutting.segments.count; i++)
        HR_PUT(&cutting.segments.items[i], cutting.rig);
    if (status == HR_OK)
        status = describe_cutting(self, &cutting, error);
    hr_cutting_free(&cutting);
    return status;
}

void hr_cut_recording(hr_task *task)
{
    double start = hr_now();
    cutter self = {.task = task,
                   .order = &task->order.cut,
                   .report.number = task->order.cut.number,
                   .result_path = hr_result_path(task->workshop->job->settings.output,
                                                 task->pipeline->name, task->label.input)};
    hr_error error;
    self.report.status = cut(&self, &error);
    HR_REPORT(task, HR_REPORT_CUT, self.report, error);
    hr_stepper stepper = hr_stepper_begin(task->workshop, task->pipeline);
    stepper.figures.read_seconds = hr_now() - start;
    hr_stepper_end(&stepper, &task->report);
    hr_put(&task->report, self.details.items, self.details.count);
    free(self.details.items);
    hr_attributes_free(&self.result);
    free(self.result_path);
}
