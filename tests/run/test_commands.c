/* What all commands have in common. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/run/runs.h"

static void a_command_is_explained_or_suggested(void **state)
{
    (void)state;
    assert_exits(0, "harrow help status");
    assert_contains(said, "usage: harrow status");
    assert_exits(2, "harrow stauts");
    assert_contains(said, "did you mean 'status'?");
}

static void the_shipped_jobs_are_listed_and_can_be_copied(void **state)
{
    (void)state;
    assert_exits(0, "harrow jobs");
    assert_contains(said, "\n  lidar-ground\n      Ground points, ");
    assert_exits(0,
                 "harrow jobs lidar-ground | cmp - " HARROW_SOURCE_DIR "/jobs/lidar-ground.yaml");
    assert_exits(2, "harrow jobs lidar-grund");
    assert_contains(said, "did you mean 'lidar-ground'?");
    assert_exits(0, "harrow steps tum");
    assert_contains(said, "--set export=tum");
}

static void a_slip_on_the_command_line_gets_its_remedy(void **state)
{
    (void)state;
    write_grid(2, 1);
    assert_exits(2, "harrow run lidar-features -i tiles");
    assert_contains(said, "did you mean '--input'?");
    assert_exits(2, FEATURES "out --export=laz");
    assert_contains(said, "--set export=VALUE");
    assert_exits(2, FEATURES "tiles/00.las");
    assert_contains(said, "00.las is not a folder");
    assert_exits(2, "harrow run lidar-features tiles");
    assert_contains(said, "inputs follow --input");
    assert_exits(0, "harrow submit --print --input tiles/*.las lidar-features --output out");
    assert_exits(0, "harrow run --input tiles/*.las lidar-features --output out");
    assert_int_equal(figure("out", "done"), 2);
    assert_null(strstr(said, "replaces"));
    assert_exits(2, "harrow export out/tiles/00.las.h5 --to csv --output csv");
    assert_contains(said, "lies in one: ");
    assert_exits(0, "harrow run lidar-ground --input tiles --output out --dry-run");
    assert_contains(said, "this replaces 2 results");
}

static void data_of_another_kind_is_pointed_to_its_source(void **state)
{
    (void)state;
    write_grid(1, 1);
    assert_exits(2, "harrow run image-preprocess --input tiles --output a");
    assert_contains(said, "00.las is for the source 'lidar', and this pipeline reads 'images'");
    assert_exits(1, "harrow run keypoint-metrics --input tiles/00.las --output b");
    assert_contains(said, "`harrow jobs` lists");
    assert_exits(2, "mkdir -p runs/one && touch runs/one/one_0.mcap && "
                    "harrow run stereo-frames --input runs/one --output c");
    assert_contains(said, "give --set bag=PATTERN");
    assert_exits(2, "harrow run stereo-frames --input runs --output c --set topic=/left");
    assert_contains(said, "'topic' is an option of the source 'bag'");
}

static void a_missing_second_camera_or_calibration_is_named(void **state)
{
    (void)state;
    assert_exits(1, "harrow sample s --grid 1x1 --tile-size 10 && mkdir left && "
                    "cp \"$(ls s/images/* | head -n 1)\" left && "
                    "harrow run stereo-frames --input left --output out");
    assert_contains(said, "its option 'right': ");
    assert_exits(
        0, "cp -r left right && harrow run stereo-frames --input left --output out --dry-run");
    assert_contains(said, "give no depth");
    assert_contains(said, ", 1 frame; ");
}

static void output_that_is_lost_is_a_failure(void **state)
{
    (void)state;
    assert_exits(1, "harrow steps --markdown >/dev/full");
    assert_contains(said, "cannot write to standard output");
    assert_exits(1, "harrow --version >/dev/full");
}

static void commands_agree_on_a_path_through_a_link(void **state)
{
    (void)state;
    assert_exits(0, "mkdir -p far/inner && ln -s far/inner link && "
                    "harrow sample link/../town --grid 1x1 --tile-size 10 && "
                    "harrow run link/../town/job.yaml --output link/../out && "
                    "harrow status link/../out && harrow verify link/../out && "
                    "test -f far/out/index.h5 && test ! -e out && test ! -e town");
}

/* Signal 0 does nothing, so the trap only slows each opening of a tile. */
static void a_terminal_gets_a_bar_that_never_wraps(void **state)
{
    (void)state;
    write_grid(4, 1);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    assert_exits(0,
                 TRAPPED "TRAP_FILE='*.las' TRAP_DOES=0 " FEATURES
                         "out --threads 1 --set halo=false 2>%s",
                 ptsname(terminal));
    char shown[1 << 16] = "";
    size_t size = 0;
    for (ssize_t got; (got = read(terminal, shown + size, sizeof shown - 1 - size)) > 0;)
        size += (size_t)got;
    close(terminal);
    assert_contains(shown, "\r\033[K\033[?7l[#####");
    assert_contains(shown, " points/s, ");
    assert_contains(shown, " left\033[?7h\r\033[K");
    assert_contains(shown, "\033[Kharrow: 4 done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_command_is_explained_or_suggested),
        scratch_test(the_shipped_jobs_are_listed_and_can_be_copied),
        scratch_test(a_slip_on_the_command_line_gets_its_remedy),
        scratch_test(data_of_another_kind_is_pointed_to_its_source),
        scratch_test(a_missing_second_camera_or_calibration_is_named),
        scratch_test(output_that_is_lost_is_a_failure),
        scratch_test(commands_agree_on_a_path_through_a_link),
        scratch_test(a_terminal_gets_a_bar_that_never_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
