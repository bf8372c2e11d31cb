/* --set and --input. */
#include <stdlib.h>

#include "tests/support/toy_job.h"

static const char three[] =
    CITY "    steps: [shape: {k: 5, radius: 4}]\n"
         "  town: {cloud: b, dtype: float32, steps: [shape, floor, label]}\n"
         "  street: {scans: c}\n";

static const toy_shape_options *shape_of(const hr_job *job, size_t pipeline)
{
    return job->pipelines.items[pipeline].stages.items[0].options;
}

static void a_key_has_long_and_short_forms(void **state)
{
    (void)state;
    static const struct {
        const char *setting;
        int town;
    } forms[] = {
        {"pipelines.city.steps.shape.k=30", 20},
        {"city.steps.shape.k=30", 20},
        {"city.shape.k=30", 20},
        {"city.k=30", 20},
        {"steps.shape.k=30", 30},
        {"shape.k=30", 30},
        {"k=30", 30},
    };
    for (size_t i = 0; i < HR_COUNT_OF(forms); i++) {
        hr_job *job = load_toy_job(three, ARGUMENTS("city.k=9", forms[i].setting));
        assert_int_equal(shape_of(job, 0)->k, 30);
        assert_int_equal(shape_of(job, 1)->k, forms[i].town);
        hr_job_destroy(job);
    }
}

static void an_unqualified_key_reaches_every_pipeline_that_has_it(void **state)
{
    (void)state;
    hr_job *job =
        load_toy_job(three, ARGUMENTS("halo=false", "town.cloud.halo=on", "dtype=float16"));
    assert_true(job->pipelines.items[0].halo == 0 && job->pipelines.items[1].halo == 32);
    for (size_t i = 0; i < job->pipelines.count; i++)
        assert_int_equal(job->pipelines.items[i].dtype, HR_DTYPE_FLOAT16);
    hr_job_destroy(job);
}

static void paths_are_literal_and_from_the_current_folder(void **state)
{
    (void)state;
    for (const char *const *name = ARGUMENTS("[a]", "a: b #c", "null", "*x", "a=b,c", "'q'", " s ");
         *name; name++) {
        char *setting = hr_format("output=%s", *name);
        hr_job *job = load_toy_job(three, ARGUMENTS(setting, "city.model=m.onnx"));
        assert_path(job->settings.output, *name);
        assert_path(shape_of(job, 0)->model, "m.onnx");
        hr_job_destroy(job);
        free(setting);
    }
    hr_job *job =
        load_toy_job(three, ARGUMENTS("model=m.onnx", "city.model=null", "town.model=./null"));
    assert_null(shape_of(job, 0)->model);
    assert_path(shape_of(job, 1)->model, "null");
    hr_job_destroy(job);
}

static void lists_need_no_brackets(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(three, ARGUMENTS("city.keep=[xyz,normal]", "town.keep=xyz, class",
                                                "city.viewpoint=1,-2,3", "city.only=[0,0,5,6]",
                                                "town.only=1,2,3,4", "street.only=*.bin,[a,b]?"));
    const hr_pipeline *pipelines = job->pipelines.items;
    assert_true(pipelines[0].kept.count == 2 && pipelines[1].kept.count == 2);
    assert_true(shape_of(job, 0)->viewpoint.given && shape_of(job, 0)->viewpoint.at[1] == -2);
    assert_true(pipelines[0].only.box.high[1] == 6 && pipelines[1].only.box.high[1] == 4);
    assert_int_equal(pipelines[2].only.patterns.count, 2);
    assert_string_equal(pipelines[2].only.patterns.items[1], "[a,b]?");
    assert_path(pipelines[2].only.folder, ".");
    hr_job_destroy(job);

    job = load_toy_job("only: a*\n" CITY, ARGUMENTS("only="));
    assert_int_equal(job->pipelines.items[0].only.patterns.count, 0);
    hr_job_destroy(job);
}

static void a_step_that_stays_keeps_its_options(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(
        three, ARGUMENTS("city.steps=[shape: {radius: 7}, floor, totals]", "city.window=8"));
    assert_int_equal(job->pipelines.items[0].stages.count, 3);
    assert_true(shape_of(job, 0)->k == 5 && shape_of(job, 0)->radius == 7);
    assert_true(job->pipelines.items[0].halo == 8);
    hr_job_destroy(job);
}

static void inputs_are_replaced(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY, ARGUMENTS("--input year=2020/*.laz", "--input city=[b]"));
    const hr_pipeline *pipelines = job->pipelines.items;
    assert_int_equal(pipelines[0].inputs.count, 2);
    assert_string_equal(pipelines[0].inputs.items[0], "year=2020/*.laz");
    assert_string_equal(pipelines[0].inputs.items[1], "[b]");
    assert_path(pipelines[0].inputs_folder, ".");
    hr_job_destroy(job);

    job = load_toy_job(three, ARGUMENTS("--input town=@list", "scans=*.bin"));
    pipelines = job->pipelines.items;
    assert_string_equal(pipelines[0].inputs.items[0], "tiles");
    assert_path(pipelines[0].inputs_folder, "jobs");
    assert_string_equal(pipelines[1].inputs.items[0], "@list");
    assert_string_equal(pipelines[2].inputs.items[0], "*.bin");
    assert_path(pipelines[2].inputs_folder, ".");
    hr_job_destroy(job);
}

static void mistakes_name_the_argument(void **state)
{
    (void)state;
    static const char *const mistakes[][2] = {
        {"k", "--set takes KEY=VALUE, not 'k'"},
        {"k=2", "k=2: 'k' must be a whole number from 3 to 64"},
        {"k=", "not nothing"},
        {"output=", "must be a path, not nothing"},
        {"radius=3", "several steps have 'radius'; write shape.radius or label.radius"},
        {"thraeds=2", "did you mean 'threads'?"},
        {"shap.k=5", "did you mean 'shape.k'?"},
        {"cty.shape.k=5", "did you mean 'city.shape.k'?"},
        {"street.halo=false", "unknown key 'street.halo'"},
        {"steps=[shap]", "steps=[shap]: unknown step 'shap'"},
        {"keep=[a,{]", "keep=[a,{]: not valid YAML"},
        {"--input a.laz", "write NAME=PATTERN, where NAME is city, town or street"},
        {"--input city=", "--input: 'cloud' takes a file"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(mistakes); i++)
        assert_job_refused(three, ARGUMENTS(mistakes[i][0]), mistakes[i][1]);
    assert_job_refused(CITY, ARGUMENTS("window=3"), "this job has no step 'floor'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_key_has_long_and_short_forms),
        scratch_test(an_unqualified_key_reaches_every_pipeline_that_has_it),
        scratch_test(paths_are_literal_and_from_the_current_folder),
        scratch_test(lists_need_no_brackets),
        scratch_test(a_step_that_stays_keeps_its_options),
        scratch_test(inputs_are_replaced),
        scratch_test(mistakes_name_the_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
