/* Recordings in segments: seams, what is stored between runs, and what a kill loses. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "run/recordings/storage.h"
#include "tests/run/runs.h"
#include "tests/support/bitmaps.h"
#include "tests/support/stored_values.h"

enum { FRAMES = 24, SEGMENTS = 6 };

#define RUN "harrow run job.yaml "
#define AS_IF_FRESH(options)                                                                       \
    "rm -rf fresh; " RUN "--output fresh " options "; harrow diff fresh out"
#define HIGHER "--set events.above=1.5 "

/* Still, but for one pixel a frame over frames 7 to 10, and two over 15 to 18. */
static double speed_at(int frame)
{
    return (frame >= 7 && frame <= 10) + 2 * (frame >= 15 && frame <= 18);
}

static void write_clip(const char *folder, uint64_t seed)
{
    double shift = 0;
    for (int i = 0; i < FRAMES; i++) {
        char *path = hr_format("%s/%d.bmp", folder, i);
        write_bitmap(path, 32, 40, seed, shift += speed_at(i));
        free(path);
    }
}

static int start_with_a_clip(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_clip("clips/a", 1);
    write_text_file("job.yaml",
                    "output: out\npipelines:\n  p:\n    frames: clips/*\n"
                    "    frame_rate: 4\n    segment: 1\n    keep: all\n"
                    "    steps: [flow, motion, events: {of: flow_magnitude, above: 0.5}, stats]\n");
    return 0;
}
#define clip_test(test)                                                                            \
    cmocka_unit_test_setup_teardown(test, start_with_a_clip, leave_scratch_folder)

/* Returns its rows. */
static size_t read_column(const char *table, const char *name, double values[FRAMES])
{
    size_t rows;
    double *stored = stored_values("out/p/a.h5", table, name, &rows);
    assert_between(rows, 0, FRAMES);
    memcpy(values, stored, rows * sizeof *values);
    free(stored);
    return rows;
}

static void segments_leave_no_seams(void **state)
{
    (void)state;
    assert_exits(0, RUN "--set segment=100");
    double motion[FRAMES];
    assert_int_equal(read_column("frames", "motion", motion), FRAMES);
    assert_true(isnan(motion[0]));
    for (int i = 1; i < FRAMES; i++)
        assert_int_equal(motion[i] > 0, speed_at(i) > 0);
    const char *ways[] = {
        RUN "--set segment=0.25", RUN "--set batch=3 --memory 1M --threads 1",
        "HARROW_SIM_FAIL_ALLOC=3 harrow-sim run job.yaml --device cuda --set segment=3",
        RUN "--ranks 3"};
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++)
        assert_exits(0, "rm -rf other; %s --output other && harrow diff out other", ways[i]);
    assert_int_equal(figure("other", "decodes"), SEGMENTS);
    assert_true(figure("other", "exchanged_bytes") >= 2L * 32 * 40 * 3);
}

static void border_frames_go_over_nccl(void **state)
{
    (void)state;
    assert_exits(0, "harrow-sim run job.yaml --gpus 2 --set segment=3 && " AS_IF_FRESH(""));
    assert_exits(0, "harrow status out --json | grep '\"transport\": \"nccl\"'");
    assert_int_equal(figure("out", "exchanged_bytes") >= 32L * 40 * 3, true);
    assert_int_equal(figure("out", "lost_borders"), 0);
}

static void a_new_threshold_decodes_nothing(void **state)
{
    (void)state;
    double starts[FRAMES];
    assert_exits(0, RUN "&& ! find out -name '*.wide' -o -name '*.rows' | grep .");
    assert_int_equal(read_column("events", "start", starts), 2);
    assert_exits(0, RUN HIGHER);
    assert_int_equal(figure("out", "processed"), 1);
    assert_int_equal(figure("out", "decodes"), 0);
    assert_int_equal(read_column("events", "start", starts), 1);
    assert_exits(0, AS_IF_FRESH(HIGHER));
    assert_exits(0, RUN HIGHER "--force");
    assert_int_equal(figure("out", "decodes"), SEGMENTS);
    assert_exits(0, "rm -r out/.harrow; " RUN HIGHER "--set segment=2");
    assert_int_equal(figure("out", "processed"), 0);
}

