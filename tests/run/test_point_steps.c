/* The steps on points, end to end. Their arithmetic is checked in tests/kernels. */
#include <stdlib.h>
#include <string.h>

#include "formats/result_reader.h"
#include "tests/run/seams.h"
#include "tests/support/stored_values.h"

#define LOCAL_STEPS                                                                                \
    "{features: {k: 9}}, {curvature: {k: 9}}, {radiometry: {k: 5}}, "                              \
    "{neighbors: {k: 3, neighbor_offsets: true}}, "                                                \
    "{voxelize: {size: 2.3, max_points: 3, member_offsets: true}}"
#define EVERY_STEP "[denoise, ground, classify, " LOCAL_STEPS "]"

static const tile_style CENTIMETRES = {.scale = 0.01};

static void assert_values(const char *path, const char *table, const char *name,
                          const double *expected, size_t expected_count)
{
    size_t count;
    double *values = stored_values(path, table, name, &count);
    assert_int_equal(count, expected_count);
    for (size_t i = 0; i < HR_MIN(count, expected_count); i++)
        if (!(fabs(values[i] - expected[i]) < 1e-6 || (isnan(values[i]) && isnan(expected[i]))))
            fail_msg("value %zu of %s is %g, not %g", i, name, values[i], expected[i]);
    free(values);
}
#define ASSERT_VALUES(path, table, name, ...)                                                      \
    assert_values(path, table, name, (const double[]){__VA_ARGS__},                                \
                  HR_COUNT_OF(((const double[]){__VA_ARGS__})))

static void six_tiles_equal_one_file(void **state)
{
    (void)state;
    write_survey((survey_layout){120, 1, 3, 2});
    assert_no_seams(EVERY_STEP);
}

static void small_tiles_see_far_beyond_their_neighbours(void **state)
{
    (void)state;
    write_survey((survey_layout){450, 0.1, 9, 9});
    run_steps("[ground]", "merged.las", "merged", "");
    run_steps("[ground]", "tiles", "tiled", "--ranks 2");
    assert_tiles_equal_merged("tiled", "merged");
    assert_int_equal(figure("tiled", "done"), 81);
}

static void the_forecast_knows_of_wide_reaches_rasters_and_voxels(void **state)
{
    (void)state;
    write_tile("wide.las", (const double[]){0.5, 0.5, 0, 1023.5, 1023.5, 0}, 2, CENTIMETRES);
    run_steps("[{features: {radius: 20}}, ground, voxelize]", "wide.las", "out", "--dry-run");
    assert_contains(said, "1 to run; halo 20 m, adding about 0% to the points, a thinned halo of ");
    assert_contains(said, "expected size 4 MiB");
    assert_contains(said, "/voxels comes on top, with 180 B for each of its rows");
}

static void a_large_file_is_cut_by_area(void **state)
{
    (void)state;
    write_survey((survey_layout){600, 1.1, 1, 1});
    assert_cuts_change_nothing("[{denoise: {k: 6}}, ground, {neighbors: {k: 2}}, "
                               "{voxelize: {size: 3, max_points: 2}}]",
                               "merged.las");
}

static void the_gpu_gives_the_cpu_s_bits(void **state)
{
    (void)state;
    write_survey((survey_layout){36, 0.8, 2, 1});
    assert_device_changes_nothing("[denoise, " LOCAL_STEPS "]", "tiles");
    assert_device_changes_nothing("[{denoise: {cell: 0}}, features]", "tiles");
}

static void later_steps_are_as_if_the_noise_were_not_there(void **state)
{
    (void)state;
    write_survey((survey_layout){60, 2, 1, 1});
    const char *result = "marked/tiles/merged.las.h5";
    run_steps("[denoise, features, curvature]", "merged.las", "marked", "");
    size_t rows, clean_rows = 0;
    double *noise = stored_values(result, "points", "noise", &rows);
    double *xyz = stored_values(result, "points", "xyz", NULL);
    for (size_t row = 0; row < rows; row++)
        if (noise[row] == 0)
            memmove(&xyz[3 * clean_rows++], &xyz[3 * row], sizeof(double[3]));
    assert_true(clean_rows < rows && clean_rows > rows * 98 / 100);
    write_tile("clean.las", xyz, clean_rows,
               (tile_style){.scale = 0.01, .offset = {xyz[0], xyz[1]}});
    run_steps("[features, curvature]", "clean.las", "clean", "");

    const char *names[] = {"planarity", "mean_curvature"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        double *marked = stored_values(result, "points", names[i], NULL);
        double *clean = stored_values("clean/tiles/clean.las.h5", "points", names[i], NULL);
        for (size_t row = 0, next = 0; row < rows; row++)
            assert_memory_equal(&marked[row], noise[row] != 0 ? &(double){NAN} : &clean[next++],
                                sizeof(double));
        free(clean);
        free(marked);
    }
    free(xyz);
    free(noise);
}

