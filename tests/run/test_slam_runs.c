/* slam in whole runs: accuracy, lost tracking, and what may and may not change its results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tests/run/runs.h"
#include "tests/support/drives.h"

enum { MOST_FRAMES = 100, PICTURE_BYTES = 3 * DRIVE_HEIGHT * DRIVE_WIDTH };

#define RUN "harrow run job.yaml "
#define PIPELINE(name, keys)                                                                       \
    "  " name ": {frames: left, frame_rate: 10, segment: 1.2, calibration: calib.txt, " keys       \
    "steps: [{slam: {features: 300}}]}\n"

static const char *const pipelines[] = {"stereo", "mono"};

typedef struct {
    int frames;
    double metres, degrees; /* forward and to the right, into each of them */
} leg;

static hr_scene_pose truth[MOST_FRAMES];

/* The legs end with one of no frames. */
static void write_drive_in(hr_scene_settings settings, const leg *legs, drive_spoiler *spoil)
{
    size_t count = 0;
    double x = 0, z = 0, yaw = 0;
    for (; legs->frames > 0; legs++)
        for (int i = 0; i < legs->frames; i++) {
            yaw += count ? legs->degrees * M_PI / 180 : 0;
            x += count ? legs->metres * sin(yaw) : 0;
            z += count ? legs->metres * cos(yaw) : 0;
            truth[count++] = (hr_scene_pose){
                {cos(yaw), 0, sin(yaw), x, 0, 1, 0, 0, -sin(yaw), 0, cos(yaw), z, 0, 0, 0, 1}};
        }
    write_drive_along(settings, truth, count, spoil);
    write_text_file("job.yaml", "output: out\npipelines:\n" PIPELINE("stereo", "right: right, ")
                                    PIPELINE("mono", ""));
}

static void write_drive(const leg *legs, drive_spoiler *spoil)
{
    write_drive_in(drive_settings(), legs, spoil);
}

/* As runs of initials, such as "t20 l3 d10". A pose must be NaN just where tracking is lost. */
static void assert_states(const char *pipeline, const char *expected)
{
    size_t rows = 0;
    double *states = drive_column(pipeline, "frames", "tracking", &rows);
    double *poses = drive_column(pipeline, "frames", "pose", &rows);
    double *pieces = drive_column(pipeline, "frames", "piece", &rows);
    char text[4 * MOST_FRAMES] = "";
    for (size_t row = 0, first = 0; row < rows; row++) {
        for (size_t i = 0; i < 16; i++)
            assert_int_equal(!isnan(poses[16 * row + i]), states[row] != 0);
        assert_int_equal((int)fmin(pieces[row], 1), states[row] == 0 ? -1 : states[row] == 2);
        if (row + 1 < rows && states[row + 1] == states[row])
            continue;
        sprintf(text + strlen(text), "%s%c%zu", first ? " " : "", "ltdr"[(int)states[row]],
                row + 1 - first);
        first = row + 1;
    }
    assert_string_equal(text, expected);
    free(pieces);
    free(poses);
    free(states);
}

/* Where the frame truly is, and which way it faces, as seen from the frame `origin`. */
static void seen_from(size_t origin, size_t frame, double place[3], double *sine)
{
    const double *a = truth[origin].m, *b = truth[frame].m;
    for (int i = 0; i < 3; i++)
        place[i] = a[i] * (b[3] - a[3]) + a[8 + i] * (b[11] - a[11]);
    *sine = a[0] * b[2] + a[8] * b[10];
}

/* The frames from `origin` to `end` that are not lost. One camera's are scaled first. */
static void assert_path(const char *pipeline, size_t origin, size_t end, double metres)
{
    size_t rows = 0;
    double *poses = drive_column(pipeline, "frames", "pose", &rows), place[3], sine;
    double along = 1e-12, squares = 1e-12;
    for (size_t row = origin; row < end && hr_equal(pipeline, "mono"); row++) {
        seen_from(origin, row, place, &sine);
        for (size_t i = 0; i < 3 && !isnan(poses[16 * row]); i++) {
            along += place[i] * poses[16 * row + 4 * i + 3];
            squares += pow(poses[16 * row + 4 * i + 3], 2);
        }
    }
    for (size_t row = origin; row < end; row++) {
        const double *m = poses + 16 * row, scale = along / squares;
        seen_from(origin, row, place, &sine);
        double off = hypot(hypot(scale * m[3] - place[0], scale * m[7]), scale * m[11] - place[2]);
        if (!isnan(m[0]) && !(off <= metres && fabs(m[2] - sine) < 0.015))
            fail_msg("%s: frame %zu is %g m and %g rad out", pipeline, row, off, m[2] - sine);
    }
    free(poses);
}

