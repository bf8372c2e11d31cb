/* Finding bags, sharing them out, resuming and exporting, in whole runs. What their pixels and
 * messages hold is checked in tests/peers. */
#include <math.h>
#include <stdlib.h>

#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

#define SEEDS HARROW_SOURCE_DIR "/tests/fuzz/corpus/bag"
#define RUN "harrow run job.yaml --device cpu --output "

static double value_at(const char *path, const char *name, uint64_t row, int column)
{
    return stored_value(path, "frames", name, row, (size_t)column);
}

static void write_job(const char *inputs)
{
    char *job = hr_format("pipelines: {b: {bag: %s, topic: /l/i, steps: [motion]}}", inputs);
    write_text_file("job.yaml", job);
    free(job);
}

static void ranks_segments_and_devices_change_nothing(void **state)
{
    (void)state;
    write_text_file(
        "job.yaml",
        "pipelines:\n"
        "  pair: {bag: " SEEDS ", topic: /l/i, right_topic: /r/i, keep: all,\n"
        "         steps: [motion, {preprocess: {size: 8}}, {stereo: {max_disparity: 16}}]}\n"
        "  right: {bag: " SEEDS ", topic: /r/i, fps: 5, steps: [motion]}\n");
    assert_exits(0, RUN "one --set simd=plain --threads 1");
    assert_int_equal(figure("one", "done"), 14);
    assert_exits(0, RUN "many --set segment=0.2 --ranks 3 && harrow diff one many");
    assert_int_equal(figure("many", "decodes"), 42);
    assert_exits(0, "harrow-sim run job.yaml --output sim --device cuda --set decoder=gpu && "
                    "harrow diff one sim");
    assert_true(value_at("one/pair/packed.db3.zstd.h5", "motion", 5, 0) ==
                value_at("one/pair/lz4.mcap.h5", "motion", 5, 0));
    assert_true(value_at("one/right/plain.db3.h5", "index", 2, 0) == 4);
}

static void assert_finds(const char *inputs, const char *results)
{
    write_job(inputs);
    assert_exits(0, "rm -rf out && " RUN "out");
    assert_exits(0, "cd out/b && find . -name '*.h5' | LC_ALL=C sort | cut -c3- | xargs");
    assert_string_equal(said, results);
}

static void a_bag_is_found_however_it_is_named(void **state)
{
    (void)state;
    write_text_file("in/day/whole/metadata.yaml",
                    "rosbag2_bagfile_information: {relative_file_paths: [whole/a.db3]}");
    assert_exits(0, "cd in && mkdir split lone && cp " SEEDS "/plain.db3 day/whole/a.db3 && "
                    "echo stray > day/whole/b.mcap && for to in x.mcap y_1.mcap lone/z.mcap "
                    "split/s_0.mcap split/s_1.mcap; do cp " SEEDS "/lz4.mcap $to; done");
    const char *all = "day/whole.h5 lone.h5 split.h5 x.mcap.h5 y_1.mcap.h5\n";
    assert_finds("in", all);
    assert_finds("'in/*'", all);
    assert_finds("in/day/whole/", "whole.h5\n");
    assert_finds("in/day/whole/metadata.yaml", "whole.h5\n");
    assert_finds("'in/**/metadata.yaml'", "day/whole.h5\n");
    assert_finds("in/split/s_1.mcap", "s_1.mcap.h5\n");
    assert_finds("'in/[ls]*/*.mcap'", "lone/z.mcap.h5 split.h5\n");
    assert_true(value_at("out/b/split.h5", "index", 11, 0) == 11);
}

static void any_file_of_a_bag_makes_it_be_redone(void **state)
{
    (void)state;
    write_job("in");
    assert_exits(0, "mkdir -p in/a && cp " SEEDS
                    "/plain.db3 in/a/a_0.db3 && cp in/a/a_0.db3 in/b.db3 && " RUN "out");
    assert_contains(said, "a: it has no metadata.yaml");
    assert_exits(0, "touch in/a/a_0.db3 in/a/notes.txt in/b.db3 && " RUN "out");
    assert_int_equal(figure("out", "processed"), 0);
    assert_exits(0, "cp in/b.db3 in/a/a_1.db3 && " RUN "out");
    assert_int_equal(figure("out", "processed"), 1);
    assert_exits(0, "echo torn > in/b.db3-wal && " RUN "out");
    assert_int_equal(figure("out", "processed"), 1);
    assert_exits(1, "mv in/a/a_1.db3 in/a/a_2.db3 && " RUN "out");
    assert_contains(said, "a: its file number 1 is missing");
    assert_int_equal(figure("out", "partial"), 1);
}

static void the_sample_is_tracked_and_exported_as_a_bag(void **state)
{
    (void)state;
    assert_exits(
        0, "harrow sample s --grid 1x1 --tile-size 10 && harrow run s/robot.yaml --device cpu");
    assert_exits(0, "tail -1 s/hall-poses.txt | cut -d' ' -f12");
    assert_true(fabs(value_at("s/robot-results/robot/hall.h5", "pose", 15, 11) -
                     strtod(said, NULL)) < 0.06);

    assert_exits(0, "harrow export s/robot-results --to mcap --output e && "
                    "diff -r e/hall s/robot-results/exports/robot/hall");
    write_job("e");
    assert_exits(1, RUN "out");
    assert_contains(said,
                    "hall: it holds no images; its topics are: /odom (nav_msgs/msg/Odometry)");

    assert_exits(1, "cp -r s/bags kept && harrow export s/robot-results --to mcap --output s/bags");
    assert_contains(said, "which is an input");
    assert_exits(0, "diff -r kept s/bags");
}

static void shipped_jobs_for_video_run_on_bags(void **state)
{
    (void)state;
    assert_exits(0, "for job in stereo-depth video-flow; do harrow run $job --device cpu "
                    "--output $job --set topic=/l/i --set bag=" SEEDS "/lz4.mcap "
                    "--set right_topic=/r/i || exit; done");
    assert_int_equal(figure("stereo-depth", "done"), 1);
    assert_true(value_at("stereo-depth/stereo/lz4.mcap.h5", "index", 5, 0) == 5);
#ifdef HARROW_HAVE_FFMPEG
    write_job(SEEDS "/plain.db3");
    assert_exits(0, RUN "out --set steps=[loudness]");
    assert_contains(said, "has no audio");
#endif
}

static void jobs_that_cannot_work_are_refused(void **state)
{
    (void)state;
    write_job(SEEDS);
    assert_exits(2, RUN "out --set right_topic=l/i");
    assert_contains(said, "'topic' and 'right_topic' are both /l/i");
    assert_exits(2, RUN "out --set export=mcap");
    assert_contains(said, "needs a step that writes pose, disparity or detections/box");
    assert_exits(2, RUN "out && harrow export out --to mcap --output e");
    assert_contains(said, "none of the fields");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ranks_segments_and_devices_change_nothing),
        scratch_test(a_bag_is_found_however_it_is_named),
        scratch_test(any_file_of_a_bag_makes_it_be_redone),
        scratch_test(the_sample_is_tracked_and_exported_as_a_bag),
        scratch_test(shipped_jobs_for_video_run_on_bags),
        scratch_test(jobs_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
