/* The job lidar-ground, from outside. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "formats/result_reader.h"
#include "tests/run/runs.h"
#include "tests/support/landscapes.h"

#define GROUND "harrow run lidar-ground "

static const tile_style NATIONAL = {.offset = {650000, -6860000}, .scale = 0.01};

/* The field of every result that matches, end to end, as doubles. The caller frees them. */
static double *read_values(const char *pattern, const char *table, const char *name, size_t *count)
{
    hr_error error;
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    double *values = NULL;
    size_t capacity = 0;
    *count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        hr_result_reader *reader = NULL;
        assert_ok(hr_result_open(found.gl_pathv[i], &reader, &error));
        const hr_stored_field *field = hr_result_find(reader, table, name);
        assert_non_null(field);
        size_t more = field->rows * hr_spec_width(&field->spec);
        values = hr_grow(values, &capacity, *count + more + 1, sizeof(double));
        assert_ok(hr_result_read(reader, field, 0, field->rows, HR_F64, values + *count, &error));
        *count += more;
        hr_result_close(reader);
    }
    globfree(&found);
    return values;
}

static void assert_same_values(const char *a, const char *b, const char *table, const char *name)
{
    size_t counts[2];
    double *values[] = {read_values(a, table, name, &counts[0]),
                        read_values(b, table, name, &counts[1])};
    assert_true(counts[0] > 0 && counts[0] == counts[1]);
    assert_memory_equal(values[0], values[1], counts[0] * sizeof(double));
    free(values[0]);
    free(values[1]);
}

/* Strips from north to south, so that their rasters end to end are the merged file's. */
static void write_strips_and_merged(const landscape *land, int strips)
{
    surveyed points = survey_landscape(land, 5);
    hr_bytes positions = {0}, classes = {0};
    tile_style style = NATIONAL;
    for (int strip = 0; strip < strips; strip++) {
        size_t first = classes.count;
        for (size_t i = 0; i < points.count; i++)
            if ((int)((points.positions[3 * i + 1] - LANDSCAPE_SOUTH) / (land->side / strips)) ==
                strips - 1 - strip) {
                hr_put(&positions, points.positions + 3 * i, sizeof(double[3]));
                hr_put(&classes, points.classes + i, 1);
            }
        char path[32];
        snprintf(path, sizeof(path), "tiles/%d.las", strip);
        style.classes = classes.items + first;
        style.offset[0] += 100;
        write_tile(path, (double *)positions.items + 3 * first, classes.count - first, style);
    }
    style.classes = classes.items;
    write_tile("merged.las", (double *)positions.items, classes.count, style);
    free(positions.items);
    free(classes.items);
    free_surveyed(&points);
}

static void tiles_equal_one_merged_file(void **state)
{
    (void)state;
    write_strips_and_merged(landscape_named("halls"), 5);
    const char *methods[] = {"smrf", "cloth", "source"};
    for (size_t i = 0; i < HR_COUNT_OF(methods); i++) {
        assert_exits(0, GROUND "--input merged.las --output merged --set method=%s", methods[i]);
        assert_exits(0, GROUND "--input tiles --output out --set method=%s", methods[i]);
        assert_same_values("merged/tiles/*.h5", "out/tiles/*.h5", "points", "ground");
        assert_same_values("merged/tiles/*.h5", "out/tiles/*.h5", "points", "height");
        assert_same_values("merged/tiles/*.h5", "out/tiles/*.h5", "rasters", "terrain");
    }
    write_text_file(
        "job.yaml",
        "{output: implied, pipelines: {p: {lidar: merged.las, steps: [ground: {rigidness: 2}]}}}");
    assert_exits(
        0, "harrow run job.yaml && grep -a '\"method\":\"cloth\"' implied/p/*.h5 > /dev/null");
}

