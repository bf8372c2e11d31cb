/* Bad files, crashes, signals and full disks cost as little as they can. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/run/runs.h"

static int start_with_tiles(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_grid(4, 3);
    return 0;
}
#define tiles_test(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, start_with_tiles, leave_scratch_folder)

static void assert_counts(long done, long partial, long failed)
{
    assert_int_equal(figure("out", "done"), done);
    assert_int_equal(figure("out", "partial"), partial);
    assert_int_equal(figure("out", "failed"), failed);
}

static void a_broken_tile_leaves_its_neighbours_partial_until_repaired(void **state)
{
    (void)state;
    assert_exits(1,
                 "cp tiles/00.las whole; truncate -s 5000 tiles/00.las; " FEATURES "out --ranks 2");
    assert_counts(8, 3, 1);
    assert_exits(0, "harrow status out");
    assert_contains(said, "partial: tiles/11.las: done without its broken neighbour 00.las");

    assert_exits(1, FEATURES "out");
    assert_true(figure("out", "processed") == 0 && figure("out", "decodes") == 1);
    assert_exits(0, "cp whole tiles/00.las; " FEATURES "out");
    assert_int_equal(figure("out", "processed"), 4);
    assert_as_if_fresh("out", "");
}

static void a_file_that_is_no_tile_costs_only_itself(void **state)
{
    (void)state;
    write_text_file("tiles/a \"quoted\"\n\xff.las", "<html>Not found</html>");
    assert_exits(1, "mkfifo pipe.las; " FEATURES "out --input pipe.las --input absent.las");
    assert_counts(12, 0, 3);
    assert_exits(0, "harrow status out --json");
    assert_contains(said, "\"input\": \"tiles/a \\\"quoted\\\"\\u000a\\\\xff.las\"");
}

static void a_tile_in_another_crs_fails_alone(void **state)
{
    (void)state;
    write_grid_tile("tiles/00.las", 0, 0, 0, (tile_style){.epsg = 2154});
    write_grid_tile("tiles/01.las", 0, 1, 0, (tile_style){.epsg = 2154});
    write_grid_tile("tiles/32.las", 3, 2, 0, (tile_style){.epsg = 32631});
    assert_exits(1, FEATURES "out");
    assert_contains(said, "32.las: its CRS (");
    assert_counts(11, 0, 1);
    assert_exits(0, FEATURES "out --set halo=false");
}

static void a_tile_listed_twice_is_pointed_out(void **state)
{
    (void)state;
    assert_exits(0, FEATURES "out");
    assert_null(strstr(said, "the same tile"));
    assert_exits(0, "ln -s 11.las tiles/latest.las; " FEATURES "out");
    assert_contains(said, "seem to be the same tile");
}

static void other_people_s_files_are_never_replaced(void **state)
{
    (void)state;
    write_text_file("out/index.h5", "mine");
    write_text_file("out/tiles/11.las.h5", "mine too");
    assert_exits(2, FEATURES "out");
    assert_contains(said, "Harrow did not write it");
    assert_exits(1, "mv out/index.h5 .; " FEATURES "out --force");
    assert_counts(11, 0, 1);
    assert_exits(0, "cat index.h5 out/tiles/11.las.h5");
    assert_string_equal(said, "minemine too");
}

static void a_name_too_long_for_its_result_fails_alone(void **state)
{
    (void)state;
    assert_exits(1, "mv tiles/11.las tiles/%0251d.las; " FEATURES "out", 0);
    assert_contains(said, "File name too long");
    assert_counts(11, 0, 1);
}

static void bad_usage_runs_nothing(void **state)
{
    (void)state;
    const char *wrong[] = {
        "--set features.kk=3",     "--threads many", "--ranks 0", "--gpus 1 --ranks 1",
        "--input 'nothing/*.las'", "--frobnicate",   "stray",     "--memory"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++)
        assert_exits(2, FEATURES "out %s; status=$?; test ! -e out && exit $status", wrong[i]);
    assert_exits(2, "mpirun -n 2 " FEATURES "out --set k=0");
    assert_null(strstr(strstr(said, "error:") + 1, "error:"));
    write_text_file("job.yaml",
                    "{output: out, device: cuda, pipelines: {a: {lidar: tiles, steps: [stats]}}}");
    assert_exits(2, "CUDA_VISIBLE_DEVICES= harrow run job.yaml --ranks 2");
    assert_exits(2, FEATURES "tiles/00.las/out");
    assert_contains(said, "is not a folder");
}

static void submit_warns_of_a_pattern_that_matches_nothing(void **state)
{
    (void)state;
    assert_exits(0, "harrow submit lidar-features --input 'tiles/*.lax' --output out --print");
    assert_contains(said, "warning: no file matches *.lax");
}

static void signals_and_time_limits_stop_cleanly(void **state)
{
    (void)state;
    const int signals[] = {SIGUSR1, SIGTERM, SIGINT};
    for (size_t i = 0; i < HR_COUNT_OF(signals); i++) {
        assert_exits(
            75, "rm -rf out; " TRAPPED "TRAP_FILE='*.tmp' TRAP_DOES=%d " FEATURES "out --threads 1",
            signals[i]);
        assert_true(figure("out", "done") > 0 && figure("out", "pending") > 0);
        assert_exits(0, "harrow verify out && rmdir out/.harrow/parts");
    }
    assert_exits(75, FEATURES "out --time-limit 0.001");
    assert_exits(75, "SLURM_JOB_END_TIME=$(date +%%s) " FEATURES "out --time-limit 1h");
    assert_exits(0, FEATURES "out --time-limit 1h");
    assert_as_if_fresh("out", "");
}

static void a_short_time_limit_still_finishes_something(void **state)
{
    (void)state;
    assert_exits(0, FEATURES "out --set only=32.las");
    assert_exits(75, TRAPPED "TRAP_FILE='*.las' TRAP_DOES=0 " FEATURES
                             "out --threads 1 --time-limit 0.8");
    assert_true(figure("out", "processed") > 0);
}

static void a_full_disk_stops_the_run_and_harms_nothing(void **state)
{
    (void)state;
    assert_exits(75, TRAPPED "TRAP_FILE='*.tmp' TRAP_SKIP=9 TRAP_DOES=full " FEATURES
                             "out --threads 1");
    assert_contains(said, "No space left on device");
    assert_true(figure("out", "done") > 0 && figure("out", "failed") == 0);
    assert_exits(75, "ulimit -f 50; " FEATURES "out --force");
    assert_contains(said, "File too large");
    assert_exits(0, "harrow verify out && " FEATURES "out");
    assert_as_if_fresh("out", "");
}

static void a_second_run_is_refused_and_status_works_meanwhile(void **state)
{
    (void)state;
    assert_exits(
        2, TRAPPED
        "TRAP_FILE='*.tmp' TRAP_DOES=hang " FEATURES "out > first.log 2>&1 & "
        "until grep -q 'to do' first.log; do sleep 0.05; done; harrow status out --json; " FEATURES
        "out; status=$?; kill -9 $!; wait; exit $status");
    assert_contains(said, "\"pending\": 12");
    assert_contains(said, "\"running\": true");
    assert_contains(said, "in use by another run");
    assert_exits(0, FEATURES "out");
}

static void an_input_that_crashes_its_rank_is_set_aside(void **state)
{
    (void)state;
    const char *crashing = TRAPPED "TRAP_FILE='*/00.las' TRAP_DOES=crash";
    assert_exits(1, "%s " FEATURES "out --ranks 2", crashing);
    assert_contains(said, "00.las: set aside: its rank crashed");
    assert_counts(11, 0, 1);
    assert_exits(1, "%s " FEATURES "out", crashing);
    assert_exits(0, FEATURES "out --force");
}

