/* Finding neighbours, and the rows that they need. */
#include <stdlib.h>

#include "base/random.h"
#include "run/plan/box_tree.h"
#include "run/regions.h"
#include "tests/support/testing.h"

static hr_box_tree tree_of(const hr_record *records, uint32_t count)
{
    hr_indices members = {0};
    for (uint32_t i = 0; i < count; i++)
        HR_PUSH(members, i);
    hr_box_tree tree;
    hr_box_tree_build(&tree, records, members);
    return tree;
}

static void the_tree_finds_what_a_full_search_does(void **state)
{
    (void)state;
    hr_random random = {1};
    for (uint32_t count = 1; count < 900; count = count * 2 + 1) {
        hr_record *records = HR_NEW(hr_record, count);
        for (uint32_t i = 0; i < count; i++) {
            double x = hr_random_between(&random, -500, 500),
                   y = hr_random_between(&random, 0, 900);
            double side = i % 50 == 7 ? 1e6 : hr_random_between(&random, 0, 60);
            records[i].facts.probe.box = (hr_box){{x, y}, {x + side, y + side / 2}};
        }
        hr_box_tree tree = tree_of(records, count);
        hr_indices found = {0};
        for (uint32_t i = 0; i < count; i++) {
            hr_box reached = hr_box_grown(records[i].facts.probe.box, 10);
            size_t expected = 0;
            for (uint32_t j = 0; j < count; j++)
                expected += j != i && hr_boxes_touch(reached, records[j].facts.probe.box);
            hr_box_tree_near(&tree, i, 10, &found);
            assert_int_equal(found.count, expected);
            for (size_t j = 0; j < found.count; j++)
                assert_true(hr_boxes_touch(reached, records[found.items[j]].facts.probe.box));
        }
        free(found.items);
        hr_box_tree_free(&tree);
        free(records);
    }
}

static void the_curve_steps_from_tile_to_adjacent_tile(void **state)
{
    (void)state;
    enum { SIDE = 16 };
    hr_record records[SIDE * SIDE] = {0};
    for (int i = 0; i < SIDE * SIDE; i++) {
        int x = i % SIDE, y = i / SIDE;
        records[i].facts.probe.box = (hr_box){{x, y}, {x + 1, y + 1}};
    }
    hr_box_tree tree = tree_of(records, SIDE * SIDE);
    for (size_t i = 1; i < tree.order.count; i++) {
        int from = (int)tree.order.items[i - 1], to = (int)tree.order.items[i];
        assert_int_equal(abs(from % SIDE - to % SIDE) + abs(from / SIDE - to / SIDE), 1);
    }
    hr_box_tree_free(&tree);
}

static bool covers(const hr_footprint *footprint, double x, double y)
{
    uint32_t row;
    return hr_footprint_select(footprint, (double[]){x, y, 0}, 1, &row) == 1;
}

static void a_strip_s_footprint_covers_its_reach_and_not_its_box(void **state)
{
    (void)state;
    enum { COUNT = 2000 };
    static double strip[3 * COUNT];
    hr_random random = {2};
    for (size_t i = 0; i < COUNT; i++)
        strip[3 * i] = strip[3 * i + 1] = 6e6 + hr_random_between(&random, 0, 1000);
    const double reaches[] = {0.01, 10, 100};
    for (size_t r = 0; r < HR_COUNT_OF(reaches); r++) {
        hr_footprint footprint =
            hr_footprint_around(strip, COUNT, hr_box_of(strip, COUNT), reaches[r]);
        for (size_t i = 0; i < COUNT; i++)
            assert_true(covers(&footprint, strip[3 * i] + reaches[r] * (i & 1 ? 0.999 : -0.999),
                               strip[3 * i + 1] + reaches[r] * (i & 2 ? 0.999 : -0.999)));
        assert_false(covers(&footprint, 6e6 + 100, 6e6 + 900));
    }
}

static void a_rim_covers_what_lies_near_neighbours(void **state)
{
    (void)state;
    hr_footprint rim = {.box = {{0, 0}, {1000, 1000}}};
    hr_footprint_add(&rim, (hr_box){{990, -10}, {2010, 1010}});
    hr_footprint_add(&rim, (hr_box){{5000, 0}, {6000, 1000}});
    assert_true(covers(&rim, 990, 0) && covers(&rim, 1000, 1000));
    assert_false(covers(&rim, 960, 500));

    hr_footprint lone_point = {.box = {{5, 5}, {5, 5}}};
    hr_footprint_add(&lone_point, (hr_box){{0, 0}, {10, 10}});
    assert_true(covers(&lone_point, 5, 5));
}

static void regions_share_the_rows_evenly_and_lie_in_their_boxes(void **state)
{
    (void)state;
    hr_random random = {3};
    const hr_box whole = {{0, 0}, {1000, 100}};
    for (uint32_t regions = 2; regions <= 7; regions++) {
        size_t count = (size_t)regions * HR_SAMPLES_PER_PART, rows[7] = {0};
        hr_sample *samples = HR_NEW(hr_sample, count);
        for (size_t i = 0; i < count; i++)
            samples[i] = (hr_sample){
                {pow(hr_random_between(&random, 0, 10), 3), hr_random_between(&random, 0, 100)}};
        hr_cut cuts[6];
        hr_cut_regions(samples, regions, cuts);
        for (size_t i = 0; i < count; i++) {
            const double *at = samples[i].at;
            uint32_t region = hr_region_of(cuts, regions, at);
            assert_true(hr_box_within((hr_box){{at[0], at[1]}, {at[0], at[1]}},
                                      hr_region_box(cuts, regions, region, whole)));
            rows[region]++;
        }
        for (uint32_t region = 0; region < regions; region++)
            assert_int_equal(rows[region], HR_SAMPLES_PER_PART);
        free(samples);
    }
}

static void strips_overlap_only_on_the_same_ground(void **state)
{
    (void)state;
    static double strip[3 * HR_SAMPLES_PER_PART];
    static hr_sample samples[2 * HR_SAMPLES_PER_PART];
    hr_random random = {4};
    for (int apart = 0; apart < 2; apart++) {
        hr_footprint halos[2];
        for (size_t i = 0; i < 2; i++) {
            for (size_t j = 0; j < HR_COUNT_OF(strip); j++)
                strip[j] =
                    hr_random_between(&random, 0, 300) + (apart && i && j % 3 == 0 ? 300 : 0);
            halos[i] = hr_footprint_around(strip, HR_SAMPLES_PER_PART,
                                           hr_box_of(strip, HR_SAMPLES_PER_PART), 10);
            hr_take_samples(strip, HR_SAMPLES_PER_PART, &samples[i * HR_SAMPLES_PER_PART]);
        }
        assert_int_equal(hr_ranges_overlap(samples, halos, 2), !apart);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_finds_what_a_full_search_does),
        cmocka_unit_test(the_curve_steps_from_tile_to_adjacent_tile),
        cmocka_unit_test(a_strip_s_footprint_covers_its_reach_and_not_its_box),
        cmocka_unit_test(a_rim_covers_what_lies_near_neighbours),
        cmocka_unit_test(regions_share_the_rows_evenly_and_lie_in_their_boxes),
        cmocka_unit_test(strips_overlap_only_on_the_same_ground),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
