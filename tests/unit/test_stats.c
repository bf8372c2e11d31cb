#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "job/registry.h"
#include "kernels/stats/moments.h"
#include "tests/support/sample_result.h"
#include "tests/support/testing.h"

extern const hr_step hr_step_stats;

static void assert_same(double found, double expected)
{
    if (isnan(expected) ? !isnan(found)
                        : found != expected || !signbit(found) != !signbit(expected))
        fail_msg("%a is not %a", found, expected);
}

/* Goes through the stored form on the way. */
static void assert_statistics(hr_type type, const void *values, size_t count,
                              hr_statistics expected)
{
    hr_error error;
    hr_moments moments = {0};
    assert_ok(hr_moments_add(&(hr_exec){0}, values, type, count, 1, &moments, &error));
    hr_bytes stored = {0};
    hr_moments_put(&stored, &moments);
    hr_cursor cursor = hr_cursor_over(&stored);
    hr_moments taken;
    assert_true(hr_moments_take(&cursor, &taken));
    assert_memory_equal(&taken, &moments, sizeof taken);
    free(stored.items);
    hr_statistics found = hr_moments_conclude(&taken, type);
    assert_same(found.mean, expected.mean);
    assert_same(found.deviation, expected.deviation);
    assert_same(found.least, expected.least);
    assert_same(found.greatest, expected.greatest);
}

#define VALUES(type, ...) (const type[]){__VA_ARGS__}, HR_COUNT_OF(((const type[]){__VA_ARGS__}))
#define GIVE(...) ((hr_statistics){__VA_ARGS__})

static void every_type_spans_its_range(void **state)
{
    (void)state;
    assert_statistics(HR_U8, VALUES(uint8_t, 2, 4, 4, 4, 5, 5, 7, 9), GIVE(5, 2, 2, 9));
    assert_statistics(HR_I8, VALUES(int8_t, -128, 127), GIVE(-0.5, 127.5, -128, 127));
    assert_statistics(HR_U16, VALUES(uint16_t, 65535, 1), GIVE(32768, 32767, 1, 65535));
    assert_statistics(HR_I16, VALUES(int16_t, -32768, -2), GIVE(-16385, 16383, -32768, -2));
    assert_statistics(HR_U32, VALUES(uint32_t, UINT32_MAX, 1),
                      GIVE(0x1p31, 0x1p31 - 1, 1, UINT32_MAX));
    assert_statistics(HR_I32, VALUES(int32_t, INT32_MIN, 0), GIVE(-0x1p30, 0x1p30, -0x1p31, 0));
    assert_statistics(HR_U64, VALUES(uint64_t, UINT64_MAX, UINT64_MAX - 2),
                      GIVE(0x1p64, 1, 0x1p64, 0x1p64));
    assert_statistics(HR_I64, VALUES(int64_t, INT64_MIN, INT64_MAX),
                      GIVE(-0.5, 0x1p63, -0x1p63, 0x1p63));
    assert_statistics(HR_F32, VALUES(float, FLT_MAX, -FLT_MAX),
                      GIVE(0, FLT_MAX, -FLT_MAX, FLT_MAX));
    assert_statistics(HR_F32, VALUES(float, 0x1p-149F, 0), GIVE(0x1p-150, 0x1p-150, 0, 0x1p-149));
    assert_statistics(HR_F64, VALUES(double, DBL_MAX, DBL_MAX, DBL_MAX),
                      GIVE(DBL_MAX, 0, DBL_MAX, DBL_MAX));
    assert_statistics(HR_F64, VALUES(double, DBL_MAX, -DBL_MAX),
                      GIVE(0, DBL_MAX, -DBL_MAX, DBL_MAX));
}

