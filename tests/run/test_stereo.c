/* Stereo pairs, calibrations and the `stereo` step, in whole runs. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "formats/mjpeg_write.h"
#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

#define CLIPS HARROW_SOURCE_DIR "/tests/clips"
#define FRAMES "harrow run stereo-frames --input s/left --set max_disparity=16 --output "
#define CALIBRATED " --set 'calibration={dir}/calib.txt'"

enum { HEIGHT = 48, WIDTH = 80, SHIFT = 5 };

static void needs_ffmpeg(void)
{
#ifndef HARROW_HAVE_FFMPEG
    skip();
#endif
}

/* Each moment has a texture of its own, so only a true pair has a disparity of SHIFT. */
static hr_bytes picture_of(int moment, int eye)
{
    uint8_t rgb[HEIGHT * WIDTH * 3];
    for (size_t i = 0; i < sizeof rgb; i++) {
        uint64_t place = (uint64_t)moment << 32 | (i / 3 + (size_t)eye * SHIFT);
        rgb[i] = (uint8_t)hr_random_bits(&(hr_random){place});
    }
    return hr_encode_jpeg(rgb, HEIGHT, WIDTH);
}

static void write_folders(int count)
{
    for (int i = 0; i < 2 * count; i++) {
        char *path = hr_format("s/%s/%d.jpg", i % 2 ? "right" : "left", i / 2);
        hr_bytes jpeg = picture_of(i / 2, i % 2);
        write_file(path, jpeg.items, jpeg.count);
        free(jpeg.items);
        free(path);
    }
    write_text_file("s/calib.txt", "P0: 100 0 40 0 0 100 24 0 0 0 1 0\n"
                                   "P1: 100 0 40 -20 0 100 24 0 0 0 1 0\n");
}

/* There are 24 moments in a second. */
static void write_video(const char *path, int eye, uint32_t frame_rate, uint32_t count)
{
    hr_bytes *jpegs = HR_NEW(hr_bytes, count);
    int16_t *silence = HR_NEW(int16_t, 1000 * (size_t)count);
    for (uint32_t i = 0; i < count; i++)
        jpegs[i] = picture_of((int)(i * 24 / frame_rate), eye);
    hr_bytes avi =
        hr_encode_avi(&(hr_movie){HEIGHT, WIDTH, frame_rate, count, jpegs, 1000, silence});
    write_file(path, avi.items, avi.count);
    for (uint32_t i = 0; i < count; i++)
        free(jpegs[i].items);
    free(jpegs);
    free(silence);
    free(avi.items);
}

/* That of a picture's middle, or the row's only value. */
static double value_at(const char *path, const char *name, uint64_t row)
{
    return stored_value(path, "frames", name, row,
                        hr_equal(name, "index") ? 0 : HEIGHT / 2 * WIDTH + WIDTH / 2);
}

static void assert_pair(const char *path, uint64_t row, int index)
{
    assert_true(value_at(path, "index", row) == index && value_at(path, "valid", row) == 1);
    assert_true(fabs(value_at(path, "disparity", row) - SHIFT) < 0.1);
}

static void one_pair_gives_disparity_and_with_a_calibration_depth(void **state)
{
    (void)state;
    write_folders(1);
    assert_exits(0, FRAMES "out");
    assert_pair("out/stereo/left.h5", 0, 0);
    assert_exits(2, FRAMES "out --set keep=depth");
    assert_exits(0, FRAMES "out" CALIBRATED);
    assert_true(fabs(value_at("out/stereo/left.h5", "depth", 0) - 4) < 0.1);
    write_text_file("job.yaml", "pipelines: {p: {frames: s/left, steps: [stereo]}}");
    assert_exits(2, "harrow run job.yaml --output out");
    assert_contains(said, "needs a second camera");
}

