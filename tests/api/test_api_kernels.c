/* The kernels on the caller's arrays, on the CPU and on the simulated device. */
#include <fenv.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "harrow/harrow.h"
#include "tests/support/testing.h"

enum { CONTEXTS = 3, GPU = 2, POINTS = 600 };

static harrow_context *contexts[CONTEXTS];

#define assert_done(call)                                                                          \
    do {                                                                                           \
        if ((call) != HARROW_OK)                                                                   \
            fail_msg("%s: %s", #call, harrow_error());                                             \
    } while (0)

#define assert_gives(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_contains(harrow_error(), words);                                                    \
    } while (0)

static int open_contexts(void **state)
{
    (void)state;
    return harrow_open_cpu(1, &contexts[0]) || harrow_open_cpu(3, &contexts[1]) ||
           harrow_open_gpu(1, &contexts[GPU]);
}

static int close_contexts(void **state)
{
    (void)state;
    for (int i = 0; i < CONTEXTS; i++)
        harrow_close(contexts[i]);
    return 0;
}

static void the_nearest_are_found_in_order(void **state)
{
    (void)state;
    const double points[][3] = {{3, 4, 0}, {1, 0, 0}, {-1, 0, 0}, {1, 0, 0}, {0, 0, 9000}};
    const double queries[][3] = {{0, 0, 0}, {0, 0, 9002}};
    for (int i = 0; i < CONTEXTS; i++) {
        int32_t rows[10];
        float distances[10];
        assert_done(harrow_nearest(contexts[i], *points, 5, *queries, 2, 5, 5, rows, distances));
        assert_memory_equal(rows, ((int32_t[]){2, 1, 3, 0, -1, 4, -1, -1, -1, -1}), sizeof rows);
        assert_true(distances[0] == 1 && distances[3] == 5 && isnan(distances[4]) &&
                    distances[5] == 2);
        assert_done(
            harrow_nearest(contexts[i], *points, 5, *queries, 1, 5, INFINITY, NULL, distances));
        assert_true(distances[4] == 9000);
        assert_done(harrow_nearest(contexts[i], NULL, 0, *queries, 1, 1, 1, rows, NULL));
        assert_int_equal(rows[0], -1);
        assert_done(harrow_nearest(contexts[i], *points, 5, NULL, 0, 1, 1, NULL, NULL));
    }
}

static void arrays_may_be_on_the_gpu(void **state)
{
    (void)state;
    const double points[][3] = {{0, 0, 0}, {5, 0, 0}}, query[] = {4, 0, 0};
    harrow_context *gpu = contexts[GPU];
    void *there = NULL, *row_there = NULL;
    int32_t row = -1;
    assert_non_null(harrow_cuda_stream(gpu));
    assert_null(harrow_cuda_stream(contexts[0]));
    assert_done(harrow_alloc(gpu, 1, sizeof points, &there));
    assert_done(harrow_alloc(gpu, 1, sizeof row, &row_there));
    assert_done(harrow_copy(gpu, there, points, sizeof points));
    assert_done(harrow_nearest(gpu, there, 2, query, 1, 1, INFINITY, row_there, NULL));
    assert_done(harrow_copy(gpu, &row, row_there, sizeof row));
    assert_int_equal(row, 1);
    harrow_free(gpu, there);
    harrow_free(gpu, row_there);
    assert_gives(harrow_alloc(gpu, 1 << 30, 64, &there), HARROW_GPU_NO_MEMORY, "out of GPU memory");
    assert_gives(harrow_alloc(gpu, SIZE_MAX / 2, 4, &there), HARROW_NO_MEMORY,
                 "more than any memory");
}

