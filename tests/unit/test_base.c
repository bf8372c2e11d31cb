#include <stdatomic.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/files.h"
#include "base/pool.h"
#include "base/text.h"
#include "tests/support/testing.h"

static void assert_text(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

static void paths_are_normalised(void **state)
{
    (void)state;
    assert_text(hr_path_absolute("/a/b", "../c/./d//"), "/a/c/d");
    assert_text(hr_path_absolute("/a", "/x/../../y"), "/y");
    assert_text(hr_path_absolute("/a", "..b/.c"), "/a/..b/.c");
    assert_text(hr_path_folder("/a"), "/");
    assert_text(hr_path_relative("/a/out", "/a/tiles/n"), "../tiles/n");
    assert_string_equal(hr_path_below("/a", "/a/b/c"), "b/c");
    assert_string_equal(hr_path_below("/", "/a"), "a");
    assert_null(hr_path_below("/a", "/ab/c"));
}

static void a_published_file_replaces_the_old_one(void **state)
{
    hr_error error;
    char *path = hr_path_absolute(*state, "deep/er/file");
    for (int i = 0; i < 2; i++) {
        write_text_file("temporary", i ? "new" : "old");
        assert_ok(hr_publish_file("temporary", path, &error));
    }
    assert_text(read_file(path, NULL), "new");
    assert_fails(hr_publish_file("temporary", path, &error), HR_OUTPUT_FAILED, "No such file");
    free(path);
}

static void a_cursor_never_reads_past_its_bytes(void **state)
{
    (void)state;
    hr_bytes bytes = {0};
    hr_put_text(&bytes, "whole");
    hr_put(&bytes, "cut", 3);
    hr_cursor cursor = hr_cursor_over(&bytes);
    assert_string_equal(hr_take_text(&cursor), "whole");
    assert_false(cursor.overrun);
    assert_string_equal(hr_take_text(&cursor), "");
    uint64_t value = 1;
    HR_TAKE(&cursor, value);
    assert_true(cursor.overrun && value == 0);
    free(bytes.items);
}

typedef struct {
    hr_pool *pool;
    atomic_size_t sum;
} summing;

static void add_index(void *context, size_t index)
{
    if (hr_thread_work() == context)
        atomic_fetch_add(&((summing *)context)->sum, index);
}

static void sum_in_a_loop(void *context)
{
    hr_set_thread_work(context);
    hr_parallel_for(((summing *)context)->pool, 1000, add_index, context);
}

static void loops_inside_tasks_visit_each_index_once(void **state)
{
    (void)state;
    hr_pool *pool = hr_pool_create(3);
    summing sums[20] = {0};
    for (size_t i = 0; i < HR_COUNT_OF(sums); i++) {
        sums[i].pool = pool;
        hr_pool_submit(pool, sum_in_a_loop, &sums[i]);
    }
    hr_pool_destroy(pool);
    for (size_t i = 0; i < HR_COUNT_OF(sums); i++)
        assert_int_equal(sums[i].sum, 999 * 1000 / 2);
}

static void figures_are_short(void **state)
{
    (void)state;
    assert_string_equal(hr_size_text(1536.0 * 1024 * 1024).text, "1.5 GiB");
    assert_string_equal(hr_count_text(3753954).text, "3.75 M");
    assert_string_equal(hr_duration_text(245).text, "4 min 05 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_normalised),
        scratch_test(a_published_file_replaces_the_old_one),
        cmocka_unit_test(a_cursor_never_reads_past_its_bytes),
        cmocka_unit_test(loops_inside_tasks_visit_each_index_once),
        cmocka_unit_test(figures_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
