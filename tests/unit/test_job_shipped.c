/* The jobs and the reference pages that come with the program. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "job/options.h"
#include "job/reference.h"
#include "tests/support/toy_job.h"

static hr_status load(const char *name, hr_job **job, hr_error *error)
{
    hr_overrides overrides = {{(char *[]){"tiles"}, 1, 1}, {(char *[]){"output=out"}, 1, 1}};
    return hr_job_load(name, &overrides, job, error);
}

static void a_shipped_job_is_found_by_name(void **state)
{
    (void)state;
    hr_error error;
    hr_job *job = NULL;
    assert_int_equal(mkdir("lidar-features", 0700), 0);
    for (const char *const *name = ARGUMENTS("lidar-features", "lidar-features.yaml"); *name;
         name++) {
        assert_ok(load(*name, &job, &error));
        assert_string_equal(job->path, HARROW_SOURCE_DIR "/jobs/lidar-features.yaml");
        assert_string_equal(job->pipelines.items[0].name, "tiles");
        assert_true(fabs(job->pipelines.items[0].halo - 10) < 0.01);
        assert_path(job->pipelines.items[0].inputs_folder, ".");
        assert_path(job->settings.output, "out");
        hr_job_destroy(job);
    }
    assert_fails(hr_job_load("lidar-features", NULL, &job, &error), HR_BAD_USAGE,
                 "give --input PATTERN, and likewise --output DIR");
    assert_fails(load("lidar", &job, &error), HR_BAD_USAGE, "lidar-classify, lidar-features");
    assert_fails(load("./lidar-features", &job, &error), HR_BAD_USAGE, "not the folder");
    assert_fails(load("../jobs/lidar-features", &job, &error), HR_BAD_USAGE, "no job file");
}

static void a_file_of_that_name_comes_first(void **state)
{
    (void)state;
    hr_error error;
    hr_job *job = NULL;
    char *path = hr_path_absolute(NULL, "lidar-features.yaml");
    write_text_file(path, "pipelines: {own: {lidar: a}}");
    assert_ok(load("lidar-features.yaml", &job, &error));
    assert_string_equal(job->path, path);
    hr_job_destroy(job);
    free(path);
}

static void assert_defaults_are_valid(const hr_option *table, size_t size)
{
    hr_error error;
    void *values = hr_alloc(1, size);
    assert_ok(hr_options_start(table, values, &error));
    hr_options_release(table, values);
    free(values);
}

static void every_default_is_within_its_range(void **state)
{
    (void)state;
    for (const hr_source *const *source = hr_built_in.sources; *source; source++)
        assert_defaults_are_valid((*source)->options, (*source)->options_size);
    for (const hr_step *const *step = hr_built_in.steps; *step; step++)
        assert_defaults_are_valid((*step)->options, (*step)->options_size);
}

static void write_reference(FILE *stream)
{
    hr_write_reference(stream, &hr_built_in);
}

static void write_keys(FILE *stream)
{
    hr_write_keys((hr_page){stream, true});
}

static void write_features(FILE *stream)
{
    hr_write_step((hr_page){stream, false}, hr_find_step(&hr_built_in, "features"));
}

static char *captured(void (*write)(FILE *))
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    write(stream);
    assert_int_equal(fclose(stream), 0);
    return text;
}

static void a_step_is_described(void **state)
{
    (void)state;
    char *text = captured(write_features);
    for (const char *const *words =
             ARGUMENTS("k: a whole number from 3 to", "default 20", "reach is 10 m",
                       "float32 x 3 x 3; stored: on request");
         *words; words++)
        assert_contains(text, *words);
    free(text);
}

static void the_docs_are_current(void **state)
{
    (void)state;
    char *page = read_file(HARROW_SOURCE_DIR "/docs/steps.md", NULL);
    char *text = captured(write_reference);
    if (!hr_equal(page, text))
        fail_msg("%s", "run `build/harrow steps --markdown > docs/steps.md`");
    free(page);
    free(text);
    page = read_file(HARROW_SOURCE_DIR "/docs/jobs.md", NULL);
    text = captured(write_keys);
    if (!strstr(page, text))
        fail_msg("%s", "put `build/harrow steps --keys --markdown` under Keys in docs/jobs.md");
    free(page);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_shipped_job_is_found_by_name),
        scratch_test(a_file_of_that_name_comes_first),
        cmocka_unit_test(every_default_is_within_its_range),
        cmocka_unit_test(a_step_is_described),
        cmocka_unit_test(the_docs_are_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
