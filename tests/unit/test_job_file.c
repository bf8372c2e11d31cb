/* Job files: their spellings, their settings and their mistakes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/yaml_reader.h"
#include "job/values.h"
#include "tests/support/toy_job.h"

static void settings_have_their_defaults(void **state)
{
    (void)state;
    hr_job *job = load_toy_job(CITY, NULL);
    const hr_settings *settings = &job->settings;
    assert_path(job->path, "jobs/job.yaml");
    assert_path(settings->output, "jobs/out");
    assert_null(settings->scratch);
    assert_true(settings->device == HR_DEVICE_AUTO && settings->transport == HR_TRANSPORT_AUTO);
    assert_true(settings->threads == 0 && settings->memory == 0 && settings->simd == 0);
    assert_true(settings->time_limit == 0 && settings->batch == 0 && settings->streams == 3);
    assert_true(settings->unit_timeout == 3600 && settings->exchange_timeout == 60);
    assert_true(settings->memory_fraction == 0.8);
    assert_true(settings->pin_memory && settings->fallback_to_cpu);
    hr_job_destroy(job);
}

static void settings_are_read(void **state)
{
    (void)state;
    assert_int_equal(setenv("HOME", "/home/some one", 1), 0);
    hr_job *job = load_toy_job(CITY "device: CPU\nthreads: '8'\nmemory: 1.5 GB\nsimd: avx2\n"
                                    "time_limit: 3:59:00\nscratch: ~/tmp\nbatch: 1e6\n"
                                    "fallback_to_cpu: no\ntransport: mpi\nstreams: null\n",
                               NULL);
    const hr_settings *settings = &job->settings;
    assert_true(settings->device == HR_DEVICE_CPU && settings->transport == HR_TRANSPORT_MPI);
    assert_true(settings->threads == 8 && settings->simd == 1 + HR_ISA_AVX2);
    assert_true(settings->memory == 1536U << 20 && settings->time_limit == 14340);
    assert_true(settings->batch == 1000000 && settings->streams == 3);
    assert_false(settings->fallback_to_cpu);
    assert_string_equal(settings->scratch, "/home/some one/tmp");
    hr_job_destroy(job);
}

static void paths_start_from_the_real_folder(void **state)
{
    (void)state;
    assert_int_equal(mkdir("project", 0700) | mkdir("project/jobs", 0700), 0);
    assert_int_equal(symlink("project/jobs", "jobs"), 0);
    hr_job *job = load_toy_job(CITY "scratch: ../tmp", NULL);
    assert_path(job->settings.scratch, "project/tmp");
    hr_job_destroy(job);
}

static void a_preset_never_beats_a_key(void **state)
{
    (void)state;
    hr_job *job = load_toy_job("streams: 3\n" CITY, ARGUMENTS("batch=auto", "preset=low-memory"));
    assert_true(job->settings.streams == 3 && job->settings.batch == 0);
    assert_true(job->settings.memory_fraction == 0.4 && !job->settings.pin_memory);
    hr_job_destroy(job);
    job = load_toy_job("preset: fast\n" CITY, NULL);
    assert_true(job->settings.streams == 4 && job->settings.memory_fraction == 0.9);
    hr_job_destroy(job);
}

static void times_and_sizes_are_parsed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } times[] = {{"90", 90},           {"0.5s", 0.5},          {"15 min", 900},  {"1h30m", 5400},
                 {"2d", 172800},       {"4:00", 240},          {"1-12", 129600}, {"1-0:30", 88200},
                 {"48:00:01", 172801}, {"2-01:02:03", 176523}, {"1e-3", 0.001}};
    double value = 0;
    for (size_t i = 0; i < HR_COUNT_OF(times); i++)
        assert_true(hr_parse_seconds(times[i].text, &value) && value == times[i].seconds);
    for (const char *const *bad = ARGUMENTS("", "h", "1x", "1h30", "1:", ":1", "1:60", "1:2:3:4",
                                            "1-", "nan", "0x10", "1e999", "-1h90m", "1,5h");
         *bad; bad++)
        assert_false(hr_parse_seconds(*bad, &value));
    for (const char *const *size = ARGUMENTS("2G", "2g", "2 GiB", "2048MB", "2147483648"); *size;
         size++)
        assert_true(hr_parse_size(*size, &value) && value == 0x1p31);
    for (const char *const *bad = ARGUMENTS("", "G", "2X", "2G2", "50%", "inf"); *bad; bad++)
        assert_false(hr_parse_size(*bad, &value));
}

static void shared_keys_are_defaults_for_pipelines(void **state)
{
    (void)state;
    hr_job *job =
        load_toy_job("dtype: float16\nsettle: 1m\nkeep: xyz, colour\nonly: [0, -1, 2.5, 3]\n" CITY
                     "    root: ..\n"
                     "  town: {cloud: [a, [b]], dtype: float32, compression: deflate, keep: xyz, "
                     "only: 'n{1,2}*'}",
                     NULL);
    const hr_pipeline *city = &job->pipelines.items[0];
    const hr_pipeline *town = &job->pipelines.items[1];
    assert_true(city->dtype == HR_DTYPE_FLOAT16 && city->compression == HR_COMPRESSION_NONE);
    assert_true(town->dtype == HR_DTYPE_FLOAT32 && town->compression == HR_COMPRESSION_DEFLATE);
    assert_true(city->settle == 60 && town->settle == 60);
    assert_true(city->kept.count == 2 && town->kept.count == 1 && town->inputs.count == 2);
    assert_true(city->only.has_box && city->only.box.low[1] == -1 && city->only.box.high[0] == 2.5);
    assert_false(town->only.has_box);
    assert_string_equal(town->only.patterns.items[1], "n2*");
    assert_path(city->root, ".");
    assert_path(city->inputs_folder, "jobs");
    assert_null(town->root);
    hr_job_destroy(job);
}

static const char usual[] = CITY "    steps:\n      - shape: {k: 30, axes: true}\n      - totals\n";

static void assert_usual_recipe(hr_job *job)
{
    assert_string_equal(
        job->pipelines.items[0].recipe,
        "{\"source\":{\"name\":\"cloud\",\"version\":3,\"options\":{\"halo\":true}},\"steps\":["
        "{\"name\":\"shape\",\"version\":2,\"options\":{\"k\":30,\"radius\":10,\"viewpoint\":null,"
        "\"solver\":\"own\",\"axes\":true}},{\"name\":\"totals\",\"version\":0,\"options\":{}}],"
        "\"keep\":[\"xyz\",\"normal\",\"planarity\",\"axes\"],\"dtype\":\"float32\","
        "\"compression\":\"none\"}");
    hr_job_destroy(job);
}

static void spelling_does_not_show_in_the_recipe(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        usual,
        "{\n\t\"output\":\"o\",\n\t\"pipelines\":{\"a\":{\"cloud\":\"a\\/b\",\"root\":null,\n"
        "\t\t\"steps\":[{\"shape\":{\"axes\":true,\"k\":30.0}},{\"totals\":{}}]}}}",
        "\xef\xbb\xbf---\r\noutput: o\r\npipelines:\r\n b:\r\n  cloud: x\r\n  steps:\r\n"
        "  - shape:\r\n     axes: Yes # too\r\n     k: \"30\"\r\n  - totals:\r\n---\r\n",
        "x-a: &a {k: 30, radius: 5}\nx-b: &b {k: 9, axes: on}\n" CITY
        "    steps: [shape: {radius: 1e1, <<: [*a, *b]}, totals]",
        "threads: 2\n" CITY
        "    steps: {shape: {k: 30, model: m.onnx, solver: Builtin}, totals: }\n"
        "    keep: [axes, planarity, xyz, normal, xyz]\n    only: a*\n    settle: 5\n    root: /\n",
        CITY "    halo: true\n    keep: [default, axes]\n    steps: [shape: {k: +30}, totals]",
    };
    for (size_t i = 0; i < HR_COUNT_OF(spellings); i++)
        assert_usual_recipe(load_toy_job(spellings[i], NULL));
}

static void utf16_is_read(void **state)
{
    (void)state;
    char wide[2 * sizeof usual] = "\xff\xfe";
    for (size_t i = 0; usual[i]; i++)
        wide[2 + 2 * i] = usual[i];
    hr_error error;
    hr_node *document = NULL;
    hr_job *job = NULL;
    assert_ok(hr_yaml_parse(wide, sizeof wide, (hr_location){"wide", 1}, &document, &error));
    assert_ok(hr_job_from_tree(document, "wide", &toy_registry, NULL, &job, &error));
    hr_node_destroy(document);
    assert_usual_recipe(job);
}

static void every_value_that_matters_shows_in_the_recipe(void **state)
{
    (void)state;
    hr_job *base = load_toy_job(usual, NULL);
    for (const char *const *change =
             ARGUMENTS("halo=false", "k=31", "radius=10.000000000000002", "viewpoint=0,0,0",
                       "solver=library", "axes=false", "keep=all", "dtype=float16",
                       "compression=deflate", "steps=shape", "steps=totals,shape");
         *change; change++) {
        hr_job *job = load_toy_job(usual, ARGUMENTS(*change));
        const hr_pipeline *before = base->pipelines.items;
        const hr_pipeline *after = job->pipelines.items;
        assert_string_not_equal(before->recipe, after->recipe);
        assert_int_equal(hr_equal(before->source_recipe, after->source_recipe),
                         !hr_equal(*change, "halo=false"));
        hr_job_destroy(job);
    }
    hr_job_destroy(base);
}

#define STEPS CITY "    steps:\n"
#define NAMED(name) "output: o\npipelines:\n  " name ": {cloud: a}\n"

static const char *const mistakes[][2] = {
    {"", "jobs/job.yaml:1: a job has keys such as"},
    {"- a", "this holds a list"},
    {"output: o", "a job needs 'pipelines:'"},
    {"pipelines:\n- a: {cloud: a}", ":1: a job needs 'pipelines:'"},
    {"pipelines: {a: {cloud: a}}", "add 'output: DIR' or give --output"},
    {"pipelines:\n  a:\n    cloud:\n", ":2: the pipeline 'a' has no inputs"},
    {CITY "devcie: cpu", ":5: unknown key 'devcie'; did you mean 'device'?"},
    {CITY "zzz: 1", "the keys are: pipelines, output,"},
    {CITY "steps: []", "it belongs in a pipeline"},
    {CITY "    threads: 2", "it belongs at the top level"},
    {CITY "    k: 2", "as in '- shape: {k: ...}'"},
    {CITY "    hallo: no", ":5: unknown key 'hallo'; did you mean 'halo'?"},
    {CITY "    scans: b", "not both 'cloud' and 'scans'"},
    {CITY "  steps: [shape]", ":5: 'steps' stands where a pipeline's name should"},
    {CITY "  town: {clouds: a}", "did you mean 'cloud'?"},
    {CITY "  town: {steps: []}", "needs a source key"},
    {CITY "  town: {cloud: {path: a}}", "not keys and values"},
    {CITY "  CITY: {cloud: a}", "differ only in case"},
    {NAMED("Exports"), ":3: a pipeline cannot be called 'Exports'"},
    {NAMED("index.h5"), "cannot be called"},
    {NAMED("report.html"), "cannot be called"},
    {NAMED("../up"), "becomes a folder's"},
    {NAMED(".harrow"), "becomes a folder's"},
    {NAMED("''"), "becomes a folder's"},
    {CITY "output: again", ":5: 'output' is given twice, first on line 1"},
    {CITY "device: tpu", "'device' must be auto, cuda or cpu, not 'tpu'"},
    {CITY "threads: 0", "a whole number from 1 to 4096, or auto, not '0'"},
    {CITY "threads: 2.5", "a whole number"},
    {CITY "threads: 4294967298", "a whole number"},
    {CITY "threads: [2]", "not a list"},
    {CITY "threads:", "not nothing"},
    {CITY "memory: 4096", "at least 1 MiB"},
    {CITY "memory: 1e30G", "a size"},
    {CITY "memory_fraction: .nan", "a number from"},
    {CITY "memory_fraction: NaN", "a number from"},
    {CITY "memory_fraction: 0,8", "not '0,8'"},
    {CITY "pin_memory: maybe", "true or false"},
    {CITY "settle: -1", "a time"},
    {CITY "only: []", "a list of at least one"},
    {CITY "only: [0, 0, 1]", "four numbers"},
    {CITY "only: [0, 0, 1, nan]", "four numbers"},
    {CITY "only: [2, 0, 1, 1]", "no minimum above"},
    {CITY "only: [[a]]", "lists patterns, not a list"},
    {STEPS "    - shap", ":6: unknown step 'shap'; did you mean 'shape'?"},
    {STEPS "    - shape\n    - shape", ":7: the step 'shape' is listed twice"},
    {STEPS "    - shape:\n        raduis: 3",
     ":7: unknown option 'raduis'; did you mean 'radius'?"},
    {STEPS "    - shape:\n        k: 65", ":7: 'k' must be a whole number from 3 to 64, not '65'"},
    {STEPS "    - shape:\n      k: 5", ":7: 'k' is in line with the step 'shape'; indent"},
    {STEPS "    - k: 5\n      shape:", ":6: 'k' is in line with the step 'shape'"},
    {STEPS "    - shape:\n      floor:", ":7: 'floor' needs a '- ' of its own"},
    {STEPS "    - shape:\n    - k: 5", ":7: unknown step 'k'; it is an option"},
    {STEPS "    - shape\n        k: 5", "the line above has its colon"},
    {STEPS "    - {name: shape, k: 5}", "'name' is no step"},
    {STEPS "    - shape: 20", "must be keys and values"},
    {STEPS "    - shape: {k=20}", "a colon and a space"},
    {STEPS "    - shape: {viewpoint: [1, 2]}", "three numbers"},
    {STEPS "    - floor: {window: inf}", "must be a number, not 'inf'"},
    {STEPS "    - totals: {all: 1}", "there are no options"},
    {STEPS "    -", "not as nothing"},
    {CITY "\tsteps: []", ":5: not valid YAML"},
    {CITY "\tsteps: []", "spaces, not tabs"},
    {"pipelines:\n\ta: 1", "spaces, not tabs"},
    {"output:\u00a0o\npipelines:", "no-break spaces"},
    {CITY "\u00a0\u00a0town:", ":5: '\u00a0\u00a0town' is no key; replace the no-break spaces"},
    {"```yaml\n" CITY "```", "backticks"},
    {CITY "    only: *.laz", "in quotes"},
    {CITY "    only: *north", "in quotes"},
    {CITY "    root: @list.txt", "in quotes"},
    {CITY "    only: [ab]*.laz", "in quotes"},
    {CITY "    root: \"C:\\Users\"", "single quotes"},
    {CITY "    root: 'open\n\n", "from line 5"},
    {CITY "    root: \"a\\0b\"", "NUL"},
    {CITY "    root: !ENV ROOT", "the tag !ENV"},
    {CITY "# caf\xe9 \n", ":5: invalid"},
    {CITY "---\n" CITY, ":5: a second document"},
    {CITY "x-a: &a [*a]", "no anchor &a"},
    {CITY "<<: 1", "<< takes keys and values"},
    {CITY "[a]: 1", "a key must be a word"},
};

static void mistakes_are_named_with_their_line(void **state)
{
    (void)state;
    for (size_t i = 0; i < HR_COUNT_OF(mistakes); i++)
        assert_job_refused(mistakes[i][0], NULL, mistakes[i][1]);
}

/* `line` is a format that is given its number, then the number before, twice. */
static void assert_repeated_refused(const char *start, const char *line, int count,
                                    const char *words)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    fputs(start, out);
    for (int i = 1; i <= count; i++)
        fprintf(out, line, i, i - 1, i - 1);
    assert_int_equal(fclose(out), 0);
    assert_job_refused(text, NULL, words);
    free(text);
}

