/* The sources of video, loudness, clips and the sample, in whole runs. */
#include <math.h>
#include <stdlib.h>

#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

#define CLIPS HARROW_SOURCE_DIR "/tests/clips"

static void needs_ffmpeg(void)
{
#ifndef HARROW_HAVE_FFMPEG
    skip();
#endif
}

static double value_at(const char *path, const char *table, const char *name, uint64_t row)
{
    return stored_value(path, table, name, row, 0);
}

static void the_sample_shows_its_known_motion_and_loud_moment(void **state)
{
    (void)state;
    assert_exits(0, "harrow sample s --grid 1x1 --tile-size 10 && harrow run s/mixed.yaml "
                    "--device cpu && test -s s/video/slide.avi");
    needs_ffmpeg();
    assert_int_equal(figure("s/results", "done"), 6);
    const char *result = "s/results/slide/slide.avi.h5";
    for (uint64_t frame = 39; frame <= 40; frame++) {
        assert_true(fabs(value_at(result, "frames", "flow_magnitude", frame) -
                         (frame == 40 ? 5 : 2)) < 0.05);
        assert_true(fabs(value_at(result, "frames", "loudness", frame) - (frame == 40 ? -6 : -40)) <
                    0.05);
    }
    assert_true(value_at(result, "events", "start", 0) == 4);
    assert_true(value_at(result, "events", "end", 0) == 5);

    /* The clip starts a second early, and has the sound. */
    write_text_file("clip.yaml",
                    "pipelines: {v: {video: s/results/exports/slide, steps: [loudness]}}");
    assert_exits(0, "harrow run clip.yaml --output clip");
    result = "clip/v/slide.001-bang.mov.h5";
    assert_true(value_at(result, "frames", "loudness", 9) < -39);
    assert_true(value_at(result, "frames", "loudness", 10) > -7);
}

static void ranks_segments_and_devices_change_nothing(void **state)
{
    (void)state;
    needs_ffmpeg();
    write_text_file("job.yaml",
                    "pipelines:\n  v:\n    video: " CLIPS "/h*\n    fps: 8\n    steps:\n"
                    "      - motion\n      - preprocess: {size: 16}\n");
    assert_exits(0, "harrow run job.yaml --output one --device cpu --set segment=100 "
                    "--set simd=plain --threads 1");
    assert_int_equal(figure("one", "decodes"), 6);
    assert_exits(0, "harrow run job.yaml --output many --device cpu --set segment=0.1 --ranks 3 && "
                    "harrow diff one many");
    assert_true(figure("many", "decodes") >= 30);

    assert_exits(0, "harrow run job.yaml --output no-gpu --device cpu --set decoder=gpu");
    assert_contains(said, "falls back to the CPU");
    /* NVDEC cannot start on the simulated device, but the colours are still converted there. */
    assert_exits(0, "harrow-sim run job.yaml --output sim --device cuda --set decoder=gpu");
    assert_contains(said, "falls back to the CPU");
    assert_exits(0, "harrow diff no-gpu sim");
    assert_true(value_at("sim/v/hevc_open.mp4.h5", "frames", "motion", 20) ==
                value_at("one/v/hevc_open.mp4.h5", "frames", "motion", 20));
}

static void a_silent_video_has_no_loudness_and_a_bad_one_fails_alone(void **state)
{
    (void)state;
    needs_ffmpeg();
    write_text_file("in/bad.mp4", "no video at all");
    write_text_file("job.yaml", "pipelines: {v: {video: in, steps: [loudness]}}");
    assert_exits(1, "cp " CLIPS "/h264_closed.mp4 in/good.mp4 && harrow run job.yaml --output out");
    assert_contains(said, "good.mp4 has no audio");
    assert_contains(said, "not a video file");
    assert_true(isnan(value_at("out/v/good.mp4.h5", "frames", "loudness", 47)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_sample_shows_its_known_motion_and_loud_moment),
        scratch_test(ranks_segments_and_devices_change_nothing),
        scratch_test(a_silent_video_has_no_loudness_and_a_bad_one_fails_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
