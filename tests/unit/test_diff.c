#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/crs/crs.h"
#include "tests/support/sample_result.h"
#include "tests/support/testing.h"

enum { ROWS = 70000 };

/* `second` may be NULL. Asserts the exit status, and that the output has `words`. */
static void assert_diff(char *first, char *second, int expected, const char *words)
{
    char program[] = HARROW_BUILD_DIR "/harrow";
    char *arguments[] = {program, "diff", first, second, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "said", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    posix_spawn_file_actions_destroy(&actions);
    char *said = read_file("said", NULL);
    assert_contains(said, words);
    assert_null(strstr(said, "HDF5-DIAG"));
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), expected);
    free(said);
}

static void put_result(const char *path, const hr_table *rows, sample_storage storage)
{
    hr_error error;
    write_text_file(path, "");
    assert_ok(write_sample_result(path, rows, storage, &error));
}

/* Two equal runs, a and b, whose one result has a NaN. */
static hr_table put_runs(void)
{
    hr_error error;
    hr_table rows = sample_rows(ROWS);
    ((float *)hr_table_find(&rows, "normal")->host)[0] = NAN;
    put_result("a/city/n/t.laz.h5", &rows, (sample_storage){0});
    put_result("b/city/n/t.laz.h5", &rows, (sample_storage){0});
    assert_ok(write_sample_index("a/index.h5", 3, "bad", 1, &error));
    assert_ok(write_sample_index("b/index.h5", 3, "bad", 1, &error));
    return rows;
}

static void how_results_were_made_does_not_count(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = put_runs();
    put_result("b/city/n/t.laz.h5", &rows, (sample_storage){.deflate = true, .device = "cuda"});
    assert_ok(write_sample_index("b/index.h5", 3, "another cause", 1, &error));
    write_text_file("b/.harrow/part.h5", "unfinished");
    write_text_file("b/report.html", "");
    assert_diff("a", "b/", 0, "identical: 2 files\n");
    assert_diff("a/city/n/t.laz.h5", "b/city/n/t.laz.h5", 0, "identical: 1 file\n");
    hr_table_free(&rows);
}

static void the_spelling_of_a_crs_does_not_count(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        int status;
    } others[] = {{"IGNF:LAMB93", 0}, {"EPSG:2154+5720", 1}, {"EPSG:25831", 1}};
    hr_error error;
    hr_table rows = sample_rows(2);
    char *wkt;
    assert_ok(hr_crs_wkt("EPSG:2154", &wkt, &error));
    put_result("a.h5", &rows, (sample_storage){.crs = wkt});
    for (size_t i = 0; i < HR_COUNT_OF(others); i++) {
        free(wkt);
        assert_ok(hr_crs_wkt(others[i].code, &wkt, &error));
        put_result("b.h5", &rows, (sample_storage){.crs = wkt});
        assert_diff("a.h5", "b.h5", others[i].status, others[i].status ? "the crs" : "identical");
    }
    free(wkt);
    hr_table_free(&rows);
}

static void differing_values_are_described(void **state)
{
    (void)state;
    hr_table rows = put_runs();
    double *xyz = hr_table_find(&rows, "xyz")->host;
    xyz[3 * 40000] += 0.5;
    xyz[3 * 40000 + 1] += 0.25;
    xyz[3 * ROWS - 1] -= 2;
    ((float *)hr_table_find(&rows, "normal")->host)[0] = 1;
    ((int16_t *)hr_table_find(&rows, "pose")->host)[4] += 600;
    put_result("b/city/n/t.laz.h5", &rows, (sample_storage){0});
    assert_diff("a", "b", 1,
                "city/n/t.laz.h5: /points/normal differs in 1 of 70000 rows, first in row 0: "
                "largest difference 0; NaN against a number in 1 value\n"
                "city/n/t.laz.h5: /points/pose differs in 1 of 70000 rows, first in row 1: "
                "largest difference 600\n"
                "city/n/t.laz.h5: /points/xyz differs in 2 of 70000 rows, first in row 40000: "
                "largest difference 2\n"
                "different: 1 of 2 files\n");
    hr_table_free(&rows);
}