static void large_frames_pass_from_parts_and_from_an_earlier_result(void **state)
{
    (void)state;
    assert_exits(0, "rm clips/a/*");
    write_bitmap("clips/a/1.bmp", 181, 183, 1, 0);
    write_bitmap("clips/a/2.bmp", 181, 183, 1, 1);
    write_bitmap("clips/a/3.bmp", 181, 183, 1, 3);
    assert_exits(0, RUN "&& " RUN HIGHER "&& harrow verify out");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_exits(0, AS_IF_FRESH(HIGHER "--set segment=0.25 --set compression=deflate"));
}

static void a_kill_loses_only_the_open_segments(void **state)
{
    (void)state;
    /* As the fifth segment's part is begun. */
    assert_exits(137, TRAPPED "TRAP_FILE='*/parts/*.4.0.0' TRAP_DOES=9 " RUN "--threads 1");
    assert_int_equal(figure("out", "pending"), 1);
    assert_exits(0, RUN "&& rmdir out/.harrow/parts");
    /* Two segments, and the frames at the ends of those before them. */
    assert_between(figure("out", "decodes"), 3, 5);
    assert_exits(0, AS_IF_FRESH(""));
}

#define KILLED_AT_THE_LAST_SEGMENT                                                                 \
    "rm -rf out; " TRAPPED "TRAP_FILE='*/parts/*.2.0.0' TRAP_DOES=9 " RUN "--threads 1; "          \
    "rows=$(echo out/.harrow/segments/p/*/*.rows); test -f $rows && "
#define LIKE_THE_COPY "&& harrow verify out && harrow diff out copied"

/* No step reads `flow`, so it goes through the wide file. */
static void write_wide_job(void)
{
    write_text_file("job.yaml", "output: out\npipelines:\n  p:\n    frames: clips/*\n"
                                "    frame_rate: 4\n    segment: 0.5\n    keep: all\n"
                                "    dtype: float16\n"
                                "    steps: [flow, events: {of: flow_magnitude, above: 0.5}]\n");
}

static void large_frames_are_written_once(void **state)
{
    (void)state;
    write_wide_job();
    assert_exits(0, "rm clips/a/*");
    for (int i = 0; i < 6; i++) {
        char *path = hr_format("clips/a/%d.bmp", i);
        write_bitmap(path, 129, 131, 1, i * i);
        free(path);
    }
    assert_exits(0, RUN "--output copied --set compression=deflate");
    assert_exits(0, RUN "--ranks 2 " LIKE_THE_COPY);
    assert_exits(0, RUN HIGHER "&& " RUN LIKE_THE_COPY);
    assert_int_equal(figure("out", "decodes"), 0);
    assert_exits(0, KILLED_AT_THE_LAST_SEGMENT
                 "exec 3<$rows && " RUN
                 "&& test /dev/fd/3 -ef out/p/a.h5 -a ! -e $rows " LIKE_THE_COPY);
    assert_between(figure("out", "decodes"), 2, 4);
    assert_int_equal(hr_room_of_wide_parts("out", "p", "a"), 0);
    assert_exits(0, KILLED_AT_THE_LAST_SEGMENT "true");
    assert_true(hr_room_of_wide_parts("out", "p", "a") > 0);
    const char *mishaps[] = {"rm $rows", "truncate -s 100000 $rows",
                             "printf 12345678 | dd of=$rows bs=1 seek=100000 conv=notrunc"};
    for (size_t i = 0; i < HR_COUNT_OF(mishaps); i++)
        assert_exits(0, KILLED_AT_THE_LAST_SEGMENT "%s && " RUN LIKE_THE_COPY, mishaps[i]);
    assert_exits(0, KILLED_AT_THE_LAST_SEGMENT "cp -al out linked && " RUN "&& " RUN HIGHER
                                               "--output linked " LIKE_THE_COPY);
}

