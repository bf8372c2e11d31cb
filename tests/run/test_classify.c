/* The step `classify`, end to end. Its arithmetic is checked in tests/kernels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/classify/classify.h"
#include "lidar/town.h"
#include "tests/run/seams.h"
#include "tests/support/stored_values.h"

#define CLASSIFY "harrow run lidar-classify --device cpu --input "
#define TOWN_RESULT "out/tiles/town.las.h5"

typedef struct {
    double *at;
    size_t count;
} values;

static values read_values(const char *path, const char *name)
{
    values found;
    found.at = stored_values(path, "points", name, &found.count);
    return found;
}

/* Counts of the input's class against Harrow's, with all vegetation as high. */
typedef struct {
    double of[256][256];
} confusion;

static int merged(double code)
{
    return code >= HR_CLASS_LOW_VEGETATION && code <= HR_CLASS_HIGH_VEGETATION
               ? HR_CLASS_HIGH_VEGETATION
               : (int)code;
}

static void add_result(confusion *counts, const char *path)
{
    values truth = read_values(path, "source_class"), found = read_values(path, "class");
    for (size_t i = 0; i < truth.count; i++)
        counts->of[merged(truth.at[i])][merged(found.at[i])]++;
    free(truth.at);
    free(found.at);
}

static void assert_iou(const confusion *counts, int code, double least)
{
    double either = -counts->of[code][code];
    for (int other = 0; other < 256; other++)
        either += counts->of[code][other] + counts->of[other][code];
    if (!(100 * counts->of[code][code] / either >= least))
        fail_msg("class %d has an IoU of %g", code, 100 * counts->of[code][code] / either);
}

static void write_town(double density)
{
    hr_error error;
    uint64_t points;
    hr_town_tile tile = {.seed = 1, .density = density, .size = 2 * HR_LOT_SIZE};
    assert_ok(hr_write_town_tile(&tile, "town.las", &points, &error));
}

static void assert_town_is_right(const char *steps, double least)
{
    confusion *counts = HR_NEW(confusion, 1);
    assert_exits(0, CLASSIFY "town.las --output out --force --set 'steps=%s'", steps);
    add_result(counts, TOWN_RESULT);
    assert_iou(counts, HR_CLASS_BUILDING, least);
    assert_iou(counts, HR_CLASS_HIGH_VEGETATION, least - 10);
    free(counts);
}

static void the_town_is_right_at_any_density(void **state)
{
    (void)state;
    const double densities[] = {0.5, 3, 40};
    for (size_t i = 0; i < HR_COUNT_OF(densities); i++) {
        write_town(densities[i]);
        assert_town_is_right("[ground, classify]", 97);
    }
}

/* A shed, a dome and a cone, all smooth and closed, and strays in the air and under the ground. */
static double sketched_height(double x, double y, size_t point, uint8_t *code)
{
    double dome = hypot(x - 10, y - 30) / 5, cone = hypot(x - 30, y - 30) / 4;
    *code = point % 300 == 0                       ? HR_CLASS_NOISE
            : fabs(x - 20) < 9 && fabs(y - 11) < 5 ? HR_CLASS_BUILDING
            : dome < 1 || cone < 1                 ? HR_CLASS_HIGH_VEGETATION
                                                   : HR_CLASS_GROUND;
    if (*code == HR_CLASS_NOISE)
        return point % 600 ? 30 + (double)(point % 71) : -3 - (double)(point % 17);
    if (*code == HR_CLASS_HIGH_VEGETATION)
        return dome < 1 ? 8 + 5 * sqrt(1 - dome * dome) : 14 - 10 * cone;
    return *code == HR_CLASS_BUILDING ? 6 : 0;
}

