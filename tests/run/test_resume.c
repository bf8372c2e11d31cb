/* The same command again redoes just what changed. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/run/runs.h"

static int start_finished(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_grid(4, 3);
    return shell(FEATURES "out");
}
#define finished_test(test)                                                                        \
    cmocka_unit_test_setup_teardown(test, start_finished, leave_scratch_folder)

static void assert_redoes(long expected, const char *options)
{
    assert_exits(0, FEATURES "out %s", options);
    assert_int_equal(figure("out", "processed"), expected);
    assert_int_equal(figure("out", "pending"), 0);
}

static void how_it_is_run_redoes_nothing(void **state)
{
    (void)state;
    assert_redoes(0, "--ranks 3 --threads 2 --memory 5M --set simd=plain --set features.k=20");
    assert_int_equal(figure("out", "skipped"), 12);
    assert_int_equal(figure("out", "decodes"), 0);
    assert_exits(0, "touch tiles/11.las out/tiles/00.las.h5");
    assert_redoes(0, "");
}

static void a_copied_or_moved_folder_redoes_nothing(void **state)
{
    (void)state;
    const char *moves[] = {
        "mkdir a && cp -r tiles out a && cd a && " FEATURES
        "out && mv out/.harrow/ledger ../out/.harrow",
        "mkdir b && mv tiles b/elsewhere && harrow run lidar-features --input b/elsewhere --output "
        "out",
        "mv out b/moved && harrow run lidar-features --input b/elsewhere --output b/moved && mv "
        "b/moved out",
    };
    for (size_t i = 0; i < HR_COUNT_OF(moves); i++) {
        assert_exits(0, "%s", moves[i]);
        assert_int_equal(figure("out", "skipped"), 12);
        assert_int_equal(figure("out", "decodes"), 0);
    }
}

static void a_changed_new_or_removed_tile_redoes_its_neighbours(void **state)
{
    (void)state;
    write_grid_tile("tiles/00.las", 0, 0, 1, (tile_style){0});
    assert_exits(0, FEATURES "out --dry-run");
    assert_contains(said, "tiles/00.las: the input changed");
    assert_contains(said, "tiles/11.las: a neighbour changed");
    assert_contains(said, "4 to run; halo 10 m");
    assert_int_equal(figure("out", "done"), 12);
    assert_redoes(4, "");

    write_grid_tile("tiles/40.las", 4, 0, 0, (tile_style){0});
    assert_redoes(3, "--ranks 2");
    assert_as_if_fresh("out", "");

    assert_exits(0, "rm tiles/02.las");
    assert_redoes(3, "");
    assert_int_equal(figure("out", "vanished"), 1);
    assert_exits(0, "test -f out/tiles/02.las.h5");
    assert_redoes(0, "--prune");
    assert_as_if_fresh("out", "");
}

static void swapped_tiles_of_one_size_and_date_are_noticed(void **state)
{
    (void)state;
    assert_exits(0, "touch -d 2020-01-01 tiles/*");
    assert_redoes(0, "");
    assert_exits(0, "cd tiles && mv 00.las aside && mv 32.las 00.las && mv aside 32.las");
    assert_redoes(2, "");
    write_grid_tile("other.las", 0, 2, 1, (tile_style){0});
    assert_exits(0, "touch -d 2020-01-01 other.las && cp -p other.las tiles/02.las");
    assert_redoes(4, "");
    assert_as_if_fresh("out", "");
}

static void a_tile_replaced_during_a_run_is_redone_whole(void **state)
{
    (void)state;
    double *xyz = scatter_points((hr_box){{0, 0}, {40, 40}}, 3000, 1);
    write_tile("tiles/late.las", xyz, 2000, (tile_style){0});
    write_tile("longer.las", xyz, 3000, (tile_style){0});
    free(xyz);
    assert_exits(1,
                 TRAPPED "TRAP_FILE='*/late.las' TRAP_SKIP=1 TRAP_DOES=%d " FEATURES "out & "
                         "until grep -q stopped /proc/$!/status; do sleep 0.02; done; "
                         "cp longer.las tiles/late.las; kill -CONT $!; wait $!",
                 SIGSTOP);
    assert_contains(said, "it changed during the run");
    assert_redoes(1, "");
    assert_as_if_fresh("out", "");
}

static void a_forced_run_that_stops_at_once_is_resumed(void **state)
{
    (void)state;
    assert_exits(75, "touch tiles/*; " FEATURES "out --force --time-limit 0.001");
    assert_contains(said, "the same command without --force");
    assert_redoes(12, "");
}

static void a_changed_option_or_force_redoes_everything(void **state)
{
    (void)state;
    assert_exits(0, FEATURES "out --set k=12 --dry-run");
    assert_contains(said, "an option, a companion file or a step's version changed");
    assert_redoes(12, "--set k=12");
    assert_redoes(12, "--set k=12 --set dtype=float16");
    assert_redoes(12, "--set k=12 --set dtype=float16 --force");
}

