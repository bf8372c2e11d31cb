#include "lidar/building/polygon.h"
#include "tests/support/roofs.h"
#include "tests/support/testing.h"

static void area_is_unbiased_at_any_density(void **state)
{
    (void)state;
    const double densities[] = {1, 3, 10, 100};
    for (size_t i = 0; i < HR_COUNT_OF(densities); i++) {
        for (scan_pattern pattern = SCATTERED; pattern <= IN_ROWS; pattern++) {
            int scans = 2 + (int)(40 / densities[i]);
            double mean = 0;
            for (int seed = 0; seed < scans; seed++) {
                scanned_roof roof = {0};
                scan_roof(&roof, (roof_scan){gabled_house, 8, densities[i], 0.2 + 0.37 * seed,
                                             pattern, (uint64_t)seed});
                mean += measure_roof(&roof)->area / scans;
                assert_near(roof.building.spacing * sqrt(densities[i]), 1, 0.15);
                free_roof(&roof);
            }
            assert_near(mean / 160, 1, densities[i] > 1 ? 0.01 : 0.02);
        }
    }
}

/* The outermost points are half a spacing within the walls, and none is on the ridge. */
static void rows_along_the_walls_give_the_true_size(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){gabled_house, 8, 1, 0, IN_ROWS, 1});
    const hr_building *house = measure_roof(&roof);
    assert_int_equal(house->footprint.corners.count, 4);
    assert_near(house->area, 160, 2);
    assert_near(house->eave, 6, 0.05);
    assert_near(house->ridge, 9, 0.05);
    free_roof(&roof);
}

static double house_with_chimney(double x, double y)
{
    return fabs(x - 3) < 0.6 && fabs(y) < 0.5 ? 10.5 : gabled_house(x, y);
}

static void clutter_changes_no_height(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){house_with_chimney, 8, 15, 0, SCATTERED, 2});
    scatter_roof_points(&roof, 500, (hr_vertex){{-8, 4.8, 0.5}}, (hr_vertex){{8, 4.9, 5.5}});
    scatter_roof_points(&roof, 15, (hr_vertex){{-4, 0, 9}}, (hr_vertex){{-3.95, 0.05, 13}});
    scatter_roof_points(&roof, 40, (hr_vertex){{4, -4.5, 9.5}}, (hr_vertex){{7.5, -1.5, 14}});
    const hr_building *house = measure_roof(&roof);
    assert_near(house->area, 160, 3);
    assert_near(house->ground, ROOF_GROUND, 0);
    assert_near(house->eave, 6, 0.1);
    assert_near(house->ridge, 9, 0.05);
    assert_near(house->slope, atan(0.6) * 180 / M_PI, 0.3);
    assert_near(house->volume, 160 * 7.5, 30);
    assert_near(hypot(house->centroid[0], house->centroid[1]), 0, 0.1);
    size_t counts[2] = {0}, marked[2] = {0};
    for (size_t i = 0; i < roof.points.count; i++) {
        const double *at = roof.points.xyz[i];
        bool is_roof = fabs(at[2] - ROOF_GROUND - house_with_chimney(at[0], at[1])) < 0.05;
        counts[is_roof]++;
        marked[is_roof] += house->is_roof[i];
    }
    assert_true(marked[true] > counts[true] * 95 / 100);
    assert_true(marked[false] < counts[false] * 3 / 100);
    free_roof(&roof);
}

static void facades_do_not_widen_the_footprint(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){gabled_house, 8, 3, 0, SCATTERED, 5});
    for (int side = -1; side <= 1; side += 2) {
        scatter_roof_points(&roof, 2000, (hr_vertex){{-8, 5 * side - 0.04, 0}},
                            (hr_vertex){{8, 5 * side + 0.04, 6}});
        scatter_roof_points(&roof, 1200, (hr_vertex){{8 * side - 0.04, -5, 0}},
                            (hr_vertex){{8 * side + 0.04, 5, 6}});
    }
    const hr_building *house = measure_roof(&roof);
    assert_near(house->area, 160, 2.5);
    assert_near(house->eave, 6, 0.05);
    assert_near(house->volume, 160 * 7.5, 25);
    free_roof(&roof);
}