static void form_alone_tells_crowns_roofs_and_strays(void **state)
{
    (void)state;
    enum { POINTS = 9000 };
    uint8_t codes[POINTS];
    double *xyz = scatter_points((hr_box){{0, 0}, {40, 40}}, POINTS, 2);
    for (size_t i = 0; i < POINTS; i++)
        xyz[3 * i + 2] = sketched_height(xyz[3 * i], xyz[3 * i + 1], i, &codes[i]);
    write_tile("town.las", xyz, POINTS, (tile_style){.classes = codes});
    confusion *counts = HR_NEW(confusion, 1);
    assert_exits(0, CLASSIFY "town.las --output out --set 'steps=[ground, classify]'");
    add_result(counts, TOWN_RESULT);
    assert_iou(counts, HR_CLASS_BUILDING, 95);
    assert_iou(counts, HR_CLASS_HIGH_VEGETATION, 95);
    assert_iou(counts, HR_CLASS_NOISE, 90);
    free(counts);
    free(xyz);
}

static void features_change_no_class(void **state)
{
    (void)state;
    write_town(3);
    assert_exits(0, CLASSIFY "town.las --output plain --set 'keep=[class, confidence]' --set "
                             "'steps=[ground, classify]'");
    assert_exits(0, CLASSIFY "town.las --output out --set 'keep=[class, confidence]' "
                             "--set 'steps=[{features: {k: 5}}, ground, classify]' && "
                             "harrow diff plain out");
}

static void ground_and_noise_keep_their_classes(void **state)
{
    (void)state;
    write_survey((survey_layout){60, 3, 1, 1});
    assert_exits(0, CLASSIFY "merged.las --output out --set 'steps=[denoise, ground, classify]'");
    const char *path = "out/tiles/merged.las.h5";
    values classes = read_values(path, "class"), noise = read_values(path, "noise"),
           ground = read_values(path, "ground");
    int strays = 0;
    for (size_t i = 0; i < classes.count; i++) {
        assert_int_equal(classes.at[i] == HR_CLASS_GROUND, ground.at[i] != 0);
        assert_true(noise.at[i] == 0 || classes.at[i] == HR_CLASS_NOISE);
        strays += noise.at[i] != 0;
    }
    assert_true(strays > 0);
    free(classes.at);
    free(noise.at);
    free(ground.at);
}

static void vegetation_is_divided_at_the_heights_given(void **state)
{
    (void)state;
    write_town(3);
    assert_exits(0, CLASSIFY
                 "town.las --output out --set medium_vegetation=5 --set high_vegetation=7.5");
    values classes = read_values(TOWN_RESULT, "class"),
           heights = read_values(TOWN_RESULT, "height");
    int seen[3] = {0};
    for (size_t i = 0; i < classes.count; i++) {
        if (merged(classes.at[i]) != HR_CLASS_HIGH_VEGETATION)
            continue;
        int layer = (heights.at[i] >= 5) + (heights.at[i] >= 7.5);
        assert_int_equal(classes.at[i], HR_CLASS_LOW_VEGETATION + layer);
        seen[layer]++;
    }
    assert_true(seen[0] > 0 && seen[1] > 0 && seen[2] > 0);
    free(classes.at);
    free(heights.at);
}

static void only_preserve_reads_the_input_s_classes(void **state)
{
    (void)state;
    enum { POINTS = 3000 };
    const uint8_t codes[] = {6, 9, 17, 200, 5};
    uint8_t given[POINTS];
    for (size_t i = 0; i < POINTS; i++)
        given[i] = codes[i % HR_COUNT_OF(codes)];
    double *xyz = scatter_points((hr_box){{0, 0}, {30, 30}}, POINTS, 1);
    for (size_t i = 0; i < POINTS; i += 4)
        xyz[3 * i + 2] += 3 + (double)(i % 7);
    write_tile("bare.las", xyz, POINTS, (tile_style){.format = 6});
    write_tile("marked.las", xyz, POINTS, (tile_style){.format = 6, .classes = given});
    assert_exits(0, CLASSIFY "bare.las --output bare");
    assert_exits(0, CLASSIFY "marked.las --output out --set 'preserve=[9, 17, 200]'");
    values bare = read_values("bare/tiles/bare.las.h5", "class"),
           kept = read_values("out/tiles/marked.las.h5", "class"),
           confidence = read_values("out/tiles/marked.las.h5", "confidence");
    for (size_t i = 0; i < POINTS; i++) {
        assert_int_equal(kept.at[i], given[i] >= 9 ? given[i] : bare.at[i]);
        assert_true(given[i] < 9 || confidence.at[i] == 1);
    }
    free(xyz);
    free(bare.at);
    free(kept.at);
    free(confidence.at);
}