static void results_are_the_nearest_float64(void **state)
{
    (void)state;
    assert_statistics(HR_U8, VALUES(uint8_t, 1, 2, 3, 4, 5), GIVE(3, sqrt(2), 1, 5));
    assert_statistics(HR_F64, VALUES(double, 0x1p200, 1, -0x1p200, 0, 0, 0, 0, 0),
                      GIVE(0.125, 0x1p199, -0x1p200, 0x1p200));
    assert_statistics(HR_F64, VALUES(double, 6e6, 6e6 + 0x1p-29),
                      GIVE(6e6 + 0x1p-30, 0x1p-30, 6e6, 6e6 + 0x1p-29));
    /* Ties go to the even neighbour, unless the faintest remainder breaks them. */
    assert_statistics(HR_F64, VALUES(double, 1, 1 + 0x1p-52), GIVE(1, 0x1p-53, 1, 1 + 0x1p-52));
    assert_statistics(HR_F64, VALUES(double, 2, 2 + 0x1p-51, 0x1p-1074, 0),
                      GIVE(1 + 0x1p-52, 1 + 0x1p-52, 0, 2 + 0x1p-51));
    assert_statistics(HR_F64, VALUES(double, 0x3p-1074, 0),
                      GIVE(0x2p-1074, 0x2p-1074, 0, 0x3p-1074));
}

static void special_values_follow_the_rule(void **state)
{
    (void)state;
    assert_statistics(HR_F32, VALUES(float, NAN, 1, -NAN, 3), GIVE(2, 1, 1, 3));
    assert_statistics(HR_F32, VALUES(float, NAN), GIVE(NAN, NAN, NAN, NAN));
    assert_statistics(HR_F32, VALUES(float, 0, -0.0F), GIVE(0, 0, -0.0, 0));
    assert_statistics(HR_F32, VALUES(float, 1, INFINITY), GIVE(INFINITY, NAN, 1, INFINITY));
    assert_statistics(HR_F64, VALUES(double, -INFINITY),
                      GIVE(-INFINITY, NAN, -INFINITY, -INFINITY));
    assert_statistics(HR_F64, VALUES(double, INFINITY, -INFINITY),
                      GIVE(NAN, NAN, -INFINITY, INFINITY));
}

static const hr_field_spec xyz = {"xyz", HR_F64, {3}, "m", "", .keeping = HR_KEPT_BY_DEFAULT};
static const hr_field_spec normal = {"normal", HR_F32, {3}, "1", "", .keeping = HR_KEPT_BY_DEFAULT};
static const hr_field_spec *both[] = {&xyz, &normal};
static const hr_field_specs reads = {both, 2, 2};

static hr_bytes summarise(const hr_table *rows, const hr_field_specs *fields, size_t first,
                          size_t count, hr_pool *pool)
{
    hr_error error;
    hr_field shifted[] = {*hr_table_find(rows, "xyz"), *hr_table_find(rows, "normal")};
    for (size_t i = 0; i < HR_COUNT_OF(shifted); i++)
        shifted[i].host = (char *)shifted[i].host + first * hr_field_row_bytes(&shifted[i]);
    hr_table block = {.rows = rows->rows - first, .fields = {shifted, 2, 2}};
    hr_step_call call = {.exec.pool = pool, .table = &block, .wanted_rows = count, .reads = fields};
    hr_bytes summary = {0};
    assert_ok(hr_step_stats.summarise(&call, &summary, &error));
    return summary;
}

static void cuts_order_and_threads_do_not_change_a_summary(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(100000);
    hr_bytes whole = summarise(&rows, &reads, 0, rows.rows, NULL);
    assert_true(whole.count < 400);
    hr_pool *pool = hr_pool_create(3);
    const hr_field_specs reversed = {(const hr_field_spec *[]){&normal, &xyz}, 2, 2};
    hr_random random = {5};
    hr_bytes total = {0};
    for (size_t end = rows.rows, turn = 0; end > 0; turn++) {
        size_t count = turn % 3 ? hr_random_below(&random, HR_MIN(end, 40000)) + 1 : 0;
        end -= count;
        hr_bytes part = summarise(&rows, turn % 2 ? &reads : &reversed, end, count, pool);
        assert_ok(hr_step_stats.merge(&total, &part, &error));
        free(part.items);
    }
    assert_int_equal(total.count, whole.count);
    assert_memory_equal(total.items, whole.items, whole.count);
    free(total.items);
    free(whole.items);
    hr_pool_destroy(pool);
    hr_table_free(&rows);
}

static void free_outcomes(hr_outcomes *outcomes)
{
    for (size_t i = 0; i < outcomes->count; i++) {
        free(outcomes->items[i].path);
        hr_table_free(&outcomes->items[i].table);
    }
    free(outcomes->items);
    *outcomes = (hr_outcomes){0};
}