static double west_half(double x, double y)
{
    return x < 0 ? gabled_house(x, y) : NAN;
}

static void overlapping_strips_do_not_shrink_it(void **state)
{
    (void)state;
    double mean = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        scanned_roof roof = {0};
        scan_roof(&roof, (roof_scan){gabled_house, 8, 3, 0.4, SCATTERED, seed});
        scan_roof(&roof, (roof_scan){west_half, 8, 12, 0.4, SCATTERED, seed + 8});
        mean += measure_roof(&roof)->area / 8;
        free_roof(&roof);
    }
    assert_near(mean, 160, 3);
}

static double house_with_veranda(double x, double y)
{
    double height = gabled_house(x, y);
    return isnan(height) && fabs(x) < 10 && fabs(y) < 6.5 ? 2.5 : height;
}

static double hipped_house(double x, double y)
{
    return fabs(x) < 8 && fabs(y) < 5 ? 6 + 0.6 * fmin(5 - fabs(y), 8 - fabs(x)) : NAN;
}

static double lean_to(double x, double y)
{
    return fabs(x) < 8 && fabs(y) < 5 ? 7.5 + x * 3 / 16 : NAN;
}

static double mansard(double x, double y)
{
    return fabs(x) < 8 && fabs(y) < 5 ? fmin(6 + 1.5 * (5 - fabs(y)), 9 - 0.2 * fabs(y)) : NAN;
}

static void the_eave_is_the_main_roof_s(void **state)
{
    (void)state;
    roof_shape *const shapes[] = {house_with_veranda, hipped_house, lean_to, mansard};
    for (size_t i = 0; i < HR_COUNT_OF(shapes); i++) {
        scanned_roof roof = {0};
        scan_roof(&roof, (roof_scan){shapes[i], 10, 8, 0.5, SCATTERED, i});
        const hr_building *house = measure_roof(&roof);
        assert_near(house->eave, 6, 0.12);
        assert_near(house->ridge, 9, 0.08);
        free_roof(&roof);
    }
}

static double cloister_with_skylight(double x, double y)
{
    return fabs(x - 10) < 0.9 && fabs(y) < 0.9 ? NAN : cloister(x, y);
}

static void a_courtyard_is_kept_and_a_skylight_is_not(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){cloister_with_skylight, 15, 10, 1, SCATTERED, 3});
    const hr_building *building = measure_roof(&roof);
    assert_int_equal(building->footprint.ring_ends.count, 2);
    assert_near(hr_ring_area(hr_polygon_ring(&building->footprint, 1)), -120, 3);
    assert_near(building->area, 780, 5);
    assert_near(building->slope, 0, 0.1);
    free_roof(&roof);
}

static void parts_that_lie_apart_are_one_polygon(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scatter_roof_points(&roof, 1000, (hr_vertex){{0, 0, 5}}, (hr_vertex){{10, 10, 5}});
    scatter_roof_points(&roof, 1000, (hr_vertex){{20, 0, 5}}, (hr_vertex){{30, 10, 5}});
    add_roof_point(&roof, 15, 30, 5);
    const hr_building *building = measure_roof(&roof);
    hr_ring outline = hr_polygon_ring(&building->footprint, 0);
    assert_true(hr_ring_contains(outline, (hr_corner){5, 5}));
    assert_true(hr_ring_contains(outline, (hr_corner){25, 5}));
    assert_false(hr_ring_contains(outline, (hr_corner){15, 30}));
    assert_near(building->area, 203, 6);
    free_roof(&roof);
}

static void a_kilometre_is_measured_as_well(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    scatter_roof_points(&roof, 40000, (hr_vertex){{0, 0, 7}}, (hr_vertex){{1000, 10, 7}});
    for (hr_vertex *point = roof.cloud.items; point < roof.cloud.items + roof.cloud.count; point++)
        *point = (hr_vertex){{0.6 * point->at[0] - 0.8 * point->at[1],
                              0.8 * point->at[0] + 0.6 * point->at[1], point->at[2]}};
    assert_near(measure_roof(&roof)->area, 10000, 60);
    free_roof(&roof);
}

