/* The ground filters on generated landscapes, with the step's defaults. */
#include <stdlib.h>

#include "base/random.h"
#include "kernels/ground/ground.h"
#include "tests/support/landscapes.h"
#include "tests/support/testing.h"

static const hr_box WORLD = {{-1e9, -1e9}, {1e9, 1e9}};
static const hr_exec CPU = {0};

static hr_ground_settings defaults(hr_ground_method method)
{
    return (hr_ground_settings){method, 200, true, 18, 0.15, 2, 100, 2};
}

static hr_terrain terrain_of(const surveyed *points, hr_ground_method method, hr_box box)
{
    hr_error error;
    hr_ground_settings settings = defaults(method);
    hr_terrain terrain = {0};
    assert_ok(hr_terrain_build(&CPU, &settings, points->positions,
                               method == HR_GROUND_SOURCE ? points->classes : NULL, points->count,
                               box, &terrain, &error));
    return terrain;
}

/* The caller frees its `ground` and `height`. */
static hr_label_args label(const surveyed *points, hr_ground_method method, hr_ground_raster raster)
{
    hr_error error;
    hr_terrain terrain = terrain_of(points, method, WORLD);
    hr_label_args args = {.positions = points->positions,
                          .classes = method == HR_GROUND_SOURCE ? points->classes : NULL,
                          .rows = points->count,
                          .wanted_rows = points->count,
                          .tolerance = 0.07F,
                          .ground = HR_NEW(uint8_t, points->count),
                          .height = HR_NEW(float, points->count),
                          .raster = raster};
    size_t unknown = 0;
    assert_ok(hr_ground_label(&CPU, &terrain, &args, &unknown, &error));
    hr_terrain_free(&terrain);
    return args;
}

static void assert_ground_found(const landscape *land, const surveyed *points,
                                hr_ground_method method)
{
    hr_label_args got = label(points, method, (hr_ground_raster){0});
    size_t mislabelled = 0, off = 0;
    for (size_t i = 0; i < points->count; i++) {
        mislabelled += got.ground[i] != (points->classes[i] == HR_GROUND_CLASS);
        off += !(fabsf(got.height[i] - points->heights[i]) < 0.5F);
    }
    /* The terraces end in slivers at the survey's corners. */
    size_t allowed = points->count * (land == landscape_named("terraces") ? 3 : 1) / 100;
    if (mislabelled > (method == HR_GROUND_SOURCE ? 0 : allowed) || off > allowed)
        fail_msg("%s, method %d: of %zu points, %zu are mislabelled and %zu have a wrong height",
                 land->name, method, points->count, mislabelled, off);
    free(got.ground);
    free(got.height);
}

static void every_method_copes_with_every_landscape(void **state)
{
    (void)state;
    for (const landscape *land = landscapes; land->name; land++) {
        surveyed points = survey_landscape(land, 7);
        for (int method = 0; method <= HR_GROUND_SOURCE; method++)
            assert_ground_found(land, &points, (hr_ground_method)method);
        free_surveyed(&points);
    }
}

static void shallow_echoes_under_a_slope_are_not_ground(void **state)
{
    (void)state;
    enum { EVERY = 601 };
    landscape land = *landscape_named("ridge");
    land.side = 70;
    land.density = 6;
    land.canopy = 0;
    surveyed points = survey_landscape(&land, 3);
    for (size_t i = 0; i < points.count; i += EVERY)
        points.positions[3 * i + 2] -= 3.5;
    hr_label_args got = label(&points, HR_GROUND_MORPHOLOGY, (hr_ground_raster){0});
    size_t taken = 0;
    for (size_t i = 0; i < points.count; i += EVERY)
        taken += got.ground[i];
    assert_true(taken < points.count / EVERY / 8);
    free(got.ground);
    free(got.height);
    free_surveyed(&points);
}

static void the_terrain_crosses_a_lake_and_ends_with_the_survey(void **state)
{
    (void)state;
    enum { CELLS = 240 };
    const landscape *land = landscape_named("lake");
    surveyed points = survey_landscape(land, 1);
    float line[CELLS];
    for (int x = 0; x < CELLS; x++)
        line[x] = NAN;
    hr_ground_raster raster = {
        1, (int64_t)LANDSCAPE_WEST, (int64_t)LANDSCAPE_SOUTH + 95, CELLS, 1, line};
    hr_label_args got = label(&points, HR_GROUND_MORPHOLOGY, raster);
    for (int x = 0; x < land->side; x++)
        assert_true(fabs(line[x] - land->ground(x + 0.5, 95.5)) < 0.15);
    for (int x = (int)land->side + 6; x < CELLS; x++)
        assert_true(isnan(line[x]));
    free(got.ground);
    free(got.height);
    free_surveyed(&points);
}

static void keep_picked(surveyed *points, const uint8_t *picked)
{
    size_t kept = 0;
    for (size_t i = 0; i < points->count; i++)
        if (picked[i]) {
            memmove(points->positions + 3 * kept, points->positions + 3 * i, sizeof(double[3]));
            points->classes[kept++] = points->classes[i];
        }
    points->count = kept;
}