static void limits_are_enforced(void **state)
{
    (void)state;
    assert_repeated_refused("- &a0 x\n", "- &a%d [*a%d, *a%d]\n", 30, "with aliases expanded");
    assert_repeated_refused("- &a0 x\n", "- &a%d [*a%d]\n", 40, "levels deep");
    assert_repeated_refused("", "[", 100000, "levels deep");
    assert_repeated_refused("", "k%d: 1\n", 1001, "more than 1000 keys");
    assert_repeated_refused("", "- &a%d x\n", 1001, "more than 1000 anchors");
    assert_repeated_refused(CITY, "#%1000d\n", 4200, "larger than the 4 MiB");
    assert_repeated_refused(CITY "only: a", "{b,c}", 40, "alternatives");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(settings_have_their_defaults),
        scratch_test(settings_are_read),
        scratch_test(paths_start_from_the_real_folder),
        scratch_test(a_preset_never_beats_a_key),
        cmocka_unit_test(times_and_sizes_are_parsed),
        scratch_test(shared_keys_are_defaults_for_pipelines),
        scratch_test(spelling_does_not_show_in_the_recipe),
        scratch_test(utf16_is_read),
        scratch_test(every_value_that_matters_shows_in_the_recipe),
        scratch_test(mistakes_are_named_with_their_line),
        scratch_test(limits_are_enforced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
