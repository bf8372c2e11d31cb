/* Steps that declare their fields as they are prepared: side tables, repeats, outcomes and `keep`.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/yaml_reader.h"
#include "job/job.h"
#include "job/sequence_source.h"
#include "tests/support/testing.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELD(field, ...)                                                                          \
    {                                                                                              \
        .name = (field), .type = HR_F64, .unit = "1", .meaning = "", __VA_ARGS__                   \
    }
#define FIELDS(...) ((const hr_field_spec[]){__VA_ARGS__, {0}})

/* These only have to be there. */
static const hr_sequence_source some_sequence;

static hr_status never_runs(const hr_step_call *call, hr_error *error)
{
    (void)call;
    return HR_FAIL(error, HR_BAD_USAGE, "it ran");
}

static const hr_source film = {.name = "film",
                               .table = "frames",
                               .has_pictures = true,
                               .fields = FIELDS(FIELD("time", .shape = {0})),
                               .sequence = &some_sequence};
static const hr_source sheet = {.name = "sheet",
                                .table = "frames",
                                .fields = FIELDS(FIELD("time", .shape = {0})),
                                .other_fields = FIELDS(FIELD("any", .shape = {0})),
                                .sequence = &some_sequence};

static const hr_step look = {
    .name = "look",
    .tables = NAMES("frames"),
    .sees_pictures = true,
    .writes = FIELDS(FIELD("map", .pixels = HR_ONE_CHANNEL), FIELD("count", .shape = {0}),
                     FIELD("frame", .table = "finds", .is_row_number = true),
                     FIELD("box", .table = "finds"), FIELD("score", .table = "finds")),
};

typedef struct {
    hr_strings of;
    char *as, *file;
    double limit;
    hr_numbers_option weights;
    int batch;
} scale_options;

static hr_status prepare_scale(void *given, hr_preparation *preparation, hr_error *error)
{
    const scale_options *options = given;
    if (options->limit < 0)
        return HR_FAIL(error, HR_BAD_USAGE, "its limit is negative");
    for (size_t i = 0; i < options->of.count; i++)
        hr_will_read(preparation, options->of.items[i]);
    hr_will_write(preparation, (hr_field_spec)FIELD(options->as, .shape = {0}));
    preparation->scope = isnan(options->limit) ? HR_SCOPE_PIPELINE : HR_SCOPE_UNIT;
    return HR_OK;
}

#define OPTION(key, of_kind)                                                                       \
    .name = #key, .help = #key, .kind = HR_OPTION_##of_kind, .offset = offsetof(scale_options, key)
static const hr_step scale = {
    .name = "scale",
    .other_name = "stretch",
    .repeatable = true,
    .options = (const hr_option[]){{OPTION(of, WORDS), .required = true, .most_items = 2},
                                   {OPTION(as, TEXT), .initial = "scale"},
                                   {OPTION(file, COMPANION)},
                                   {OPTION(limit, NUMBER), .nan_unless_given = true},
                                   {OPTION(weights, NUMBERS), .fewest_items = 2, .most_items = 2},
                                   {OPTION(batch, INTEGER), .changes_no_result = true},
                                   {0}},
    .options_size = sizeof(scale_options),
    .prepare = prepare_scale,
    .run = never_runs,
};

static const hr_step shape = {.name = "shape", .tables = NAMES("points")};
static const hr_exporter boxes = {
    .name = "boxes", .sources = NAMES("film"), .needs = NAMES("finds/box", "?track")};

static const hr_registry registry = {(const hr_source *const[]){&film, &sheet, NULL},
                                     (const hr_step *const[]){&look, &scale, &shape, NULL},
                                     (const hr_exporter *const[]){&boxes, NULL}};

static hr_status load(const char *pipeline, const char *setting, hr_job **job, hr_error *error)
{
    char *text = hr_format("{output: out, pipelines: {p: {%s}}}", pipeline);
    hr_node *document = NULL;
    hr_overrides overrides = {0};
    if (setting)
        HR_PUSH(overrides.settings, hr_copy(setting));
    hr_status status = hr_yaml_parse(text, strlen(text), (hr_location){"job", 1}, &document, error);
    if (status == HR_OK)
        status = hr_job_from_tree(document, "/jobs/job.yaml", &registry, &overrides, job, error);
    hr_node_destroy(document);
    hr_strings_free(&overrides.settings);
    free(text);
    return status;
}

static hr_job *loaded(const char *pipeline, const char *setting)
{
    hr_error error;
    hr_job *job = NULL;
    assert_ok(load(pipeline, setting, &job, &error));
    return job;
}

static void assert_recipe_has(const char *pipeline, const char *setting, const char *words)
{
    hr_job *job = loaded(pipeline, setting);
    assert_contains(job->pipelines.items[0].recipe, words);
    hr_job_destroy(job);
}