static void short_wide_rows_are_copied_from_any_segments(void **state)
{
    (void)state;
    write_wide_job();
    assert_exits(0, RUN "--output copied --set segment=100");
    assert_exits(0, KILLED_AT_THE_LAST_SEGMENT RUN "--set segment=1 " LIKE_THE_COPY
                                                   " && ! test -e $rows");
}

static void pruning_frees_what_an_unfinished_input_left(void **state)
{
    (void)state;
    write_wide_job();
    assert_exits(0, KILLED_AT_THE_LAST_SEGMENT
                 "mv clips/a clips/b && " RUN "&& test -f $rows && " RUN
                 "--prune && ! test -e ${rows%%/*} && ls out/.harrow/segments/p/*/*.small");
}

static void damaged_stored_work_is_made_again(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& set -- out/.harrow/segments/p/*/* && truncate -s 50 $1 && rm $2 && "
                        "printf 1234 | dd of=$3 bs=1 seek=36 conv=notrunc && " RUN HIGHER);
    assert_between(figure("out", "decodes"), 3, 6);
    assert_exits(0, AS_IF_FRESH(HIGHER));
    assert_exits(0, "f=out/p/a.h5; cp -p $f stamp; printf 12345678 | dd of=$f bs=1 seek=100000 "
                    "conv=notrunc; touch -r stamp $f; " RUN "&& " AS_IF_FRESH(""));
}

static void each_recording_stands_alone(void **state)
{
    (void)state;
    write_clip("clips/b", 2);
    write_clip("clips/c", 3);
    assert_exits(0, RUN "--ranks 2");
    write_bitmap("clips/b/5.bmp", 32, 40, 9, 0);
    assert_exits(0, RUN);
    assert_int_equal(figure("out", "processed"), 1);
    assert_exits(0,
                 "rm -r clips/c; " RUN "--prune && test $(ls out/.harrow/segments/p | wc -l) = 2");
    assert_exits(0, AS_IF_FRESH(""));
}

static void a_companion_counts_for_its_own_input(void **state)
{
    (void)state;
    write_clip("clips/b", 2);
    write_text_file("boxes/a.txt", "2,-1,1,1,9,9,0.9\n");
    const char *run = RUN "--set 'steps=[motion, import_detections]' --set 'file=boxes/{name}.txt'";
    assert_exits(1, "%s", run);
    assert_contains(said, "b.txt");
    assert_int_equal(figure("out", "done"), 1);
    write_text_file("boxes/a.txt", "2,-1,1,1,9,9,0.9\n23,-1,1,1,9,9,0.9\n");
    assert_exits(1, "%s", run);
    assert_int_equal(figure("out", "decodes"), 0);
    double frames[FRAMES];
    assert_int_equal(read_column("detections", "frame", frames), 2);
    assert_true(frames[0] == 1 && frames[1] == 22);
    assert_exits(0, "cp boxes/{a,b}.txt; touch boxes/a.txt; %s", run);
    assert_int_equal(figure("out", "processed"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        clip_test(segments_leave_no_seams),
        clip_test(border_frames_go_over_nccl),
        clip_test(a_new_threshold_decodes_nothing),
        clip_test(large_frames_pass_from_parts_and_from_an_earlier_result),
        clip_test(a_kill_loses_only_the_open_segments),
        clip_test(large_frames_are_written_once),
        clip_test(short_wide_rows_are_copied_from_any_segments),
        clip_test(pruning_frees_what_an_unfinished_input_left),
        clip_test(damaged_stored_work_is_made_again),
        clip_test(each_recording_stands_alone),
        clip_test(a_companion_counts_for_its_own_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