static void degenerate_points_still_give_a_polygon(void **state)
{
    (void)state;
    const hr_vertex ends[] = {{{0, 0, 5}}, {{0, 0, 20}}, {{30, 0, 5}}, {{0.01, 30, 9}}};
    for (size_t i = 0; i < HR_COUNT_OF(ends); i++) {
        for (size_t count = 1; count < 500; count *= 3) {
            scanned_roof roof = {0};
            scatter_roof_points(&roof, count, ends[0], ends[i]);
            const hr_building *building = measure_roof(&roof);
            assert_true(building->area > 0);
            assert_true(building->eave >= 5 && building->ridge >= building->eave);
            free_roof(&roof);
        }
    }
}

static void on_a_hillside_the_ground_level_is_between_the_two_sides(void **state)
{
    (void)state;
    hr_error error;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){gabled_house, 8, 4, 0, SCATTERED, 4});
    measure_roof(&roof);
    hr_building_free(&roof.building);
    for (size_t i = 0; i < roof.points.count; i++)
        roof.terrain[i] += roof.points.xyz[i][1] > 0 ? 1 : -1;
    roof.terrain[0] = -1000;
    assert_ok(hr_measure_building(&roof.points, &roof.building, &error));
    assert_near(roof.building.ground, ROOF_GROUND, 0.15);
    free_roof(&roof);
}

static void without_terrain_only_the_heights_are_unknown(void **state)
{
    (void)state;
    hr_error error;
    scanned_roof roof = {0};
    scan_roof(&roof, (roof_scan){gabled_house, 8, 4, 0, SCATTERED, 4});
    double area = measure_roof(&roof)->area;
    hr_building_free(&roof.building);
    for (size_t i = 0; i < roof.points.count; i++)
        roof.terrain[i] = NAN;
    const hr_building *building = &roof.building;
    assert_ok(hr_measure_building(&roof.points, &roof.building, &error));
    assert_true(isnan(building->ground) && isnan(building->eave) && isnan(building->ridge) &&
                isnan(building->volume));
    assert_true(building->area == area && building->slope > 30);
    free_roof(&roof);
}

static void impossible_points_are_refused(void **state)
{
    (void)state;
    hr_error error;
    const double wide[][3] = {{0, 0, 0}, {2e5, 0, 0}}, unknown[][3] = {{0, NAN, 0}};
    const float terrain[2] = {0};
    const hr_building_points sets[] = {
        {0, wide, terrain}, {2, wide, terrain}, {1, unknown, terrain}};
    const char *const causes[] = {"0 points", "100 km", "not finite"};
    for (size_t i = 0; i < HR_COUNT_OF(sets); i++) {
        hr_building building = {0};
        assert_fails(hr_measure_building(&sets[i], &building, &error), HR_BAD_INPUT, causes[i]);
        hr_building_free(&building);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(area_is_unbiased_at_any_density),
        cmocka_unit_test(rows_along_the_walls_give_the_true_size),
        cmocka_unit_test(clutter_changes_no_height),
        cmocka_unit_test(facades_do_not_widen_the_footprint),
        cmocka_unit_test(overlapping_strips_do_not_shrink_it),
        cmocka_unit_test(the_eave_is_the_main_roof_s),
        cmocka_unit_test(a_courtyard_is_kept_and_a_skylight_is_not),
        cmocka_unit_test(parts_that_lie_apart_are_one_polygon),
        cmocka_unit_test(a_kilometre_is_measured_as_well),
        cmocka_unit_test(degenerate_points_still_give_a_polygon),
        cmocka_unit_test(on_a_hillside_the_ground_level_is_between_the_two_sides),
        cmocka_unit_test(without_terrain_only_the_heights_are_unknown),
        cmocka_unit_test(impossible_points_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