static void features_describe_a_slope(void **state)
{
    (void)state;
    static double points[POINTS][3];
    static float normals[CONTEXTS][POINTS][3], verticality[CONTEXTS][POINTS];
    hr_random random = {1};
    for (int i = 0; i < POINTS; i++) {
        double along = round(hr_random_between(&random, 0, 250)) / 25;
        memcpy(points[i],
               (double[]){650000 + along, hr_random_between(&random, 0, 10), 0.75 * along},
               sizeof points[i]);
    }
    for (int i = 0; i < CONTEXTS; i++) {
        harrow_array outputs[] = {{"normal", normals[i]}, {"verticality", verticality[i]}};
        assert_done(harrow_features(contexts[i], "k: 12, viewpoint: [650000, 0, -99]", *points,
                                    POINTS, outputs, 2));
        assert_memory_equal(normals[i], normals[0], sizeof normals[0]);
    }
    for (int i = 0; i < POINTS; i++)
        assert_true(fabs(normals[0][i][0] - 0.6) < 1e-5 && fabs(normals[0][i][2] + 0.8) < 1e-5 &&
                    fabs(verticality[GPU][i] - 0.2) < 1e-5);
}

static void pictures_become_tensors(void **state)
{
    (void)state;
    enum { COUNT = 35, HEIGHT = 2, WIDTH = 4 };
    const char *boxed = "resize: letterbox\nsize: 4\nfill: 7\nscale: 0.5\n";
    size_t shape[3], bytes = 0;
    assert_done(harrow_preprocess_shape("preset: detr", 480, 640, shape, NULL));
    assert_memory_equal(shape, ((size_t[]){3, 800, 1066}), sizeof shape);
    assert_done(harrow_preprocess_shape(boxed, HEIGHT, WIDTH, shape, &bytes));
    uint8_t pixels[COUNT][HEIGHT][WIDTH][3], mask[COUNT][4][4], same[sizeof pixels];
    float tensors[COUNT][3][4][4];
    assert_int_equal(bytes, sizeof tensors[0]);
    for (size_t i = 0; i < sizeof pixels; i++)
        ((uint8_t *)pixels)[i] = (uint8_t)(i % 251);
    for (int i = 0; i < CONTEXTS; i++) {
        memset(tensors, 0, sizeof tensors);
        assert_done(harrow_preprocess(contexts[i], boxed, ***pixels, COUNT, HEIGHT, WIDTH, tensors,
                                      **mask));
        for (int at = 0; at < COUNT * 48; at++) {
            int n = at / 48, c = at / 16 % 3, y = at / 4 % 4, x = at % 4,
                is_picture = y == 1 || y == 2;
            assert_true(tensors[n][c][y][x] == 0.5 * (is_picture ? pixels[n][y - 1][x][c] : 7));
            assert_int_equal(mask[n][y][x], is_picture);
        }
        assert_done(harrow_preprocess(contexts[i], "{resize: none, dtype: uint8, layout: nhwc}",
                                      ***pixels, COUNT, HEIGHT, WIDTH, same, **mask));
        assert_memory_equal(same, pixels, sizeof same);
        assert_int_equal(mask[0][0][0], 1);
    }
}

static void count_visits(void *data, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        atomic_fetch_add((atomic_int *)data + i, 1);
}