static void noise_is_judged_by_the_density_around_it(void **state)
{
    (void)state;
    enum { DENSE = 20000, SPARSE = 800, STRAYS = 9 };
    double *xyz = HR_NEW(double, 3 * (DENSE + SPARSE + STRAYS));
    double *dense = scatter_points((hr_box){{0, 0}, {33, 30}}, DENSE, 1);
    double *sparse = scatter_points((hr_box){{33, 0}, {90, 30}}, SPARSE, 2);
    /* One low and one high, one alone far away, and a flock of six far away. */
    const double strays[STRAYS][3] = {{10, 10, 45},   {60, 15, 80},   {5000, 0, 50},
                                      {900, 900, 50}, {901, 900, 50}, {900, 901, 50},
                                      {901, 901, 50}, {900, 900, 51}, {901, 900, 51}};
    memcpy(xyz, strays, sizeof strays);
    memcpy(xyz + 3 * STRAYS, dense, DENSE * sizeof(double[3]));
    memcpy(xyz + 3 * (STRAYS + DENSE), sparse, SPARSE * sizeof(double[3]));
    write_tile("uneven.las", xyz, DENSE + SPARSE + STRAYS, CENTIMETRES);
    run_steps("[denoise]", "uneven.las", "out", "");
    double *noise = stored_values("out/tiles/uneven.las.h5", "points", "noise", NULL);
    int marked[3] = {0};
    for (size_t row = 0; row < DENSE + SPARSE + STRAYS; row++)
        marked[(row >= STRAYS) + (row >= STRAYS + DENSE)] += noise[row] != 0;
    assert_int_equal(marked[0], STRAYS);
    assert_int_equal(marked[1], 0);
    assert_true(marked[2] <= SPARSE / 50);
    free(noise);
    free(sparse);
    free(dense);
    free(xyz);
}

static void data_too_sparse_for_the_radius_is_warned_of(void **state)
{
    (void)state;
    double *xyz = scatter_points((hr_box){{0, 0}, {1000, 1000}}, 1000, 1);
    write_tile("sparse.las", xyz, 1000, CENTIMETRES);
    free(xyz);
    run_steps("[denoise]", "sparse.las", "out", "");
    assert_contains(said, "most of its points are marked as noise");
    run_steps("[{denoise: {radius: 200, cell: 200}}]", "sparse.las", "out", "");
    assert_null(strstr(said, "warning"));
}

static void a_threshold_from_the_whole_input_is_each_file_s_own(void **state)
{
    (void)state;
    const char *steps = "[{denoise: {cell: 0, std_ratio: 1}}, features]";
    write_survey((survey_layout){60, 1, 2, 2});
    run_steps(steps, "tiles", "all", "");
    run_steps(steps, "tiles/002.las", "one", "--memory 1M");
    size_t rows;
    double *noise = stored_values("one/tiles/002.las.h5", "points", "noise", &rows);
    assert_values("all/tiles/002.las.h5", "points", "noise", noise, rows);
    free(noise);
    run_steps(steps, "tiles", "lost",
              "--ranks 2 --set exchange_timeout=0.001 && harrow diff all lost");
    run_steps(steps, "tiles", "only", "--set only=002.las");
    assert_same_rows("all/tiles/002.las.h5", "only/tiles/*.h5");
}