static void a_missing_or_damaged_result_is_redone(void **state)
{
    (void)state;
    const char *flip = "printf x | dd bs=1 seek=70000 conv=notrunc of=out/tiles";
    assert_exits(
        0, "rm out/tiles/00.las.h5 && truncate -s 9000 out/tiles/11.las.h5 && %s/22.las.h5", flip);
    assert_exits(0, "truncate -s 100 out/index.h5");
    assert_redoes(3, "");
    assert_as_if_fresh("out", "");

    /* As a failing disk would: with the same size and date. */
    assert_exits(
        0, "touch -r out/tiles/30.las.h5 date && %s/30.las.h5 && touch -r date out/tiles/30.las.h5",
        flip);
    assert_exits(1, "cp out/tiles/31.las.h5 out/tiles/32.las.h5; harrow verify out");
    assert_contains(said, "tiles/30.las.h5: ");
    assert_contains(said, "tiles/32.las.h5: it is the result of another input");
    assert_redoes(2, "");
    assert_exits(0, "harrow verify out");
}

static void verify_notices_an_earlier_result_put_back(void **state)
{
    (void)state;
    assert_exits(0, "cp -p out/tiles/11.las.h5 earlier");
    assert_redoes(12, "--set k=12");
    assert_exits(1, "cp -p earlier out/tiles/11.las.h5; harrow verify out");
    assert_contains(said, "11.las.h5: it was made with other options");
    assert_redoes(1, "--set k=12");
}

static void a_file_put_in_a_result_s_place_is_kept(void **state)
{
    (void)state;
    assert_exits(0, "echo one > out/tiles/11.las.h5; echo two > out/index.h5");
    assert_exits(0, FEATURES "out --dry-run && test ! -e out/.harrow/displaced");
    assert_redoes(1, "");
    assert_exits(0, "rm out/tiles/11.las.h5; mkdir out/tiles/11.las.h5; "
                    "echo three > out/tiles/11.las.h5/notes");
    assert_exits(0, FEATURES "out --set only=00.las && test -d out/tiles/11.las.h5");
    assert_redoes(1, "");
    assert_exits(0, "cd out/.harrow/displaced; cat 1/tiles/11.las.h5 1/index.h5 2/tiles/*/notes");
    assert_string_equal(said, "one\ntwo\nthree\n");
    assert_as_if_fresh("out", "");
}

static void a_lost_ledger_is_rebuilt_from_the_results(void **state)
{
    (void)state;
    assert_exits(2, "rm -r out/.harrow; harrow status out");
    assert_redoes(0, "");
    assert_exits(2, "truncate -s 700 out/.harrow/ledger; harrow verify out");
    assert_contains(said, "a damaged ledger");
    assert_redoes(0, "");
    assert_int_equal(figure("out", "done"), 12);
}

static void a_lost_ledger_forgets_no_neighbour_root_or_vanished_input(void **state)
{
    (void)state;
    write_grid_tile("tiles/east/40.las", 4, 0, 0, (tile_style){0});
    write_grid_tile("tiles/far.las", 9, 9, 0, (tile_style){0});
    assert_redoes(4, "");
    const char *losses[] = {"rm -r out/.harrow tiles/far.las",
                            "truncate -s 700 out/.harrow/ledger"};
    for (size_t i = 0; i < HR_COUNT_OF(losses); i++) {
        assert_exits(0, "%s; harrow run lidar-features --input tiles/east --output out", losses[i]);
        assert_true(figure("out", "processed") == 0 && figure("out", "done") == 13 &&
                    figure("out", "vanished") == 1);
    }
    assert_redoes(0, "--prune");
    assert_as_if_fresh("out", "");
}

static void a_run_over_a_few_inputs_leaves_the_others(void **state)
{
    (void)state;
    assert_exits(0, "harrow run lidar-features --input tiles/11.las --output out --force");
    assert_contains(said, "halos also come from inputs of earlier runs");
    assert_int_equal(figure("out", "processed"), 1);
    assert_exits(0, "harrow run lidar-features --input tiles/11.las --output out --prune");
    assert_int_equal(figure("out", "done"), 12);
    assert_as_if_fresh("out", "");
}

static void the_first_run_s_root_is_remembered(void **state)
{
    (void)state;
    write_grid_tile("tiles/north/far.las", 9, 9, 0, (tile_style){0});
    assert_exits(0, "harrow run lidar-features --input 'tiles/north/*.las' --output out");
    assert_exits(0, "test -f out/tiles/north/far.las.h5");
    write_grid_tile("other/else.las", 7, 7, 0, (tile_style){0});
    assert_exits(2, "harrow run lidar-features --input other --output out");
    assert_contains(said, "already has results for the inputs in");
    assert_exits(2, "cp tiles/11.las other; harrow run lidar-features --input other --output out");
    assert_contains(said, "such as 00.las, and ");
    assert_exits(0, "mv tiles moved; harrow run lidar-features --input moved/north --output out");
    assert_true(figure("out", "processed") == 0 && figure("out", "done") == 13);
}

