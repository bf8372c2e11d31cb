#include "tests/support/toy_job.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "formats/yaml_reader.h"

hr_status try_toy_job(const char *text, const char *const *arguments, hr_job **job, hr_error *error)
{
    static const char path[] = "jobs/job.yaml";
    static const char input[] = "--input ";
    char *absolute = hr_path_absolute(NULL, path);
    write_text_file(absolute, text);
    free(absolute);
    hr_overrides overrides = {0};
    for (; arguments && *arguments; arguments++) {
        if (strncmp(*arguments, input, strlen(input)) == 0)
            HR_PUSH(overrides.inputs, hr_copy(*arguments + strlen(input)));
        else
            HR_PUSH(overrides.settings, hr_copy(*arguments));
    }
    hr_node *document = NULL;
    hr_status status = hr_yaml_read_file(path, &document, error);
    if (status == HR_OK)
        status = hr_job_from_tree(document, path, &toy_registry, &overrides, job, error);
    hr_node_destroy(document);
    hr_strings_free(&overrides.inputs);
    hr_strings_free(&overrides.settings);
    return status;
}

hr_job *load_toy_job(const char *text, const char *const *arguments)
{
    hr_error error;
    hr_job *job = NULL;
    assert_ok(try_toy_job(text, arguments, &job, &error));
    return hr_must(job);
}

void assert_job_refused(const char *text, const char *const *arguments, const char *words)
{
    hr_error error;
    hr_job *job = NULL;
    if (try_toy_job(text, arguments, &job, &error) != HR_BAD_USAGE)
        fail_msg("expected \"%s\" for:\n%.500s", words, text);
    assert_contains(error.text, words);
    assert_null(job);
}

void assert_path(const char *path, const char *relative)
{
    char *expected = hr_path_absolute(NULL, relative);
    assert_string_equal(path, expected);
    free(expected);
}