static void assert_both(const char *states, size_t origin, size_t end, double metres)
{
    for (size_t i = 0; i < HR_COUNT_OF(pipelines); i++) {
        assert_states(pipelines[i], states);
        assert_path(pipelines[i], origin, end, metres * (i ? 3 : 1));
    }
}

/* The hall's floor is 1.5 m down and its ceiling 3.5 m up. */
static void assert_map_is_in_the_hall(void)
{
    size_t count = 0, inside = 0, on_floor = 0;
    double *xyz = drive_column("stereo", "map", "xyz", &count);
    for (size_t i = 0; i < count; i++) {
        inside += xyz[3 * i + 1] > -3.7 && xyz[3 * i + 1] < 1.6;
        on_floor += fabs(xyz[3 * i + 1] - 1.5) < 0.05;
    }
    assert_true(count > 200 && inside > count * 95 / 100 && on_floor > count / 10);
    free(xyz);
}

static void only_the_segment_length_changes_the_poses(void **state)
{
    (void)state;
    write_drive((leg[]){{37, 0.2, 1.5}, {0}}, NULL);
    assert_exits(0, RUN "--threads 1");
    assert_both("t37", 0, 37, 0.04);
    assert_map_is_in_the_hall();
    assert_exits(0, RUN "--output ranks --ranks 3 --set batch=5 && harrow diff out ranks");
    assert_true(figure("ranks", "exchanged_bytes") > 0);
    assert_int_equal(figure("ranks", "decodes"), 8);
    assert_exits(0, RUN "--output plain --set simd=plain --set batch=1 && harrow diff out plain");
    assert_exits(137, TRAPPED "TRAP_FILE='*/parts/*.2.0.0' TRAP_DOES=9 " RUN
                              "--output killed --threads 1");
    assert_exits(0, RUN "--output killed && harrow diff out killed");

    assert_exits(0, RUN "--set batch=3");
    assert_int_equal(figure("out", "processed"), 0);
    assert_exits(0, RUN "--set slam.loops=false");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_exits(0, RUN "--set slam.loops=false --set segment=1h");
    assert_int_equal(figure("out", "decodes"), 2);
    assert_both("t37", 0, 37, 0.04);
    assert_exits(0, RUN "--set segment=0.1");
    assert_states("stereo", "t37");
    assert_path("stereo", 0, 37, 0.1);
}

static void blank_a_seam(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    (void)view;
    memset(rgb, 0, frame == 4 ? PICTURE_BYTES : 0);
}

static void recordings_that_exceed_the_memory_take_turns(void **state)
{
    (void)state;
    write_drive((leg[]){{13, 0.2, 1.5}, {0}}, NULL);
    assert_exits(0, RUN "--set features=1500 --output roomy");
    assert_null(strstr(said, "--memory"));
    assert_exits(0, RUN "--set features=1500 --threads 3 --memory 1M && harrow diff out roomy");
    assert_contains(said, "left: finishing it takes about 1.26 MiB, which is more than --memory");
}

static void the_device_gives_the_same_bits(void **state)
{
    (void)state;
    write_drive((leg[]){{6, 0.3, 1.5}, {0}}, blank_a_seam);
#define SMALL "job.yaml --set segment=0.2 --set slam.features=100 "
    assert_exits(0, "harrow run " SMALL);
    assert_states("stereo", "t4 l1 t1");
    assert_exits(0, "HARROW_SIM_FAIL_ALLOC=30 harrow-sim run " SMALL
                    "--device cuda --output sim && harrow diff out sim");
}

static void other_steps_share_its_seams(void **state)
{
    (void)state;
    write_drive((leg[]){{14, 0.2, 1}, {0}}, NULL);
    assert_exits(0, RUN "--set steps=[slam] --set keep=pose --output slam");
    assert_exits(0, RUN "--set steps=[motion] --set keep=motion --output motion");
    assert_exits(0, RUN "--set steps=[motion,slam] --set keep=pose,motion --ranks 2");
    size_t rows = 0;
    double *both[] = {drive_column("stereo", "frames", "pose", &rows),
                      drive_column("stereo", "frames", "motion", &rows)};
    for (size_t i = 0; i < HR_COUNT_OF(both); i++) {
        assert_exits(0, "rm -r out && mv %s out", i ? "motion" : "slam");
        double *alone = drive_column("stereo", "frames", i ? "motion" : "pose", &rows);
        assert_memory_equal(both[i], alone, rows * (i ? 1 : 16) * sizeof *alone);
        free(alone);
        free(both[i]);
    }
}