static void thinning_picks_each_cell_s_lowest(void **state)
{
    (void)state;
    hr_error error;
    landscape land = *landscape_named("village");
    land.side = 25;
    surveyed points = survey_landscape(&land, 2);
    uint8_t *picked = HR_NEW(uint8_t, points.count);
    assert_ok(hr_ground_thin(points.positions, NULL, points.count, picked, &error));
    for (size_t i = 0; i < points.count; i++) {
        const double *a = points.positions + 3 * i;
        int lower = 0;
        for (const double *b = points.positions; b < points.positions + 3 * points.count; b += 3)
            if (floor(a[0] / 2) == floor(b[0] / 2) && floor(a[1] / 2) == floor(b[1] / 2))
                lower += b[2] != a[2] ? b[2] < a[2] : b[1] != a[1] ? b[1] < a[1] : b[0] < a[0];
        assert_int_equal(picked[i], lower < HR_LOWEST_KEPT);
    }
    free(picked);
    free_surveyed(&points);
}

/* A corridor longer than a patch, of plots that are each a hall, a lake, a wood or a hillside. */
static surveyed survey_corridor(uint64_t seed)
{
    enum { LENGTH = 1600, WIDTH = 110, PULSES = LENGTH * WIDTH / 2 };
    surveyed points = {0, HR_NEW(double, 3 * (size_t)PULSES), HR_NEW(uint8_t, PULSES), NULL};
    hr_random random = {seed};
    for (int i = 0; i < PULSES; i++) {
        double x = hr_random_between(&random, 0, LENGTH), y = hr_random_between(&random, 0, WIDTH);
        hr_random plot = {seed + (uint64_t)(x / 70)};
        uint64_t kind = fabs(y - 55) < 40 ? hr_random_below(&plot, 4) : 3;
        double height = kind == 0 ? 9 : kind == 1 && i % 9 ? hr_random_between(&random, -1, 20) : 0;
        if (kind == 2)
            continue;
        double *at = points.positions + 3 * points.count;
        at[0] = x - 700;
        at[1] = y + x / 16;
        at[2] = 9 * sin(x / 61) + 3 * sin(x / 9) * sin(x / 200) + height +
                hr_random_between(&random, 0, 0.2);
        points.classes[points.count++] = height == 0 ? HR_GROUND_CLASS : 1;
    }
    return points;
}

static hr_facet facet_in(const hr_terrain *terrain, int64_t column, int64_t row)
{
    for (const hr_terrain_patch *patch = terrain->items; patch < terrain->items + terrain->count;
         patch++)
        if (hr_cells_hold(patch->area, column, row))
            return patch->facets[hr_cells_index(patch->cells, column, row)];
    return hr_no_facet();
}

static void assert_piece_is_same(const hr_terrain *whole, hr_ground_method method, double west)
{
    hr_error error;
    hr_box box = {{west, -10}, {west + 150, 250}};
    hr_ground_settings settings = defaults(method);
    surveyed points = survey_corridor(3);
    uint8_t *picked = HR_NEW(uint8_t, points.count);
    assert_ok(hr_ground_thin(points.positions, method == HR_GROUND_SOURCE ? points.classes : NULL,
                             points.count, picked, &error));
    for (size_t i = 0; i < points.count; i++)
        picked[i] &=
            fabs(points.positions[3 * i] - (west + 75)) <= 75 + hr_terrain_reach(&settings);
    keep_picked(&points, picked);
    hr_terrain piece = terrain_of(&points, method, box);
    for (int64_t row = -5; row < 125; row++)
        for (int64_t column = hr_cell_of(west); column <= hr_cell_of(west + 150); column++) {
            hr_facet got = facet_in(&piece, column, row), expected = facet_in(whole, column, row);
            assert_memory_equal(&got, &expected, sizeof(got));
        }
    hr_terrain_free(&piece);
    free(picked);
    free_surveyed(&points);
}

static void the_terrain_needs_only_the_thinned_points_within_reach(void **state)
{
    (void)state;
    surveyed points = survey_corridor(3);
    for (int method = 0; method <= HR_GROUND_SOURCE; method++) {
        hr_terrain whole = terrain_of(&points, (hr_ground_method)method, WORLD);
        assert_true(whole.count > 1);
        for (int west = -733; west < 900; west += 251)
            assert_piece_is_same(&whole, (hr_ground_method)method, west);
        hr_terrain_free(&whole);
    }
    free_surveyed(&points);
}

static void a_stray_point_costs_a_few_cells(void **state)
{
    (void)state;
    surveyed points = survey_landscape(landscape_named("village"), 4);
    points.positions[0] += 3e8;
    points.positions[1] += 4e7;
    hr_terrain terrain = terrain_of(&points, HR_GROUND_MORPHOLOGY, WORLD);
    assert_int_equal(terrain.count, 2);
    assert_true(hr_cells_count(terrain.items[0].cells) + hr_cells_count(terrain.items[1].cells) <
                5000);
    hr_terrain_free(&terrain);
    free_surveyed(&points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_copes_with_every_landscape),
        cmocka_unit_test(shallow_echoes_under_a_slope_are_not_ground),
        cmocka_unit_test(the_terrain_crosses_a_lake_and_ends_with_the_survey),
        cmocka_unit_test(thinning_picks_each_cell_s_lowest),
        cmocka_unit_test(the_terrain_needs_only_the_thinned_points_within_reach),
        cmocka_unit_test(a_stray_point_costs_a_few_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
