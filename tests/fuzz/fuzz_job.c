/* Any bytes as a job and its command line give a consistent job or a cause. After the document,
 * each line that starts with "--set " or "--input " is an argument. */
#include <stdlib.h>
#include <string.h>

#include "formats/yaml_reader.h"
#include "job/inputs.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/toy_registry.h"

static void require(bool promise)
{
    if (!promise)
        abort();
}

/* Returns the size of what comes before the first of them. */
static size_t take_arguments(const char *text, size_t size, const char *flag, hr_strings *values)
{
    const char *end = text + size;
    const char *first = memmem(text, size, flag, strlen(flag));
    for (const char *at = first; at; at = memmem(at, (size_t)(end - at), flag, strlen(flag))) {
        at += strlen(flag);
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        HR_PUSH(*values, hr_must(strndup(at, (size_t)((newline ? newline : end) - at))));
    }
    return first ? (size_t)(first - text) : size;
}

static void check_pipeline(const hr_pipeline *pipeline)
{
    require(pipeline->name[0] && !strpbrk(pipeline->name, "/."));
    require(pipeline->inputs.count > 0 && pipeline->kept.count > 0);
    require(pipeline->halo >= 0 && pipeline->halo <= HR_MAX(pipeline->reach, pipeline->wide_reach));
    require(strstr(pipeline->recipe, pipeline->source_recipe));
    hr_error error;
    hr_node *recipe = NULL;
    require(hr_yaml_parse(pipeline->recipe, strlen(pipeline->recipe), (hr_location){"recipe", 1},
                          &recipe, &error) == HR_OK);
    require(hr_node_find(recipe, "keep")->children.count == pipeline->kept.count);
    hr_node_destroy(recipe);
    bool is_selected = hr_selection_matches(pipeline, "n/a.laz", "/tiles/n/a.laz");
    require(!is_selected || pipeline->only.patterns.count > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    hr_overrides overrides = {0};
    size_t before_settings = take_arguments(text, size, "\n--set ", &overrides.settings);
    size_t before_inputs = take_arguments(text, size, "\n--input ", &overrides.inputs);

    hr_error error = {""};
    hr_node *document = NULL;
    hr_job *job = NULL;
    hr_status status = hr_yaml_parse(text, HR_MIN(before_settings, before_inputs),
                                     (hr_location){"job.yaml", 1}, &document, &error);
    if (status == HR_OK)
        status = hr_job_from_tree(document, "/job.yaml", &toy_registry, &overrides, &job, &error);
    hr_node_destroy(document);
    hr_strings_free(&overrides.settings);
    hr_strings_free(&overrides.inputs);

    require(job ? status == HR_OK && job->settings.output[0] == '/'
                : status == HR_BAD_USAGE && error.text[0]);
    for (size_t i = 0; job && i < job->pipelines.count; i++)
        check_pipeline(&job->pipelines.items[i]);
    hr_job_destroy(job);
    return 0;
}
