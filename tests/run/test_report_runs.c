/* Which runs leave a report, and what becomes of the one that was there. */
#include <stdlib.h>
#include <string.h>

#include "tests/run/model_runs.h"

#define RUN FEATURES "out --device cpu "
#define PICTURE "data:image/jpeg;base64,/9j/"

static void assert_report(bool has, const char *words)
{
    char *page = read_file("out/report.html", NULL);
    if ((strstr(page, words) != NULL) != has)
        fail_msg("the report %s '%s'", has ? "lacks" : "has", words);
    free(page);
}

static int start_with_tiles(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_grid(3, 2);
    return 0;
}
#define tiles_test(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, start_with_tiles, leave_scratch_folder)

static void a_run_leaves_one_and_a_rerun_leaves_it_alone(void **state)
{
    (void)state;
    assert_exits(0, RUN "--dry-run && ! test -e out/report.html");
    assert_exits(0, RUN "--ranks 2");
    assert_report(true, "<b>6 of 6</b>");
    assert_report(true, PICTURE);
    assert_report(true, "<th>rank 1<td class=words>");
    assert_report(true, "tiles: points<td>12 k<");
    assert_report(false, "id=failures");
    assert_exits(0,
                 "ls -i out/report.html > before && " RUN "&& ls -i out/report.html | cmp before");

    assert_exits(0, "harrow report out");
    assert_report(true, "<th>rank 1<td class=words>");
    assert_exits(0,
                 "ls -i out/report.html > before && " RUN "&& ls -i out/report.html | cmp before");
    assert_exits(0, RUN "--force");
    assert_report(false, "rank 1");
    assert_exits(0, "! test -e out/.harrow/displaced && harrow verify out");
}

static void failures_are_named_until_they_are_repaired(void **state)
{
    (void)state;
    assert_exits(1, "cp tiles/21.las whole && truncate -s 3000 tiles/21.las && " RUN);
    assert_report(true, "<b>1 failed</b> the file is truncated");
    assert_report(true, "<title>21.las: failed</title>");
    assert_report(true, "partial</b> done without its broken neighbour");
    assert_exits(0, "mv whole tiles/21.las && " RUN);
    assert_report(false, "id=failures");
}

static void a_stopped_run_and_a_killed_one_say_so(void **state)
{
    (void)state;
    assert_exits(75, TRAPPED "TRAP_FILE='*.tmp' TRAP_DOES=10 " RUN "--threads 1");
    assert_report(true, "The run stopped early");
    assert_exits(0, "harrow report out");
    assert_report(true, "The run stopped early");
    assert_exits(0, RUN);
    assert_report(false, "The run stopped early");

    assert_exits(137, TRAPPED "TRAP_FILE='*.tmp' TRAP_DOES=9 " RUN "--set k=9");
    assert_exits(0, "harrow report out");
    assert_report(true, "The run stopped early");
    assert_report(true, "There is no timeline");
}

static void somebody_else_s_file_is_kept(void **state)
{
    (void)state;
    write_text_file("out/report.html", "<!doctype html>mine");
    assert_exits(0, RUN);
    assert_contains(said, "report.html is not as Harrow wrote it");
    assert_exits(0, "grep mine out/.harrow/displaced/1/report.html");
    assert_exits(0, "echo remark >> out/report.html && harrow report out");
    assert_exits(0, "grep remark out/.harrow/displaced/2/report.html");
    assert_report(false, "remark");
}

static void failing_to_write_it_is_only_a_warning(void **state)
{
    (void)state;
    assert_exits(0, TRAPPED "TRAP_FILE='*/whole-*' TRAP_DOES=full " RUN);
    assert_contains(said, "warning: cannot write");
    assert_exits(1, TRAPPED "TRAP_FILE='*/whole-*' TRAP_DOES=full harrow report out");
    assert_exits(0, RUN);
    assert_report(true, PICTURE);
    assert_exits(2, "harrow report tiles");
    assert_exits(2, "harrow report out --time soon");
}

static void what_is_missing_is_said(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& rm out/tiles/10.las.h5 out/.harrow/account && harrow report out");
    assert_report(true, "Some pictures are missing. <bdi>tiles/10.las.h5");
    assert_report(true, "There is no timeline");
    assert_report(true, "Time per step");
    assert_exits(0, RUN "--set keep=planarity");
    assert_report(true, "`keep` has left out xyz");
    assert_report(true, "Tiles by state");
}

static void folders_of_earlier_releases_get_one(void **state)
{
    (void)state;
    assert_exits(
        0, "set -e; for ledger in $(find " HARROW_SOURCE_DIR "/tests/run/stored -name ledger); "
           "do rm -rf out; cp -r ${ledger%%/.harrow/ledger} out; harrow report out; "
           "grep -q 'There is no timeline' out/report.html; grep -q '<img' out/report.html; done");
    assert_report(true, "inputs done");
}

static void gpu_use_is_measured(void **state)
{
    (void)state;
    assert_exits(0, "harrow-sim run lidar-features --input tiles --output out --device cuda");
    assert_exits(0, "grep -E '<b>[1-9][0-9]*%%</b> <span>GPU use' out/report.html >/dev/null");
    assert_exits(0, "grep -E '</small><td>[1-9][0-9.]* [KM]iB of' out/report.html >/dev/null");
    assert_report(true, "<path class=gpu");
}

static void boxes_stay_with_their_images(void **state)
{
    (void)state;
#ifndef HARROW_HAVE_ONNXRUNTIME
    skip();
#endif
    write_brightness_yolo("m.onnx", "N,3,32,32");
    write_brightening_pictures(6);
    assert_runs("detect: {model: m.onnx, threshold: 0.25}");
    assert_exits(0, "harrow report out && grep -o '[0-9].bmp</bdi> <span>' out/report.html | "
                    "cut -c1 | tr -d '\\n'");
    assert_string_equal(said + strlen(said) - 5, "\n3456");
    assert_report(true, "2.bmp</bdi></figcaption>");
}

#define PICTURES "harrow run image-preprocess --input in --output out --set size=16 "

static void another_input_of_the_same_size_is_not_shown(void **state)
{
    (void)state;
    write_brightening_pictures(3);
    assert_exits(0, PICTURES "&& touch -d 2001-01-01 in/1.bmp && harrow report out");
    assert_report(true, "<img alt=\"1.bmp");
    assert_exits(0, "cp in/3.bmp in/1.bmp && harrow report out");
    assert_report(true, "1.bmp: the input has changed since the run");
    assert_report(false, "<img alt=\"1.bmp");
}

static void a_run_in_which_all_fail_has_no_bottleneck(void **state)
{
    (void)state;
    write_text_file("in/1.jpg", "not a picture");
    assert_exits(1, PICTURES);
    assert_report(true, "<b>0 of 1</b>");
    assert_report(true, "it had no bottleneck");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tiles_test(a_run_leaves_one_and_a_rerun_leaves_it_alone),
        tiles_test(failures_are_named_until_they_are_repaired),
        tiles_test(a_stopped_run_and_a_killed_one_say_so),
        tiles_test(somebody_else_s_file_is_kept),
        tiles_test(failing_to_write_it_is_only_a_warning),
        tiles_test(what_is_missing_is_said),
        scratch_test(folders_of_earlier_releases_get_one),
        scratch_test(boxes_stay_with_their_images),
        scratch_test(another_input_of_the_same_size_is_not_shown),
        scratch_test(a_run_in_which_all_fail_has_no_bottleneck),
        tiles_test(gpu_use_is_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
