/* Detections stay with their images and frames when shards are rewritten and segments joined. */
#include "tests/run/model_runs.h"

#define DETECT "detect: {model: m.onnx, threshold: 0.25}"

static void rows_are_renumbered_around_a_changed_image(void **state)
{
    (void)state;
    write_brightness_yolo("m.onnx", "N,3,32,32");
    write_brightening_pictures(6);
    assert_runs(DETECT);
    assert_values("detections", "image", 0, 2, 3, 4, 5);

    write_grey_picture("in/1.bmp", 32, 32, 230);
    write_grey_picture("in/5.bmp", 32, 32, 0);
    assert_exits(1, "truncate -s 100 in/3.bmp; harrow run job.yaml --device cpu");
    assert_values("detections", "image", 0, 0, 2, 4);
    assert_values("detections", "score", 0.01, 0.9, 0.4, 0.6);
    assert_exits(0, "harrow run job.yaml --device cpu --output fresh; harrow diff out fresh");
}

static void a_model_counts_by_its_content(void **state)
{
    (void)state;
    write_brightness_yolo("m.onnx", "N,3,32,32");
    write_brightening_pictures(3);
    assert_runs(DETECT);
    assert_exits(0, "mv m.onnx other.onnx");
    assert_runs("detect: {model: other.onnx, threshold: 0.25}");
    assert_int_equal(figure("out", "processed"), 0);
    write_brightness_yolo("m.onnx", "1,3,32,32");
    assert_runs(DETECT);
    assert_int_equal(figure("out", "processed"), 3);
}

static void frames_are_numbered_across_segments_and_seams(void **state)
{
    (void)state;
    write_brightness_yolo("m.onnx", "N,3,32,32");
    for (int i = 0; i < 9; i++) {
        char *path = hr_format("in/%d.bmp", i);
        write_grey_picture(path, 32, 32, i % 4 == 1 ? 0 : 100 + 10 * i);
        free(path);
    }
    write_text_file("job.yaml",
                    "{output: out, device: cpu, pipelines: {p: {frames: in, frame_rate: 1, "
                    "segment: 3, steps: [" DETECT ", motion]}}}");
    assert_exits(0, "harrow run job.yaml --ranks 2");
    assert_values("detections", "frame", 0, 0, 2, 3, 4, 6, 7, 8);
    assert_exits(0, "harrow run job.yaml --set 'steps=[detect, motion, {track: {min_hits: 1, "
                    "high_score: 0.25}}]' "
                    "--set export=mot");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_exits(0, "test $(cut -d, -f1 out/exports/p/in.* | tr -d '\\n') = 1345789");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(rows_are_renumbered_around_a_changed_image),
        scratch_test(a_model_counts_by_its_content),
        scratch_test(frames_are_numbered_across_segments_and_seams),
    };
    return run_model_tests(tests);
}
