/* Reading just enough of an input and of its result to know where they stand. */
#include <stdlib.h>

#include "formats/result_file.h"
#include "run/folder/layout.h"
#include "run/input_files.h"
#include "run/plan/inventory.h"
#include "run/work/task.h"

static hr_finding inspect_result(const char *path, hr_examined_report *report)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return HR_RESULT_UNRECOGNISED;
    report->result = hr_stamp_of(&info);
    hr_error ignored;
    hr_attributes attributes = {0};
    hr_finding finding = HR_RESULT_UNRECOGNISED;
    if (hr_result_read_attributes(path, &attributes, &ignored) == HR_OK) {
        const char *entry = hr_attributes_find(&attributes, HR_ENTRY_ATTRIBUTE);
        bool whole = entry && hr_entry_parse(entry, &report->key, &report->box) &&
                     hr_result_verify(path, &ignored) == HR_OK;
        report->cut_short = hr_attributes_find(&attributes, "partial") != NULL;
        finding = whole ? HR_RESULT_WHOLE : HR_RESULT_DAMAGED;
    }
    hr_attributes_free(&attributes);
    return finding;
}

void hr_examine(hr_task *task)
{
    const hr_pipeline *pipeline = task->pipeline;
    hr_examined_report report = {.order = task->order.examine};
    hr_error error;
    hr_frame_name frame;
    /* Companions go by the box in the header, which is the same in every run. */
    if (report.order.needs &
            (HR_NEEDS_PROBE | (hr_is_of_tiles(pipeline) ? HR_NEEDS_COMPANIONS : 0)) &&
        pipeline->source->probe)
        report.status = pipeline->source->probe(pipeline->source_options, task->path, &report.probe,
                                                &frame, &error);
    if (report.status == HR_OK && report.order.needs & HR_NEEDS_HASH)
        report.status = hr_hash_input(pipeline->source, task->path, &report.content, &error);
    if (report.status == HR_OK && report.order.needs & HR_NEEDS_COMPANIONS) {
        report.status = hr_hash_companions(pipeline, &(hr_input){task->path, task->label.input},
                                           report.probe.box, task->workshop->job->settings.output,
                                           !report.order.dry_run, report.companions, &error);
        report.companion_failed = report.status != HR_OK;
    }
    if (report.order.needs & HR_NEEDS_INSPECTION) {
        char *path =
            hr_result_path(task->workshop->job->settings.output, pipeline->name, task->label.input);
        report.finding = inspect_result(path, &report);
        free(path);
    }
    HR_REPORT(task, HR_REPORT_EXAMINED, report, error);
}
