#include "run/recordings/finish.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "run/folder/layout.h"
#include "run/input_files.h"
#include "run/recordings/tasks.h"
#include "run/steps/fitted.h"

static void take_recording(hr_task *task, hr_recording *recording)
{
    const char *output = task->workshop->job->settings.output, *pipeline = task->pipeline->name;
    HR_TAKE(&task->rest, recording->item);
    recording->input.path = hr_take_text(&task->rest);
    recording->input.name = hr_take_text(&task->rest);
    recording->label = (hr_work_label){pipeline, recording->input.name};
    recording->description = hr_take_bytes(&task->rest);
    recording->parts = HR_NEW(uint64_t, recording->item.parts);
    hr_take(&task->rest, recording->parts, recording->item.parts * sizeof *recording->parts);
    recording->folder = hr_parts_folder(output, pipeline, recording->input.name);
    recording->result_path = hr_result_path(output, pipeline, recording->input.name);
    recording->temporary =
        hr_temporary_path(output, task->workshop->token, recording->item.number, "tmp");
    recording->damage = hr_copy((const char *)recording->description.items);
    recording->report.number = recording->item.number;
}

static hr_finishing *take_order(hr_task *task)
{
    const hr_finish_order *order = &task->order.finish;
    size_t stages = task->pipeline->stages.count, levels = (size_t)order->level + 1;
    hr_finishing *self = HR_NEW(hr_finishing, 1);
    *self = (hr_finishing){.task = task,
                           .is_final = order->level == task->pipeline->levels,
                           .duties = hr_finishing_duties(task->pipeline, order->level),
                           .outcomes = HR_NEW(hr_bytes, stages),
                           .outcome_hashes = HR_NEW(uint64_t, levels),
                           .recordings = HR_NEW(hr_recording, order->recordings),
                           .count = order->recordings};
    for (size_t i = 0; i < stages; i++)
        self->outcomes[i] = hr_take_bytes(&task->rest);
    hr_take(&task->rest, self->outcome_hashes, levels * sizeof *self->outcome_hashes);
    hr_bytes *summaries = HR_NEW(hr_bytes, self->count * stages);
    for (size_t i = 0; i < self->count; i++) {
        take_recording(task, &self->recordings[i]);
        self->recordings[i].summaries = summaries + i * stages;
    }
    /* Only recordings without pictures come several at a time. */
    hr_decoding decoding = self->recordings[0].item.decoding;
    self->pipeline = hr_fit_pipeline(task->pipeline, decoding.height, decoding.width);
    self->stored = hr_fields_to_store(self->pipeline);
    self->stepper = hr_stepper_begin(task->workshop, self->pipeline);
    self->stepper.rectifier.rig.camera = decoding.camera;
    return self;
}

static hr_status check_unchanged(const hr_finishing *self, const hr_recording *recording,
                                 hr_error *error)
{
    struct stat info;
    if (hr_stat_input(self->pipeline->source, recording->input.path, &info) != 0 ||
        hr_stamps_equal(hr_stamp_of(&info), recording->item.stamp))
        return HR_OK;
    hr_delete_other_parts(recording->folder, NULL, 0, false);
    return HR_FAIL(
        error, HR_BAD_INPUT,
        "it changed during the run; `settle` leaves alone files that are still being copied in");
}

static hr_status publish_recording(const hr_finishing *self, hr_recording *recording,
                                   hr_error *error)
{
    HR_TRY(hr_publish_file(recording->temporary, recording->result_path, error));
    struct stat info;
    if (stat(recording->result_path, &info) == 0)
        recording->report.result = hr_stamp_of(&info);
    /* Without pictures, decoding again is cheap enough for all but a range that keeps moving. */
    bool is_worth_keeping = hr_sees_pictures(self->pipeline) || self->pipeline->levels > 0;
    hr_delete_other_parts(recording->folder, recording->parts,
                          is_worth_keeping ? recording->item.parts : 0, true);
    return HR_OK;
}

static void report_recording(const hr_finishing *self, hr_recording *recording, hr_bytes *report)
{
    HR_PUT(report, recording->report);
    hr_put_text(report, recording->report.status == HR_OK ? "" : recording->error.text);
    hr_put_text(report, recording->damage);
    for (size_t i = 0; i < self->pipeline->stages.count; i++) {
        hr_put_bytes(report, self->is_final ? &(hr_bytes){0} : &recording->summaries[i]);
        free(recording->summaries[i].items);
    }
    free(recording->parts);
    free(recording->folder);
    free(recording->result_path);
    free(recording->temporary);
    free(recording->damage);
}

static void publish(hr_task *task)
{
    hr_finishing *self = task->work;
    task->report = HR_MESSAGE(HR_REPORT_FINISHED, task->order.finish);
    hr_put(&task->report, self->figures.items, self->figures.count);
    for (hr_recording *recording = self->recordings; recording < self->recordings + self->count;
         recording++) {
        if (self->is_final && recording->report.status == HR_OK)
            recording->report.status = publish_recording(self, recording, &recording->error);
        report_recording(self, recording, &task->report);
    }
    free(self->recordings[0].summaries);
    free(self->recordings);
    free(self->figures.items);
    free(self->outcome_hashes);
    free(self->outcomes);
    free(self->duties.items);
    hr_stored_fields_free(&self->stored);
    hr_fitted_destroy(self->pipeline);
    free(self);
}

void hr_finish_recordings(hr_task *task)
{
    hr_finishing *self = task->work = take_order(task);
    hr_recording *end = self->recordings + self->count;
    double start = hr_now();
    for (hr_recording *recording = self->recordings; recording < end; recording++) {
        hr_task_moves_on(task, &recording->label);
        recording->report.status = check_unchanged(self, recording, &recording->error);
        if (recording->report.status == HR_OK)
            recording->report.status = hr_load_recording(self, recording, &recording->error);
    }
    self->stepper.figures.read_seconds = hr_now() - start;
    hr_run_finishing_steps(self);
    start = hr_now();
    for (hr_recording *recording = self->recordings; recording < end; recording++) {
        hr_task_moves_on(task, &recording->label);
        if (self->is_final && recording->report.status == HR_OK)
            recording->report.status = hr_write_recording(self, recording, &recording->error);
        hr_columns_free(&recording->columns);
        hr_side_tables_free(&recording->sides);
        for (size_t i = 0; i < recording->other_fields.count; i++) {
            free((char *)recording->other_fields.items[i]->name);
            free((hr_field_spec *)recording->other_fields.items[i]);
        }
        free(recording->other_fields.items);
    }
    self->stepper.figures.write_seconds = hr_now() - start;
    hr_stepper_end(&self->stepper, &self->figures);
    task->publish = publish;
}