static void keep_knows_tables_pixels_columns_and_exports(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"film: a, steps: [look]",
         "\"keep\":[\"time\",\"map\",\"count\",\"finds/frame\",\"finds/box\",\"finds/score\"]"},
        {"film: a, steps: [look, scale: {of: count}]",
         "\"keep\":[\"time\",\"count\",\"finds/frame\","},
        {"film: a, steps: [look], keep: score", "\"keep\":[\"finds/frame\",\"finds/score\"]"},
        {"film: a, steps: [look], keep: finds",
         "\"keep\":[\"finds/frame\",\"finds/box\",\"finds/score\"]"},
        {"film: a, steps: [look], keep: count, export: boxes",
         "\"keep\":[\"count\",\"finds/frame\",\"finds/box\"]"},
        {"sheet: a, steps: [scale: {of: x}]", "\"keep\":[\"time\",\"scale\"]"},
        {"sheet: a, steps: [scale: {of: x}], keep: [scale, y]", "\"keep\":[\"y\",\"scale\"]"},
        {"sheet: a, steps: [scale: {of: x}], keep: all",
         "\"keep\":[\"time\",\"x\",\"scale\",\"*\"]"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++)
        assert_recipe_has(cases[i][0], NULL, cases[i][1]);
}

static void the_recipe_quotes_text_and_has_no_paths(void **state)
{
    (void)state;
    assert_recipe_has(
        "sheet: a, steps: [stretch: {of: 'a\"b, c', file: f, weights: [1, 2], batch: 4}]", NULL,
        "{\"name\":\"scale\",\"version\":0,\"options\":{\"of\":[\"a\\u0022b\",\"c\"],"
        "\"as\":\"scale\",\"limit\":null,\"weights\":[1,2]}}");
    const char *twice = "sheet: a, steps: [scale: {of: x, as: u}, scale: {of: y, as: v}]";
    assert_recipe_has(twice, "v.limit=3", "\"as\":\"u\",\"limit\":null");
    assert_recipe_has(twice, "v.limit=3", "\"as\":\"v\",\"limit\":3");
    assert_recipe_has(twice, "steps=[scale, scale]", "\"of\":[\"y\"],\"as\":\"v\"");
}

static void companions_are_named_from_the_input(void **state)
{
    (void)state;
    const char *cases[][2] = {{"{dir}/../{stem}.txt", "/data/b.c.txt"},
                              {"notes/{name}.txt", "/jobs/notes/b.c.mp4.txt"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        char *text = hr_format("sheet: a, steps: [scale: {of: x, file: '%s'}]", cases[i][0]);
        hr_job *job = loaded(text, NULL);
        const scale_options *options = job->pipelines.items[0].stages.items[0].options;
        char *path =
            hr_companion_path(options->file, &(hr_input){"/data/{stem}/b.c.mp4", "b.c.mp4"});
        assert_string_equal(path, cases[i][1]);
        free(path);
        free(text);
        hr_job_destroy(job);
    }
}

static void outcomes_wait_only_for_those_they_depend_on(void **state)
{
    (void)state;
    hr_job *job =
        loaded("sheet: a, steps: [scale: {of: x, as: a, limit: 1}, scale: {of: a, as: b}, "
               "scale: {of: y, as: c}, scale: {of: [b, y], as: d}]",
               NULL);
    const hr_stage *stages = job->pipelines.items[0].stages.items;
    assert_int_equal(job->pipelines.items[0].levels, 2);
    assert_true(stages[1].level == 0 && stages[2].level == 0 && stages[3].level == 1);
    assert_true(stages[0].feeds == 3 && stages[1].feeds == 2 && stages[2].feeds == 0);
    assert_string_equal(stages[3].label, "scale4");
    hr_job_destroy(job);
}

static void mistakes_are_refused_with_their_cause(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"film: a, steps: [scale]", "'scale' needs 'of'"},
        {"film: a, steps: [scale: {of: }]", "with --set scale.of=..."},
        {"film: a, steps: [look, scale: {of: cuont}]", "did you mean 'count'?"},
        {"film: a, steps: [scale: {of: count}]", "add the step 'look'"},
        {"film: a, steps: [shape]", "'shape' works on points, but 'film' gives frames"},
        {"sheet: a, steps: [look]", "'look' needs pictures"},
        {"sheet: a, steps: [scale: {of: x, limit: -1}]", "job:1: scale: its limit is negative"},
        {"sheet: a, steps: [scale: {of: x}, scale: {of: y}]", "choose another name with 'as'"},
        {"sheet: a, steps: [scale: {of: x, as: x}]", "cannot both read and write"},
        {"sheet: a, steps: [scale: {of: x, as: a/b}]", "'a/b' cannot name a field"},
        {"sheet: a, steps: [scale: {of: [x, y, z]}]", "must be 1 to 2 names"},
        {"sheet: a, steps: [scale: {of: x, weights: 1}]", "must be 2 numbers"},
        {"sheet: a, steps: [scale: {of: x, file: {dir}}]", "put quotes around the path"},
        {"sheet: a, steps: [scale: {of: x, as: u}, scale: {of: y, as: v}]",
         "write u.limit or v.limit", "limit=1"},
        {"film: a, steps: [look: {limit: 1}]", "unknown option 'limit'; there are no options"},
        {"sheet: a, only: [0, 0, 1, 1]", "a box in 'only' is for tiles"},
        {"film: a, export: boxes", "needs the field 'finds/box'; add the step 'look'"},
        {"sheet: a, export: boxes", "'sheet' cannot be exported as 'boxes'"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_error error;
        hr_job *job = NULL;
        assert_fails(load(cases[i][0], cases[i][2], &job, &error), HR_BAD_USAGE, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keep_knows_tables_pixels_columns_and_exports),
        cmocka_unit_test(the_recipe_quotes_text_and_has_no_paths),
        cmocka_unit_test(companions_are_named_from_the_input),
        cmocka_unit_test(outcomes_wait_only_for_those_they_depend_on),
        cmocka_unit_test(mistakes_are_refused_with_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