static void blank_and_garble(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    hr_random random = {2 * frame + view};
    if (frame < 2 || frame == 15 || frame == 16)
        memset(rgb, 0, PICTURE_BYTES);
    for (size_t i = 0; frame == 20 && i < PICTURE_BYTES; i++)
        rgb[i] = (uint8_t)hr_random_bits(&random);
}

static void a_short_gap_is_marked_and_bridged(void **state)
{
    (void)state;
    write_drive((leg[]){{30, 0.2, 1}, {0}}, blank_and_garble);
    assert_exits(0, RUN "--set slam.loops=false");
    assert_both("l2 t13 l2 t3 l1 t9", 2, 30, 0.04);
}

static void blank_and_garble_seams(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    if (frame >= 11 && frame <= 13)
        blank_and_garble(0, view, rgb);
    if (frame == 24 || frame == 25)
        blank_and_garble(20, frame % 2 ? view : !view, rgb);
}

static void a_gap_that_covers_seams_is_bridged(void **state)
{
    (void)state;
    write_drive((leg[]){{32, 0.2, 1}, {0}}, blank_and_garble_seams);
    assert_exits(0, RUN "--set slam.loops=false");
    assert_both("t11 l3 t10 l2 t6", 0, 32, 0.04);
    assert_exits(0, RUN "--set slam.loops=false --set batch=1 --ranks 2 --output ranks && "
                        "harrow diff out ranks");
    assert_exits(0, RUN "--set slam.loops=false --set segment=0.2 --force");
    assert_states("stereo", "t11 l3 t10 l2 t6");
    assert_path("stereo", 0, 32, 0.1);
}

static void darken(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    if (frame >= 15 && frame < 23)
        blank_and_garble(0, view, rgb);
}

/* It comes out of the dark one repeat further on, and sees what it last saw. */
static void a_copy_of_the_last_view_does_not_bridge_a_gap(void **state)
{
    (void)state;
    hr_scene_settings settings = drive_settings();
    settings.repeat = 2;
    write_drive_in(settings, (leg[]){{33, 0.22, 0}, {0}}, darken);
    assert_exits(0, RUN "--set slam.loops=false");
    assert_both("t15 l8 d10", 0, 15, 0.04);
}

static void a_camera_that_stopped_in_the_dark_is_joined(void **state)
{
    (void)state;
    write_drive((leg[]){{15, 0.3, 0}, {9, 0, 0}, {10, 0.3, 0}, {0}}, darken);
    assert_exits(0, RUN);
    assert_both("t15 l8 t11", 0, 34, 0.06);
}