static void ranks_threads_memory_and_the_gpu_change_nothing(void **state)
{
    (void)state;
    landscape land = *landscape_named("outliers");
    land.side = 70;
    write_strips_and_merged(&land, 2);
    assert_exits(0, GROUND "--input tiles --output one --threads 1 --set simd=plain");
    assert_exits(0, GROUND "--input tiles --output tight --ranks 2 --threads 3 --memory 1M --set "
                           "batch=2000 && harrow diff one tight");
    assert_exits(0, "harrow-sim run lidar-ground --input tiles --output gpu --device cuda && "
                    "harrow diff one gpu");
    assert_int_equal(figure("gpu", "cpu_fallbacks"), 0);
}

static void a_file_in_feet_gives_metres(void **state)
{
    (void)state;
    surveyed points = survey_landscape(landscape_named("village"), 6);
    for (size_t i = 0; i < 3 * points.count; i++)
        points.positions[i] /= 0.3048;
    write_tile("feet.las", points.positions, points.count,
               (tile_style){.offset = {2135000, -22510000}, .scale = 0.01});
    assert_exits(0, GROUND "--input feet.las --output out --set units=feet");
    size_t count = 0, wrong = 0;
    double *heights = read_values("out/tiles/*.h5", "points", "height", &count);
    assert_int_equal(count, points.count);
    for (size_t i = 0; i < count; i++)
        wrong += !(fabs(heights[i] - points.heights[i]) < 0.2);
    assert_true(wrong < count / 200);
    free(heights);
    free_surveyed(&points);
}

static void assert_all(const char *table, const char *name, double expected)
{
    size_t count = 0;
    double *values = read_values("out/tiles/*.h5", table, name, &count);
    assert_true(count > 0);
    for (size_t i = 0; i < count; i++)
        assert_true(isnan(expected) ? isnan(values[i]) : values[i] == expected);
    free(values);
}

/* A level canopy, through which every pulse went on. */
static void write_first_returns(const char *path)
{
    enum { SIDE = 30, POINTS = SIDE * SIDE };
    hr_las_point *points = HR_NEW(hr_las_point, POINTS);
    for (int i = 0; i < POINTS; i++)
        points[i] = (hr_las_point){.steps = {100 * (i % SIDE), 100 * (i / SIDE), 2000},
                                   .return_number = 1,
                                   .number_of_returns = 2};
    write_tile_records(path, points, POINTS, NATIONAL);
    free(points);
}

static void no_ground_gives_nan_and_a_warning(void **state)
{
    (void)state;
    write_grid(1, 1);
    write_tile("lone.las", (const double[]){650010, -6860010, 30}, 1, NATIONAL);
    write_first_returns("canopy.las");
    const char *runs[] = {"--input tiles --set method=source", "--input lone.las",
                          "--input canopy.las"};
    for (size_t i = 0; i < HR_COUNT_OF(runs); i++) {
        assert_exits(0, "rm -rf out; " GROUND "--output out %s", runs[i]);
        assert_contains(said, ".las: no ground");
        assert_all("points", "ground", 0);
        assert_all("points", "height", NAN);
        assert_all("rasters", "terrain", NAN);
    }
}

static void the_filters_do_not_read_the_input_s_classes(void **state)
{
    (void)state;
    surveyed points = survey_landscape(landscape_named("village"), 8);
    tile_style labelled = NATIONAL;
    labelled.classes = points.classes;
    write_tile("tiles/labelled.las", points.positions, points.count, labelled);
    write_tile("tiles/raw.las", points.positions, points.count, NATIONAL);
    assert_exits(0, GROUND "--input tiles --output out --set halo=false");
    assert_same_values("out/tiles/labelled.las.h5", "out/tiles/raw.las.h5", "points", "height");
    free_surveyed(&points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(tiles_equal_one_merged_file),
        scratch_test(ranks_threads_memory_and_the_gpu_change_nothing),
        scratch_test(a_file_in_feet_gives_metres),
        scratch_test(no_ground_gives_nan_and_a_warning),
        scratch_test(the_filters_do_not_read_the_input_s_classes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