static void lists_say_where_their_points_are(void **state)
{
    (void)state;
    write_tile("tiles/a.las", (const double[]){1, 0, 0, 0.5, 0, 0, 50, 0, 0}, 3, CENTIMETRES);
    write_tile("tiles/b.las", (const double[]){1, 0, 0, 1.75, 0, 0, 1, 0, 0}, 3, CENTIMETRES);
    run_steps("[{neighbors: {k: 3}}, {voxelize: {size: 2, max_points: 6}}]", "tiles", "out", "");
    const char *a = "out/tiles/a.las.h5", *b = "out/tiles/b.las.h5";
    ASSERT_VALUES(a, "points", "neighbors", 0, -2, -2, 1, 0, -2, 2, -1, -1);
    ASSERT_VALUES(a, "points", "neighbor_distances", 0, 0, 0, 0, 0.5, 0.5, 0, NAN, NAN);
    ASSERT_VALUES(b, "points", "neighbors", 0, -2, 2, 1, -2, 0, 2, -2, 0);
    ASSERT_VALUES(a, "voxels", "cell", 0, 0, 0, 25, 0, 0);
    ASSERT_VALUES(a, "voxels", "centroid", 1.05, 0, 0, 50, 0, 0);
    ASSERT_VALUES(a, "voxels", "count", 5, 1);
    ASSERT_VALUES(a, "voxels", "members", 0, -2, -2, 1, -2, -1, 2, -1, -1, -1, -1, -1);
    assert_values(b, "voxels", "count", (const double[]){0}, 0);
}

static void voxels_and_rasters_are_in_the_file_s_units(void **state)
{
    (void)state;
    write_tile("feet.las", (const double[]){-10, 20, 30, -10.5, 20.5, 30, 35, 45, 30}, 3,
               CENTIMETRES);
    run_steps("[{ground: {cell: 3.048}}, {voxelize: {size: 6.096}}]", "feet.las", "out",
              "--set units=feet --set dtype=float16");
    const char *path = "out/tiles/feet.las.h5";
    ASSERT_VALUES(path, "voxels", "cell", -1, 1, 1, 1, 2, 1);
    ASSERT_VALUES(path, "voxels", "centroid", -10.25, 20.25, 30, 35, 45, 30);

    hr_error error;
    hr_result_reader *reader;
    assert_ok(hr_result_open(path, &reader, &error));
    const hr_stored_field *terrain = hr_result_find(reader, HR_RASTERS, "terrain");
    double at[6];
    const double expected[6] = {-20, 10, 0, 50, 0, -10};
    assert_ok(hr_result_read_numbers(reader, terrain, "geotransform", at, 6, &error));
    for (int i = 0; i < 6; i++)
        assert_true(fabs(at[i] - expected[i]) < 1e-9);
    assert_int_equal(terrain->spec.type, HR_F32);
    assert_int_equal(hr_result_find(reader, "points", "height")->spec.type, HR_F16);
    assert_true(terrain->rows == 3 && terrain->spec.shape[0] == 6);
    hr_result_close(reader);
}

static void empty_tiny_and_stray_inputs_get_results(void **state)
{
    (void)state;
    write_grid(1, 1);
    write_tile("tiles/empty.las", NULL, 0, CENTIMETRES);
    write_tile("tiles/one.las", (const double[]){7, 7, 7}, 1, CENTIMETRES);
    write_tile("tiles/strays.las",
               (const double[]){0, 0, 0, 650020, 6860020, 90000, 650020, 7000000, 0}, 3,
               CENTIMETRES);
    run_steps(EVERY_STEP, "tiles", "out", "&& harrow verify out");
    assert_contains(said, "its raster 'terrain' is left empty");
    ASSERT_VALUES("out/tiles/strays.las.h5", "points", "noise", 1, 1, 1);
    run_steps("[{denoise: {cell: 0}}, " LOCAL_STEPS "]", "tiles", "whole",
              "&& harrow verify whole");
    assert_exits(2, FEATURES "bad --set 'steps=[{denoise: {cell: 0.001}}]'");
    assert_contains(said, "must be 0, or at least 0.01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(six_tiles_equal_one_file),
        scratch_test(small_tiles_see_far_beyond_their_neighbours),
        scratch_test(the_forecast_knows_of_wide_reaches_rasters_and_voxels),
        scratch_test(a_large_file_is_cut_by_area),
        scratch_test(the_gpu_gives_the_cpu_s_bits),
        scratch_test(later_steps_are_as_if_the_noise_were_not_there),
        scratch_test(noise_is_judged_by_the_density_around_it),
        scratch_test(data_too_sparse_for_the_radius_is_warned_of),
        scratch_test(a_threshold_from_the_whole_input_is_each_file_s_own),
        scratch_test(lists_say_where_their_points_are),
        scratch_test(voxels_and_rasters_are_in_the_file_s_units),
        scratch_test(empty_tiny_and_stray_inputs_get_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
