#include "run/export/task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "formats/hash.h"
#include "run/export/draft.h"
#include "run/export/manifest.h"
#include "run/folder/layout.h"
#include "run/work/worker_state.h"

typedef struct {
    hr_task *task;
    hr_export_subject subject;
    hr_manifest manifest;
    char *scratch;
    hr_export_report report;
} exporting;

static uint64_t size_of(const char *folder, const char *name)
{
    char *path = folder ? hr_format("%s/%s", folder, name) : hr_copy(name);
    struct stat info;
    bool found = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    free(path);
    return found ? (uint64_t)info.st_size : UINT64_MAX;
}

/* By size and not by time, so that a copied folder is as good. */
static bool is_current(const hr_manifest *manifest, const char *format, uint64_t key)
{
    bool any = false;
    for (size_t i = 0; i < manifest->entries.count; i++) {
        const hr_manifest_entry *entry = &manifest->entries.items[i];
        if (!hr_equal(entry->format, format))
            continue;
        if (entry->key != key ||
            (*entry->name && size_of(manifest->folder, entry->name) != entry->size))
            return false;
        any = true;
    }
    return any;
}

/* Deletes a format's files, but for those made with `*spared`. */
static hr_status delete_files(hr_manifest *manifest, const char *format, const uint64_t *spared,
                              hr_error *error)
{
    for (size_t i = manifest->entries.count; i-- > 0;) {
        const hr_manifest_entry *entry = &manifest->entries.items[i];
        if (hr_equal(entry->format, format) && !(spared && entry->key == *spared))
            HR_TRY(hr_manifest_delete(manifest, i, error));
    }
    return HR_OK;
}

static void list_files(hr_manifest *manifest, const hr_draft *draft, uint64_t key)
{
    const char *format = draft->exporter->name;
    if (draft->files.count == 0)
        hr_manifest_add(manifest, format, "", key, 0);
    for (size_t i = 0; i < draft->files.count; i++)
        hr_manifest_add(manifest, format, draft->files.items[i].name, key,
                        size_of(NULL, draft->files.items[i].temporary));
}

/* The places are cleared and then listed before they are filled. Wherever a kill comes, no file is
 * left that the manifest lacks, and none that it wrongly vouches for. */
static hr_status replace_files(exporting *self, const hr_draft *draft, uint64_t key,
                               hr_error *error)
{
    hr_manifest *manifest = &self->manifest;
    list_files(manifest, draft, key);
    HR_TRY(delete_files(manifest, draft->exporter->name, NULL, error));
    list_files(manifest, draft, draft->lost_inputs > 0 ? ~key : key);
    HR_TRY(hr_manifest_write(manifest, self->scratch, error));
    HR_TRY(hr_draft_publish(draft, manifest->folder, error));
    self->report.files += (uint32_t)draft->files.count;
    if (draft->lost_inputs > 0)
        return HR_FAIL(error, HR_BAD_INPUT, "%zu %s%s had to be left out", draft->lost_inputs,
                       draft->source->stills ? "image" : "input", hr_plural(draft->lost_inputs));
    return HR_OK;
}

static hr_status export_format(exporting *self, const hr_exporter *exporter, hr_error *error)
{
    uint64_t key = hr_hash(&exporter->version, sizeof exporter->version, self->subject.key);
    if (!self->report.order.force && is_current(&self->manifest, exporter->name, key))
        return HR_OK;
    const hr_workshop *workshop = self->task->workshop;
    hr_draft draft = {.exporter = exporter,
                      .source = self->task->pipeline->source,
                      .subject = &self->subject,
                      .output = workshop->job->settings.output,
                      .scratch = self->scratch,
                      .pool = workshop->pool};
    hr_status status = delete_files(&self->manifest, exporter->name, &key, error);
    if (status == HR_OK)
        status = hr_draft_write(&draft, error);
    if (status == HR_OK)
        status = replace_files(self, &draft, key, error);
    if (status != HR_OK)
        hr_error_prefix(error, HR_EXPORT_FAILURE "%s", exporter->name);
    hr_draft_free(&draft);
    return status;
}

static hr_status delete_other_formats(exporting *self, hr_error *error)
{
    const hr_pipeline *pipeline = self->task->pipeline;
    hr_manifest *manifest = &self->manifest;
    size_t before = manifest->entries.count;
    for (size_t i = before; i-- > 0;) {
        bool wanted = false;
        for (size_t j = 0; j < pipeline->exporters.count; j++)
            wanted |=
                hr_equal(pipeline->exporters.items[j]->name, manifest->entries.items[i].format);
        if (!wanted)
            HR_TRY(hr_manifest_delete(manifest, i, error));
    }
    return manifest->entries.count < before ? hr_manifest_write(manifest, self->scratch, error)
                                            : HR_OK;
}

/* A format that fails does not hold up the others. */
static hr_status export_formats(exporting *self, hr_error *error)
{
    const hr_pipeline *pipeline = self->task->pipeline;
    hr_status worst = delete_other_formats(self, error);
    bool is_whole = self->report.order.record == HR_WHOLE_PIPELINE;
    for (size_t i = 0; i < pipeline->exporters.count && worst != HR_OUTPUT_FAILED; i++) {
        if (hr_exports_whole(pipeline->exporters.items[i], pipeline->source) != is_whole)
            continue;
        hr_error cause;
        hr_status status = export_format(self, pipeline->exporters.items[i], &cause);
        if (status != HR_OK && (worst == HR_OK || status == HR_OUTPUT_FAILED)) {
            worst = status;
            *error = cause;
        }
    }
    return worst;
}

static void export_subject(hr_task *task)
{
    double start = hr_now();
    const char *output = task->workshop->job->settings.output;
    exporting self = {.task = task, .scratch = hr_private_path(output, "parts")};
    HR_TAKE(&task->rest, self.report.order);
    self.subject = hr_take_export_subject(&task->rest);
    self.manifest = hr_manifest_read(output, self.subject.pipeline, self.subject.name);
    hr_error error;
    self.report.status = export_formats(&self, &error);
    self.report.seconds = hr_now() - start;
    HR_REPORT(task, HR_REPORT_EXPORTED, self.report, error);
    hr_manifest_free(&self.manifest);
    hr_export_subject_free(&self.subject);
    free(self.scratch);
}

void hr_begin_export(hr_task *task)
{
    hr_cursor ahead = task->rest;
    hr_export_order order;
    HR_TAKE(&ahead, order);
    task->pipeline = &task->workshop->job->pipelines.items[order.pipeline];
    if (order.record != HR_WHOLE_PIPELINE) {
        hr_export_subject subject = hr_take_export_subject(&ahead);
        task->label = (hr_work_label){task->pipeline->name, subject.name};
        hr_export_subject_free(&subject);
    }
    hr_task_start(task, task->workshop->pool, export_subject);
}
