#include "base/random.h"
#include "tests/support/cluster_model.h"
#include "tests/support/testing.h"

static const cluster_model GRID = {.columns = 8,
                                   .rows = 8,
                                   .points = 1e6,
                                   .unevenness = 1,
                                   .ranks = 4,
                                   .memory = 1e10,
                                   .load_seconds = 2e-7,
                                   .compute_seconds = 3e-7,
                                   .jitter = 0.2,
                                   .message_seconds = 2e-3};

static cluster_outcome simulate(const cluster_model *model)
{
    cluster_outcome outcome = simulate_cluster(model);
    if (outcome.fault)
        fail_msg("seed %d breaks the rule that %s", (int)model->seed, outcome.fault);
    assert_true(outcome.most_loads <= 2);
    return outcome;
}

static void tiles_that_fit_are_decoded_about_once(void **state)
{
    (void)state;
    cluster_model model = GRID;
    for (model.seed = 0; model.seed < 100; model.seed++) {
        model.unevenness = 1 + (double)(model.seed % 10);
        cluster_outcome outcome = simulate(&model);
        assert_int_equal(outcome.computes, 64);
        assert_true(outcome.loads <= 70);
    }
}

static void a_tight_budget_drops_tiles_and_still_finishes(void **state)
{
    (void)state;
    cluster_model model = GRID;
    model.memory = 1.5e8;
    cluster_outcome outcome = simulate(&model);
    assert_int_equal(outcome.computes, 64);
    assert_true(outcome.loads > 70);
}

static void lenders_are_loaded_but_not_computed(void **state)
{
    (void)state;
    cluster_model model = GRID;
    model.lending = 0.9;
    cluster_outcome outcome = simulate(&model);
    assert_true(outcome.computes > 0 && outcome.computes < 16);
    assert_true(outcome.loads > outcome.computes && outcome.loads < 64);
}

static void any_shape_of_work_keeps_every_rule(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        hr_random random = {seed};
        cluster_model model = GRID;
        model.seed = seed;
        model.columns = 1 + (int)hr_random_below(&random, 9);
        model.rows = 1 + (int)hr_random_below(&random, 9);
        model.ranks = 1 + (int)hr_random_below(&random, 12);
        model.most_parts = 1 + (int)hr_random_below(&random, 4);
        model.memory = 1e7 * (double)(1U << hr_random_below(&random, 10));
        model.unevenness = hr_random_between(&random, 1, 100);
        model.missing = hr_random_between(&random, -0.3, 0.5);
        model.lending = hr_random_between(&random, -0.9, 0.9);
        model.failing = hr_random_between(&random, -0.2, 0.2);
        model.jitter = hr_random_between(&random, 0, 0.99);
        simulate(&model);
    }
}

static void ranks_stay_busy_on_the_simulated_clock(void **state)
{
    (void)state;
    cluster_model model = GRID;
    model.columns = model.rows = 100;
    model.ranks = 32;
    model.unevenness = 20;
    assert_true(simulate(&model).busy_share > 0.95);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_that_fit_are_decoded_about_once),
        cmocka_unit_test(a_tight_budget_drops_tiles_and_still_finishes),
        cmocka_unit_test(lenders_are_loaded_but_not_computed),
        cmocka_unit_test(any_shape_of_work_keeps_every_rule),
        cmocka_unit_test(ranks_stay_busy_on_the_simulated_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