static void a_loop_covers_each_index_once(void **state)
{
    (void)state;
    static atomic_int visits[1001];
    for (int i = 0; i < CONTEXTS; i++) {
        harrow_parallel_for(contexts[i], 0, count_visits, NULL);
        harrow_parallel_for(contexts[i], 1000, count_visits, visits);
    }
    for (int i = 0; i <= 1000; i++)
        assert_int_equal(visits[i], i < 1000 ? CONTEXTS : 0);
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    const double origin[] = {0, 0, 0}, far[] = {0, 30000, 0}, lost[] = {0, 0, NAN};
    harrow_context *none = NULL;
    float value[3];
    assert_gives(harrow_open_gpu(99, &none), HARROW_BAD_USAGE, "there is no GPU 99");
    assert_gives(harrow_open_cpu(-1, &none), HARROW_BAD_USAGE, "threads");
    for (int i = 0; i < CONTEXTS; i++) {
        harrow_context *on = contexts[i];
        assert_gives(harrow_nearest(on, origin, 1, origin, 1, 129, 1, NULL, NULL), HARROW_BAD_USAGE,
                     "1 to 128");
        assert_gives(harrow_nearest(on, origin, 1, origin, 1, 1, NAN, NULL, NULL), HARROW_BAD_USAGE,
                     "radius");
        assert_gives(harrow_nearest(on, NULL, 1, origin, 1, 1, 1, NULL, NULL), HARROW_BAD_USAGE,
                     "NULL");
        assert_gives(harrow_nearest(on, origin, 1, far, 1, 1, 1, NULL, value), HARROW_BAD_INPUT,
                     "30000 m along y");
        assert_gives(harrow_nearest(on, origin, 1, lost, 1, 1, 1, NULL, value), HARROW_BAD_INPUT,
                     "not a number");
        assert_gives(harrow_features(on, NULL, lost, 1, NULL, 0), HARROW_BAD_INPUT, "not a number");
        assert_gives(harrow_features(on, "radios: 2", origin, 1, NULL, 0), HARROW_BAD_USAGE,
                     "did you mean 'radius'");
        assert_gives(harrow_features(on, "k: [", origin, 1, NULL, 0), HARROW_BAD_USAGE, "options:");
        assert_gives(harrow_features(on, "", origin, 1, &(harrow_array){"normals", value}, 1),
                     HARROW_BAD_USAGE, "did you mean 'normal'");
        assert_gives(harrow_preprocess(on, NULL, (uint8_t[3]){0}, 1, 0, 1, value, NULL),
                     HARROW_BAD_USAGE, "sides");
    }
}

static void a_missing_context_is_named(void **state)
{
    (void)state;
    const double origin[3] = {0};
    float values[3];
    void *memory;
    assert_gives(harrow_nearest(NULL, origin, 1, origin, 1, 1, 1, NULL, values), HARROW_BAD_USAGE,
                 "context is NULL");
    assert_gives(harrow_features(NULL, NULL, origin, 1, NULL, 0), HARROW_BAD_USAGE,
                 "context is NULL");
    assert_gives(harrow_preprocess(NULL, "size: 1", (uint8_t[3]){0}, 1, 1, 1, values, NULL),
                 HARROW_BAD_USAGE, "context is NULL");
    assert_gives(harrow_alloc(NULL, 1, 1, &memory), HARROW_BAD_USAGE, "context is NULL");
    assert_gives(harrow_features(contexts[0], NULL, origin, 1, NULL, 1), HARROW_BAD_USAGE,
                 "outputs are NULL");
}

static void the_caller_s_rounding_changes_nothing(void **state)
{
    (void)state;
    double points[POINTS][3];
    float normals[2][POINTS][3];
    hr_random random = {1};
    for (size_t i = 0; i < 3 * (size_t)POINTS; i++)
        points[i / 3][i % 3] = (double)(hr_random_bits(&random) % 5000) / 1000;
    for (int i = 0; i < 2; i++) {
        fesetround(i ? FE_UPWARD : FE_TONEAREST);
        assert_done(harrow_features(contexts[0], NULL, *points, POINTS,
                                    &(harrow_array){"normal", normals[i]}, 1));
    }
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert_memory_equal(normals[0], normals[1], sizeof normals[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_are_found_in_order),
        cmocka_unit_test(arrays_may_be_on_the_gpu),
        cmocka_unit_test(features_describe_a_slope),
        cmocka_unit_test(pictures_become_tensors),
        cmocka_unit_test(a_loop_covers_each_index_once),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_missing_context_is_named),
        cmocka_unit_test(the_caller_s_rounding_changes_nothing),
    };
    return cmocka_run_group_tests(tests, open_contexts, close_contexts);
}