static void a_pair_tracks_on_disparities_of_under_a_pixel(void **state)
{
    (void)state;
    hr_scene_settings settings = drive_settings();
    settings.camera.baseline = 0.03;
    write_drive_in(settings, (leg[]){{12, 0.2, 1}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_states("stereo", "t12");
    assert_path("stereo", 0, 12, 0.25);
}

static void dim(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    (void)frame, (void)view;
    for (size_t i = 0; i < PICTURE_BYTES; i++)
        rgb[i] /= 14;
}

static void a_dim_drive_keeps_its_corners(void **state)
{
    (void)state;
    write_drive((leg[]){{12, 0.2, 1}, {0}}, dim);
    assert_exits(0, RUN);
    assert_both("t12", 0, 12, 0.08);
    size_t count = 0;
    free(drive_column("stereo", "map", "frame", &count));
    if (count < 200)
        fail_msg("the map has only %zu points", count);
}

static void a_cut_starts_a_piece_of_its_own(void **state)
{
    (void)state;
    write_drive((leg[]){{16, 0.2, 1}, {1, 6, 120}, {15, 0.2, 1}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_both("t16 d16", 0, 16, 0.04);
    assert_both("t16 d16", 16, 32, 0.04);
}

static void a_standing_camera_stays_put_and_keeps_its_scale(void **state)
{
    (void)state;
    write_drive((leg[]){{8, 0, 0}, {12, 0.2, 0}, {18, 0, 0}, {10, 0.2, 1}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_both("t48", 0, 48, 0.025);
}

static void one_camera_says_when_turning_has_cost_it_its_scale(void **state)
{
    (void)state;
    write_drive((leg[]){{10, 0, 4}, {10, 0.25, 0}, {22, 0, 5}, {12, 0.25, 0}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_states("stereo", "t54");
    assert_path("stereo", 0, 54, 0.04);
    assert_path("mono", 0, 42, 0.1);
    size_t rows = 0;
    double *states = drive_column("mono", "frames", "tracking", &rows);
    assert_true(states[30] == 1 && states[rows - 1] == 3);
    free(states);
}

/* It crosses close by, and hides over half of the view. */
static void paint_lorry(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    int left = DRIVE_WIDTH - 8 * ((int)frame - 10) - (view == HR_RIGHT_VIEW ? 12 : 0);
    for (int y = 20; y < DRIVE_HEIGHT - 15; y++)
        for (int x = HR_MAX(left, 0); x < HR_MIN(left + 150, DRIVE_WIDTH); x++) {
            hr_random square = {(uint64_t)(y / 5 * 1000 + (x - left) / 5)};
            memset(rgb + 3 * (y * DRIVE_WIDTH + x), (uint8_t)hr_random_bits(&square), 3);
        }
}

static void a_passing_lorry_does_not_move_the_camera(void **state)
{
    (void)state;
    write_drive((leg[]){{10, 0.2, 0}, {34, 0, 0}, {0}}, paint_lorry);
    assert_exits(0, RUN);
    assert_states("stereo", "t44");
    assert_path("stereo", 0, 44, 0.04);
    assert_path("mono", 0, 44, 0.1);
}

static void a_lorry_does_not_start_one_cameras_map(void **state)
{
    (void)state;
    write_drive((leg[]){{54, 0, 0}, {12, 0.2, 0}, {0}}, paint_lorry);
    assert_exits(0, RUN);
    assert_states("mono", "t66");
    assert_path("mono", 0, 66, 0.1);
}

static void what_it_cannot_work_with_is_named(void **state)
{
    (void)state;
    write_drive((leg[]){{1, 0, 0}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_both("t1", 0, 1, 0);
    assert_exits(2, RUN "--set calibration=null");
    assert_contains(said, "give the source a `calibration`");
    assert_exits(1, "sed -i 2d calib.txt && " RUN);
    assert_int_equal(figure("out", "failed"), 1);
}

static void a_wrong_rig_is_warned_of(void **state)
{
    (void)state;
    write_drive((leg[]){{5, 0.2, 0}, {0}}, NULL);
    assert_exits(0, RUN);
    assert_null(strstr(said, "warning"));
    assert_exits(0, "mv left other && mv right left && mv other right && " RUN);
    assert_contains(said, "lost 5 of its 5 frames: their left and right pictures do not match");
    assert_states("stereo", "l5");
    assert_exits(0, "echo 'P0: 99 0 400 0 0 99 300 0 0 0 1 0' > calib.txt && "
                    "echo 'P1: 99 0 400 -9 0 99 300 0 0 0 1 0' >> calib.txt && " RUN);
    assert_contains(said, "another size of picture");
}

static void a_real_drive_ends_near_the_truth(void **state)
{
    (void)state;
    char *folder = real_data_or_skip("vision/odometry/kitti05_turn");
    char *poses = hr_format("%s/poses.txt", folder), *text = read_file(poses, NULL), *next = text;
    double end[12];
    for (int i = 0; i < 60 * 12; i++)
        end[i % 12] = strtod(next, &next);
    assert_exits(0,
                 "harrow run visual-slam --input %s/left.mp4 --output out && "
                 "mv out/slam/left.mp4.h5 out/slam/left.h5",
                 folder);
    size_t rows = 0;
    double *found = drive_column("slam", "frames", "pose", &rows), *m = found + 16 * (rows - 1);
    assert_true(hypot(hypot(m[3] - end[3], m[7] - end[7]), m[11] - end[11]) < 0.015 * 28.1);
    free(found);
    free(text);
    free(poses);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_the_segment_length_changes_the_poses),
        scratch_test(recordings_that_exceed_the_memory_take_turns),
        scratch_test(the_device_gives_the_same_bits),
        scratch_test(other_steps_share_its_seams),
        scratch_test(a_short_gap_is_marked_and_bridged),
        scratch_test(a_gap_that_covers_seams_is_bridged),
        scratch_test(a_copy_of_the_last_view_does_not_bridge_a_gap),
        scratch_test(a_camera_that_stopped_in_the_dark_is_joined),
        scratch_test(a_pair_tracks_on_disparities_of_under_a_pixel),
        scratch_test(a_dim_drive_keeps_its_corners),
        scratch_test(a_cut_starts_a_piece_of_its_own),
        scratch_test(a_standing_camera_stays_put_and_keeps_its_scale),
        scratch_test(one_camera_says_when_turning_has_cost_it_its_scale),
        scratch_test(a_passing_lorry_does_not_move_the_camera),
        scratch_test(a_lorry_does_not_start_one_cameras_map),
        scratch_test(what_it_cannot_work_with_is_named),
        scratch_test(a_wrong_rig_is_warned_of),
        scratch_test(a_real_drive_ends_near_the_truth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