static void the_sign_of_zero_counts(void **state)
{
    (void)state;
    hr_table rows = sample_rows(2);
    float *normal = hr_table_find(&rows, "normal")->host;
    normal[5] = 0;
    put_result("a.h5", &rows, (sample_storage){.float16 = true});
    normal[5] = -0.0F;
    put_result("b.h5", &rows, (sample_storage){.float16 = true});
    assert_diff("a.h5", "b.h5", 1, "first in row 1: only in the sign of zero");
    hr_table_free(&rows);
}

static void types_shapes_fields_and_crs_count(void **state)
{
    (void)state;
    hr_table rows = put_runs();
    put_result("b/city/n/t.laz.h5", &rows, (sample_storage){.float16 = true});
    assert_diff("a", "b", 1, "/points/normal is float32[70000, 3] against float16[70000, 3]");
    put_result("b/city/n/t.laz.h5", &rows, (sample_storage){.crs = "EPSG:4978"});
    assert_diff("a", "b", 1, "the crs of / is 'EPSG:2154' against 'EPSG:4978'");
    char *crs[] = {hr_format("%0500d", 1), hr_format("%0500d", 2)};
    put_result("a.h5", &rows, (sample_storage){.crs = crs[0]});
    put_result("b.h5", &rows, (sample_storage){.crs = crs[1]});
    assert_diff("a.h5", "b.h5", 1, "001' against '...000");
    free(crs[0]);
    free(crs[1]);
    hr_table fewer = rows;
    fewer.rows--;
    fewer.fields.count--;
    put_result("b/city/n/t.laz.h5", &fewer, (sample_storage){0});
    assert_diff("a", "b", 1, "/points/class is uint8[70000] against uint8[69999]");
    assert_diff("b", "a", 1, "/points/pose is only in the second");
    hr_table_free(&rows);
}

static void the_index_counts(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = put_runs();
    assert_ok(write_sample_index("b/index.h5", 3, "bad", 1.5, &error));
    assert_diff("a", "b", 1, "index.h5: /city/stats/z/mean differs in 1 of 1 row");
    size_t size;
    char *bytes = read_file("a/index.h5", &size);
    *(char *)hr_must(memmem(bytes, size, "failed\0\0", 8)) = '\033';
    write_file("b/index.h5", bytes, size);
    assert_diff("a", "b", 1,
                "/city/inputs/state differs in 1 of 3 rows, first in row 2: "
                "'failed' against '?ailed'");
    free(bytes);
    hr_table_free(&rows);
}

static void missing_and_damaged_files_count(void **state)
{
    (void)state;
    hr_table rows = put_runs();
    assert_int_equal(truncate("b/city/n/t.laz.h5", 5000), 0);
    assert_diff("a", "b", 1, "cannot compare b/city/n/t.laz.h5: it is damaged: truncated");
    assert_diff("b", "b", 1, "different: 1 of 2 files");
    assert_int_equal(rename("b/city/n", "b/city/.harrow"), 0);
    assert_diff("a", "b", 1, "city/n/t.laz.h5: only in a\n");
    assert_diff("a", "b", 1, "city/.harrow/t.laz.h5: only in b\n");
    for (int i = 0; i < 60; i++) {
        char *path = hr_format("a/town/%d.h5", i);
        write_text_file(path, "");
        free(path);
    }
    assert_diff("a", "b", 1, "and 12 more\ndifferent: 62 of 63 files\n");
    hr_table_free(&rows);
}

static void bad_usage_is_refused(void **state)
{
    (void)state;
    hr_table rows = put_runs();
    assert_diff("a", NULL, 2, "give two");
    assert_diff("a", "--fast", 2, "no options");
    assert_diff("a", "c", 2, "cannot read c: No such file");
    assert_diff("a/city", "b/city", 2, "a/city is not the output folder of a run");
    assert_diff("a", "b/index.h5", 2, "not one of each");
    hr_table_free(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(how_results_were_made_does_not_count),
        scratch_test(the_spelling_of_a_crs_does_not_count),
        scratch_test(differing_values_are_described),
        scratch_test(the_sign_of_zero_counts),
        scratch_test(types_shapes_fields_and_crs_count),
        scratch_test(the_index_counts),
        scratch_test(missing_and_damaged_files_count),
        scratch_test(bad_usage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