static void jobs_that_cannot_work_are_refused(void **state)
{
    (void)state;
    write_town(0.5);
    assert_exits(2, CLASSIFY "town.las --output out --set 'steps=[classify]'");
    assert_contains(said, "ground");
    assert_exits(2, CLASSIFY "town.las --output out --set 'preserve=[9.5]'");
    assert_contains(said, "whole class codes");
    assert_exits(2, CLASSIFY "town.las --output out --set 'preserve=[256]'");
    assert_exits(2, CLASSIFY "town.las --output out --set high_vegetation=0.2");
    assert_contains(said, "must not be below");
}

static void no_cut_or_device_changes_a_class(void **state)
{
    (void)state;
    write_survey((survey_layout){90, 2, 3, 2});
    assert_no_seams("[ground, classify]");
    write_town(0.7);
    assert_device_changes_nothing("[ground, classify]", "town.las");
}

static confusion *classify_real(const char *folder, bool halo, const char *const *names)
{
    char *path = real_data_or_skip(folder);
    int status = shell(CLASSIFY "%s --output out --set halo=%s", path, halo ? "true" : "false");
    free(path);
    if (status != 0 && strstr(said, "LASzip"))
        skip();
    assert_int_equal(status, 0);
    confusion *counts = HR_NEW(confusion, 1);
    for (; *names; names++) {
        char *result = hr_format("out/tiles/%s.laz.h5", *names);
        add_result(counts, result);
        free(result);
    }
    return counts;
}

static void a_french_town_is_right(void **state)
{
    (void)state;
    const char *const names[] = {"77050_627755",
                                 "77050_627760",
                                 "77055_627755",
                                 "77055_627760",
                                 "77060_627755",
                                 "77060_627760",
                                 NULL};
    confusion *counts = classify_real("lidar/ign_block", true, names);
    assert_iou(counts, HR_CLASS_BUILDING, 90);
    assert_iou(counts, HR_CLASS_HIGH_VEGETATION, 88);
    free(counts);
}

static void amsterdam_s_buildings_are_found(void **state)
{
    (void)state;
    const char *const names[] = {"ahn_2386_9702", "ahn_2397_9705", NULL};
    confusion *counts = classify_real("lidar/ahn", false, names);
    assert_iou(counts, HR_CLASS_BUILDING, 85);
    free(counts);
}

static void forests_have_no_buildings(void **state)
{
    (void)state;
    confusion *counts =
        classify_real("lidar/forest", false, (const char *const[]){"Megaplot", "Topography", NULL});
    const double *unlabelled = counts->of[HR_CLASS_OTHER];
    assert_true(unlabelled[HR_CLASS_BUILDING] < 0.005 * unlabelled[HR_CLASS_HIGH_VEGETATION]);
    free(counts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_town_is_right_at_any_density),
        scratch_test(form_alone_tells_crowns_roofs_and_strays),
        scratch_test(features_change_no_class),
        scratch_test(ground_and_noise_keep_their_classes),
        scratch_test(vegetation_is_divided_at_the_heights_given),
        scratch_test(only_preserve_reads_the_input_s_classes),
        scratch_test(jobs_that_cannot_work_are_refused),
        scratch_test(no_cut_or_device_changes_a_class),
        scratch_test(a_french_town_is_right),
        scratch_test(amsterdam_s_buildings_are_found),
        scratch_test(forests_have_no_buildings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