static void a_change_to_either_companion_is_redone(void **state)
{
    (void)state;
    write_folders(3);
    assert_exits(0, FRAMES "out" CALIBRATED " && " FRAMES "out" CALIBRATED);
    assert_int_equal(figure("out", "skipped"), 1);
    assert_exits(0, "sed -i s/-20/-10/ s/calib.txt && " FRAMES "out" CALIBRATED);
    assert_true(fabs(value_at("out/stereo/left.h5", "depth", 2) - 2) < 0.1);
    assert_exits(0, "rm s/right/1.jpg && " FRAMES "out" CALIBRATED);
    assert_contains(said, "no right frame goes with 1 of its 3 frames");
    assert_pair("out/stereo/left.h5", 1, 2);
    assert_exits(1, "rm s/calib.txt && " FRAMES "out" CALIBRATED);
    assert_contains(said, "calib.txt");
    assert_exits(1, FRAMES "out --set right=s/left");
    assert_contains(said, "this very input");
}

static void right_pictures_are_decoded_only_for_a_step_that_needs_them(void **state)
{
    (void)state;
    write_folders(3);
    write_text_file("s/right/1.jpg", "spoilt");
    assert_exits(1, FRAMES "out");
    assert_int_equal(figure("out", "partial"), 1);
    assert_pair("out/stereo/left.h5", 1, 2);
    write_text_file("job.yaml",
                    "pipelines: {p: {frames: s/left, right: s/right, steps: [motion]}}");
    assert_exits(0, "harrow run job.yaml --output left-only");
    assert_int_equal(figure("left-only", "done"), 1);
}

static void videos_pair_by_time(void **state)
{
    (void)state;
    needs_ffmpeg();
    write_video("left.avi", 0, 12, 6);
    write_video("right.avi", 1, 8, 3);
    assert_exits(0, "harrow run stereo-depth --input left.avi --set right=right.avi --output out "
                    "--set segment=0.1 --set max_disparity=8");
    assert_pair("out/stereo/left.avi.h5", 0, 0);
    write_video("right.avi", 1, 24, 9);
    assert_exits(0, "harrow run stereo-depth --input left.avi --set right=right.avi --output out "
                    "--set segment=0.1 --set max_disparity=8");
    assert_contains(said, "with 1 of its 6 frames");
    for (int i = 0; i < 5; i++)
        assert_pair("out/stereo/left.avi.h5", (uint64_t)i, i);
    assert_exits(1, "harrow run stereo-depth --input left.avi --output out "
                    "--set right=" CLIPS "/h264_refresh.h264");
    assert_contains(said, "its frames are 96x32, but the left ones are 80x48");
}

/* The left video can be cut anywhere, and the right one only at every eighth frame. */
static void ranks_segments_and_devices_change_nothing(void **state)
{
    (void)state;
    needs_ffmpeg();
    write_video("left.avi", 0, 12, 12);
    write_text_file("rig.yaml", "K1: [70, 70, 40, 24]\nD1: [-0.2, 0.05, 0, 0, 0]\n"
                                "K2: [71, 71, 39, 25]\nR: [0.01, 0.02, 0]\nT: [-0.1, 0, 0.01]");
    write_text_file("job.yaml", "pipelines: {v: {video: left.avi, right: " CLIPS "/h264_open.ts, "
                                "calibration: rig.yaml, fps: 6, keep: all, "
                                "steps: [motion, stereo: {max_disparity: 8, fill: true}]}}");
    assert_exits(0, "harrow run job.yaml --output one --device cpu --set segment=100 "
                    "--set simd=plain --threads 1");
    assert_exits(0, "harrow run job.yaml --output many --device cpu --set segment=0.2 --ranks 3 && "
                    "harrow diff one many");
    assert_true(figure("many", "decodes") >= 3);
    assert_exits(0, "HARROW_SIM_FAIL_ALLOC=9 harrow-sim run job.yaml --output sim --device cuda "
                    "--set segment=0.5 && harrow diff one sim");
    assert_exits(0, "harrow run job.yaml --output host --device cpu --set decoder=gpu && "
                    "harrow-sim run job.yaml --output resident --device cuda --set decoder=gpu "
                    "--set segment=0.5 --set batch=2 && harrow diff host resident");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(one_pair_gives_disparity_and_with_a_calibration_depth),
        scratch_test(a_change_to_either_companion_is_redone),
        scratch_test(right_pictures_are_decoded_only_for_a_step_that_needs_them),
        scratch_test(videos_pair_by_time),
        scratch_test(ranks_segments_and_devices_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
