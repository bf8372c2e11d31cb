#include "job/job.h"

#include <stdlib.h>

#include "base/files.h"
#include "formats/yaml_reader.h"
#include "job/keys.h"
#include "job/options.h"
#include "job/outline.h"
#include "job/overrides.h"
#include "job/pipeline.h"
#include "job/shipped.h"

/* What a job may leave to the command line has to have come from there. */
static hr_status check_complete(const hr_job *job, const hr_node *document, hr_error *error)
{
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    bool is_alone = job->pipelines.count == 1;
    for (size_t i = 0; i < job->pipelines.count; i++) {
        const hr_pipeline *pipeline = &job->pipelines.items[i];
        if (pipeline->inputs.count == 0)
            return HR_REFUSE(error, pipelines->children.items[i]->place,
                             "the pipeline '%s' has no inputs; name them after '%s:' or give "
                             "--input %s%sPATTERN%s",
                             pipeline->name, pipeline->source->name, is_alone ? "" : pipeline->name,
                             is_alone ? "" : "=",
                             job->settings.output ? "" : ", and likewise --output DIR");
    }
    if (!job->settings.output)
        return HR_REFUSE(error, document->place,
                         "the job has no output folder; add 'output: DIR' or give --output DIR");
    return HR_OK;
}

static hr_status read_job(hr_node *document, const char *folder, const hr_registry *registry,
                          const hr_overrides *overrides, hr_job *job, hr_error *error)
{
    HR_TRY(hr_outline_job(document, registry, error));
    if (overrides)
        HR_TRY(hr_apply_overrides(document, registry, overrides, error));
    HR_TRY(hr_read_settings(document, folder, &job->settings, error));
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    for (size_t i = 0; i < pipelines->children.count; i++) {
        HR_PUSH(job->pipelines, (hr_pipeline){0});
        HR_TRY(hr_pipeline_read(document, pipelines->children.items[i], folder, registry,
                                &job->pipelines.items[i], error));
    }
    return check_complete(job, document, error);
}

hr_status hr_job_from_tree(hr_node *document, const char *path, const hr_registry *registry,
                           const hr_overrides *overrides, hr_job **job, hr_error *error)
{
    *job = HR_NEW(hr_job, 1);
    (*job)->path = hr_path_absolute(NULL, path);
    char *folder = hr_job_folder(path);
    hr_status status = read_job(document, folder, registry, overrides, *job, error);
    free(folder);
    if (status != HR_OK) {
        hr_job_destroy(*job);
        *job = NULL;
    }
    return status;
}

hr_status hr_job_load(const char *name, const hr_overrides *overrides, hr_job **job,
                      hr_error *error)
{
    *job = NULL;
    char *path = NULL;
    HR_TRY(hr_locate_job(name, &path, error));
    hr_node *document = NULL;
    hr_status status = hr_yaml_read_file(path, &document, error);
    if (status == HR_OK)
        status = hr_job_from_tree(document, path, &hr_built_in, overrides, job, error);
    hr_node_destroy(document);
    free(path);
    return status;
}

void hr_job_destroy(hr_job *job)
{
    if (!job)
        return;
    for (size_t i = 0; i < job->pipelines.count; i++)
        hr_pipeline_release(&job->pipelines.items[i]);
    free(job->pipelines.items);
    hr_options_release(hr_setting_keys, &job->settings);
    if (job->plugins)
        job->unload_plugins(job->plugins);
    free(job->path);
    free(job);
}