static void pruning_most_results_needs_force(void **state)
{
    (void)state;
    assert_exits(2, "rm tiles/[012]*; echo mine > out/tiles/notes.h5; " FEATURES "out --prune");
    assert_contains(said, "9 of the 12 results");
    assert_exits(0, FEATURES "out --prune --force --dry-run && test -f out/tiles/00.las.h5");
    assert_redoes(3, "--prune --force");
    assert_exits(0, "ls out/tiles");
    assert_string_equal(said, "30.las.h5\n31.las.h5\n32.las.h5\nnotes.h5\n");
}

static void files_still_being_copied_are_left_alone(void **state)
{
    (void)state;
    write_grid_tile("whole.las", 4, 0, 0, (tile_style){0});
    assert_exits(0, "touch -d '1 hour ago' tiles/*; head -c 9000 whole.las > tiles/40.las");
    assert_exits(0, FEATURES "out --set settle=600");
    assert_true(figure("out", "pending") == 1 && figure("out", "done") == 12 &&
                figure("out", "decodes") == 0);
    assert_exits(0, "cp whole.las tiles/40.las; touch -d '1 hour ago' tiles/40.las");
    assert_redoes(3, "--set settle=600");
}

static void stats_follow_the_inputs_without_decoding_the_rest(void **state)
{
    (void)state;
    const char *stats = "--set 'steps=[features, stats]'";
    assert_redoes(12, stats);
    write_grid_tile("tiles/99.las", 9, 9, 0, (tile_style){0});
    assert_redoes(1, stats);
    assert_int_equal(figure("out", "decodes"), 1);
    assert_exits(0, "rm out/index.h5");
    assert_redoes(0, stats);
    assert_as_if_fresh("out", stats);
}

static void pipelines_share_a_folder_and_leave_each_other_alone(void **state)
{
    (void)state;
    write_text_file("job.yaml",
                    "output: out\npipelines:\n"
                    "  coarse: {lidar: tiles/0*.las, steps: [{features: {k: 40}}, stats]}\n"
                    "  bare: {lidar: tiles/3*.las, steps: [stats]}\n");
    assert_exits(0, "harrow run job.yaml --ranks 2 && cp -r out before");
    assert_true(figure("out", "processed") == 6 && figure("out", "done") == 18);
    assert_redoes(12, "--force");
    assert_exits(0, "harrow diff before out");
}

static void a_dry_run_writes_nothing(void **state)
{
    (void)state;
    assert_exits(0, FEATURES "new --dry-run && test ! -e new");
    assert_contains(said, "tiles/32.las: new");
    assert_contains(said, "output size 1.67 MiB");
}

/* stored/ holds a folder in each released format. Never regenerate one. */
static void folders_of_earlier_releases_are_whole_and_up_to_date(void **state)
{
    (void)state;
    const struct {
        const char *name;
        long done;
    } folders[] = {{"format-1", 3}, {"ledger-2", 5}};
    for (size_t i = 0; i < HR_COUNT_OF(folders); i++) {
        assert_exits(0,
                     "rm -rf out fresh; cp -r '" HARROW_SOURCE_DIR
                     "/tests/run/stored/%s/.' . && harrow verify out",
                     folders[i].name);
        assert_true(figure("out", "done") == folders[i].done && figure("out", "failed") == 1);
        assert_exits(1, "harrow run job.yaml");
        assert_int_equal(figure("out", "skipped"), folders[i].done);
        assert_exits(0, "harrow run job.yaml --output fresh; harrow diff out fresh");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        finished_test(how_it_is_run_redoes_nothing),
        finished_test(a_copied_or_moved_folder_redoes_nothing),
        finished_test(a_changed_new_or_removed_tile_redoes_its_neighbours),
        finished_test(swapped_tiles_of_one_size_and_date_are_noticed),
        finished_test(a_tile_replaced_during_a_run_is_redone_whole),
        finished_test(a_forced_run_that_stops_at_once_is_resumed),
        finished_test(a_changed_option_or_force_redoes_everything),
        finished_test(a_missing_or_damaged_result_is_redone),
        finished_test(verify_notices_an_earlier_result_put_back),
        finished_test(a_file_put_in_a_result_s_place_is_kept),
        finished_test(a_lost_ledger_is_rebuilt_from_the_results),
        finished_test(a_lost_ledger_forgets_no_neighbour_root_or_vanished_input),
        finished_test(a_run_over_a_few_inputs_leaves_the_others),
        finished_test(the_first_run_s_root_is_remembered),
        finished_test(pruning_most_results_needs_force),
        finished_test(files_still_being_copied_are_left_alone),
        finished_test(stats_follow_the_inputs_without_decoding_the_rest),
        finished_test(pipelines_share_a_folder_and_leave_each_other_alone),
        finished_test(a_dry_run_writes_nothing),
        scratch_test(folders_of_earlier_releases_are_whole_and_up_to_date),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