static void assert_column(const hr_outcome *outcome, const char *name, const void *expected)
{
    assert_memory_equal(hr_table_find(&outcome->table, name)->host, expected, 3 * sizeof(double));
}

static void the_outcome_has_a_row_for_each_component(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(3);
    const double positions[] = {1, 10, NAN, 3, -10, 7, 99, 99, 99};
    memcpy(hr_table_find(&rows, "xyz")->host, positions, sizeof positions);
    hr_bytes total = summarise(&rows, &reads, 0, 2, NULL);
    hr_outcomes outcomes = {0};
    assert_ok(hr_step_stats.conclude(NULL, &reads, &total, &outcomes, &error));
    assert_int_equal(outcomes.count, 2);
    assert_string_equal(outcomes.items[1].path, "stats/xyz");
    assert_int_equal(outcomes.items[1].table.rows, 3);
    assert_column(&outcomes.items[1], "count", (const int64_t[]){2, 2, 1});
    assert_column(&outcomes.items[1], "mean", (const double[]){2, 0, 7});
    assert_column(&outcomes.items[1], "std", (const double[]){1, 10, 0});
    assert_column(&outcomes.items[1], "min", (const double[]){1, -10, 7});
    assert_column(&outcomes.items[1], "max", (const double[]){3, 10, 7});
    free_outcomes(&outcomes);

    assert_ok(hr_step_stats.conclude(NULL, &reads, &(hr_bytes){0}, &outcomes, &error));
    assert_column(&outcomes.items[0], "count", (const int64_t[]){0, 0, 0});
    assert_column(&outcomes.items[0], "mean", (const double[]){NAN, NAN, NAN});
    free_outcomes(&outcomes);
    free(total.items);
    hr_table_free(&rows);
}

static void other_bytes_are_refused(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(10);
    hr_bytes total = summarise(&rows, &reads, 0, 10, NULL);
    hr_bytes part = summarise(&rows, &reads, 0, 10, NULL);
    const hr_field_specs only_normal = {both + 1, 1, 1};
    hr_bytes fewer = summarise(&rows, &only_normal, 0, 10, NULL);
    assert_fails(hr_step_stats.merge(&total, &fewer, &error), HR_BAD_INPUT, "other fields");
    assert_fails(hr_step_stats.merge(&fewer, &total, &error), HR_BAD_INPUT, "other fields");
    hr_outcomes outcomes = {0};
    assert_int_equal(hr_step_stats.conclude(NULL, &reads, &fewer, &outcomes, &error), HR_BAD_INPUT);
    assert_int_equal(hr_step_stats.conclude(NULL, &only_normal, &total, &outcomes, &error),
                     HR_BAD_INPUT);
    free_outcomes(&outcomes);
    for (size_t size = 1; size < part.count; size++)
        assert_int_equal(hr_step_stats.merge(&total, &(hr_bytes){part.items, size, size}, &error),
                         HR_BAD_INPUT);
    assert_memory_equal(total.items, part.items, part.count);

    /* Whatever merging accepts can be concluded, or is refused. */
    for (size_t bit = 0; bit < 8 * part.count; bit++) {
        part.items[bit / 8] ^= 1 << (bit % 8);
        hr_bytes merged = {0};
        if (hr_step_stats.merge(&merged, &part, &error) == HR_OK &&
            hr_step_stats.conclude(NULL, &reads, &merged, &outcomes, &error) == HR_OK)
            assert_int_equal(outcomes.count, 2);
        free_outcomes(&outcomes);
        free(merged.items);
        part.items[bit / 8] ^= 1 << (bit % 8);
    }
    free(total.items);
    free(part.items);
    free(fewer.items);
    hr_table_free(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_spans_its_range),
        cmocka_unit_test(results_are_the_nearest_float64),
        cmocka_unit_test(special_values_follow_the_rule),
        cmocka_unit_test(cuts_order_and_threads_do_not_change_a_summary),
        cmocka_unit_test(the_outcome_has_a_row_for_each_component),
        cmocka_unit_test(other_bytes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
