/* What follows from a pipeline's steps: fields, margins and the halo. */
#include <stdlib.h>

#include "base/names.h"
#include "tests/support/toy_job.h"

static void assert_fields(const hr_field_specs *fields, const char *expected)
{
    hr_names names = {0};
    for (size_t i = 0; i < fields->count; i++)
        HR_PUSH(names, fields->items[i]->name);
    assert_string_equal(hr_join_names(&names, "and").text, expected);
    free(names.items);
}

static void the_halo_is_the_longest_chain(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY "    steps: [shape, floor, label]", NULL);
    const hr_pipeline *city = job->pipelines.items;
    const hr_stage *stages = city->stages.items;
    assert_true(city->halo == 32 && city->reach == 32);
    assert_true(stages[0].margin == 2 && stages[1].margin == 2 && stages[2].margin == 0);
    assert_fields(&city->kept, "xyz, normal, planarity, height and class");
    assert_fields(&city->decoded, "xyz, intensity and position");
    assert_fields(&city->lent, "position and intensity");
    assert_fields(&stages[1].reads, "position and intensity");
    assert_fields(&stages[1].writes, "height");
    hr_job_destroy(job);
}

static void independent_steps_do_not_add_up(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY "    steps: [shape, floor: {window: 0}]", NULL);
    const hr_pipeline *city = job->pipelines.items;
    assert_true(city->halo == 10 && city->stages.items[0].margin == 0);
    assert_fields(&city->decoded, "xyz, intensity and position");
    assert_fields(&city->lent, "position");
    hr_job_destroy(job);
}

static void unrelated_scans_have_a_reach_but_no_halo(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY "    halo: false\n    steps: [shape]", NULL);
    assert_true(job->pipelines.items[0].halo == 0 && job->pipelines.items[0].reach == 10);
    hr_job_destroy(job);
}

static void only_what_is_needed_is_written(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY "    steps: [shape, relief, label]\n    keep: [class]", NULL);
    const hr_pipeline *city = job->pipelines.items;
    assert_fields(&city->kept, "class");
    assert_fields(&city->decoded, "position");
    assert_fields(&city->stages.items[0].writes, "normal");
    assert_true(city->halo == 12);
    hr_job_destroy(job);

    job = load_toy_job(CITY "    steps: [floor, shape, label]\n    keep: planarity", NULL);
    city = job->pipelines.items;
    assert_int_equal(city->stages.count, 1);
    assert_fields(&city->stages.items[0].writes, "planarity");
    assert_fields(&city->decoded, "position");
    assert_true(city->halo == 10);
    hr_job_destroy(job);
}

static void fields_come_on_request(void **state)
{
    (void)state;
    static const char *const requests[][3] = {
        {"keep=all", "axes=false", "xyz, colour, intensity, normal, planarity and axes"},
        {"keep=axes,colour", "axes=false", "colour and axes"},
        {"keep=null", "axes=true", "xyz, normal, planarity and axes"},
        {"keep=xyz", "axes=true", "xyz and axes"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(requests); i++) {
        hr_job *job =
            load_toy_job(CITY "    steps: [shape]", ARGUMENTS(requests[i][0], requests[i][1]));
        const hr_pipeline *city = job->pipelines.items;
        assert_fields(&city->kept, requests[i][2]);
        assert_true(((const toy_shape_options *)city->stages.items[0].options)->axes);
        hr_job_destroy(job);
    }
}

static void a_summary_reads_the_kept_fields_before_it(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY "    steps: [shape, totals, floor]",
                               ARGUMENTS("keep=height,colour,normal"));
    assert_fields(&job->pipelines.items[0].stages.items[1].reads, "colour and normal");
    assert_true(job->pipelines.items[0].stages.items[0].margin == 0);
    hr_job_destroy(job);
}

static void broken_chains_are_refused(void **state)
{
    (void)state;
    static const char *const mistakes[][2] = {
        {"steps=shape,label", "'label' needs the field 'height' before it; add the step 'floor'"},
        {"steps=floor,label,shape", "'label' needs the field 'normal'; put 'shape' before it"},
        {"steps=sweeps", "it comes from the source 'scans'"},
        {"steps=floor,relief", "'floor' and 'relief' both write the field 'height'"},
        {"keep=[]", "at least one field"},
        {"keep=[[xyz]]", "not a list"},
        {"keep=color", "no field 'color' to keep; did you mean 'colour'?"},
        {"keep=class", "add the step 'label'"},
        {"keep=position", "cannot be kept"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(mistakes); i++)
        assert_job_refused(CITY, ARGUMENTS(mistakes[i][0]), mistakes[i][1]);
    assert_job_refused(CITY "    steps:\n    - shape\n    - label", NULL, ":7: 'label' needs");
    assert_job_refused(CITY "    keep:\n    - xyz\n    - zzz", NULL, ":7: the pipeline 'city'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_halo_is_the_longest_chain),
        scratch_test(independent_steps_do_not_add_up),
        scratch_test(unrelated_scans_have_a_reach_but_no_halo),
        scratch_test(only_what_is_needed_is_written),
        scratch_test(fields_come_on_request),
        scratch_test(a_summary_reads_the_kept_fields_before_it),
        scratch_test(broken_chains_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