static void an_input_that_hangs_its_rank_is_set_aside(void **state)
{
    (void)state;
    const char *hanging = TRAPPED "TRAP_FILE='*/00.las' TRAP_DOES=hang";
    const char *timeout = "--set unit_timeout=2";
    assert_exits(70, "%s TRAP_SKIP=1 " FEATURES "out %s", hanging, timeout);
    assert_exits(70, "%s " FEATURES "out %s", hanging, timeout);
    assert_contains(said, "trying it again by itself");
    assert_exits(1, "%s " FEATURES "out %s", hanging, timeout);
    assert_contains(said, "00.las: set aside: its rank hung");
    assert_counts(8, 3, 1);
    assert_exits(0, "touch tiles/00.las; " FEATURES "out");
    assert_as_if_fresh("out", "");
}

static void one_crash_or_any_kills_from_outside_condemn_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++)
        assert_exits(137, TRAPPED "TRAP_FILE='*/11.las' TRAP_DOES=9 " FEATURES "out");
    assert_exits(0, TRAPPED "TRAP_FILE='*.tmp' TRAP_DOES=crash TRAP_ONCE=sprung " FEATURES
                            "out --ranks 2");
    assert_contains(said, "trying it again by itself");
    assert_as_if_fresh("out", "");
}

static void thousands_of_overlapping_scans_are_refused_as_tiles(void **state)
{
    (void)state;
    size_t size;
    char *tile = read_file("tiles/00.las", &size);
    for (int i = 0; i < 1100; i++) {
        char *path = hr_format("tiles/copy-%d.las", i);
        write_file(path, tile, size);
        free(path);
    }
    free(tile);
    assert_exits(2, FEATURES "out");
    assert_contains(said, "set `halo: false`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tiles_test(a_broken_tile_leaves_its_neighbours_partial_until_repaired),
        tiles_test(a_file_that_is_no_tile_costs_only_itself),
        tiles_test(a_tile_in_another_crs_fails_alone),
        tiles_test(a_tile_listed_twice_is_pointed_out),
        tiles_test(other_people_s_files_are_never_replaced),
        tiles_test(a_name_too_long_for_its_result_fails_alone),
        tiles_test(bad_usage_runs_nothing),
        tiles_test(submit_warns_of_a_pattern_that_matches_nothing),
        tiles_test(signals_and_time_limits_stop_cleanly),
        tiles_test(a_short_time_limit_still_finishes_something),
        tiles_test(a_full_disk_stops_the_run_and_harms_nothing),
        tiles_test(a_second_run_is_refused_and_status_works_meanwhile),
        tiles_test(an_input_that_crashes_its_rank_is_set_aside),
        tiles_test(an_input_that_hangs_its_rank_is_set_aside),
        tiles_test(one_crash_or_any_kills_from_outside_condemn_nothing),
        tiles_test(thousands_of_overlapping_scans_are_refused_as_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
