/* flow, motion, import_detections, track and events in whole runs, on folders of frames. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

enum { WIDTH = 48, HEIGHT = 32, FRAMES = 20, FIRST_MOVED = 6, LAST_MOVED = 11 };

/* A texture that moves 2 pixels to the right into each of the moved frames, as a BMP file. */
static void write_frame(int frame)
{
    enum { HEADER = 54 };
    unsigned char file[HEADER + 3 * WIDTH * HEIGHT] = {
        'B', 'M', [10] = HEADER, [14] = 40, [18] = WIDTH, [22] = HEIGHT, [26] = 1, [28] = 24};
    int shift = 2 * HR_MAX(HR_MIN(frame, LAST_MOVED) - FIRST_MOVED + 1, 0);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            double at = x - shift;
            double grey = 128 + 50 * sin(0.2 * at + 0.1 * y) + 40 * sin(0.45 * y - 0.3 * at) +
                          20 * sin(0.9 * at);
            memset(file + HEADER + 3 * (y * WIDTH + x), (int)grey, 3);
        }
    char *path = hr_format("walk/%d.bmp", frame);
    write_file(path, file, sizeof file);
    free(path);
}

/* `keys` are further lines of the pipeline. */
static void write_job(const char *keys, const char *steps)
{
    for (int frame = 0; frame < FRAMES; frame++)
        write_frame(frame);
    char *job = hr_format("output: out\npipelines:\n  p:\n    frames: walk\n    frame_rate: 10\n"
                          "    %s\n    steps: [%s]\n",
                          keys, steps);
    write_text_file("job.yaml", job);
    free(job);
}

static void assert_values(const char *table, const char *name, const double *expected, size_t rows)
{
    double *values = stored_exactly("out/p/walk.h5", table, name, rows);
    for (size_t i = 0; i < rows; i++)
        if (!(fabs(values[i] - expected[i]) < 1e-6))
            fail_msg("/%s/%s[%zu] is %g, not %g", table, name, i, values[i], expected[i]);
    free(values);
}

#define assert_column(table, name, ...)                                                            \
    assert_values(table, name, (const double[]){__VA_ARGS__},                                      \
                  sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

static void known_motion_becomes_signals_and_events(void **state)
{
    (void)state;
    write_job("keep: all\n    batch: 1",
              "flow, motion, {motion: {as: corner, region: [-5, 0, 9, 9], threshold: 4}}, "
              "{events: {of: flow, above: 1, high: [corner]}}, "
              "{events: {of: motion, below: 1, min_length: 0.6, name: rest}}");
    assert_exits(0, "harrow run job.yaml");
    double *flow =
        stored_exactly("out/p/walk.h5", "frames", "flow", (size_t)FRAMES * HEIGHT * WIDTH * 2);
    double *motion = stored_exactly("out/p/walk.h5", "frames", "motion", FRAMES);
    assert_true(isnan(flow[0]) && isnan(motion[0]));
    for (int frame = 1; frame < FRAMES; frame++) {
        bool moved = frame >= FIRST_MOVED && frame <= LAST_MOVED;
        const double *middle = flow + 2 * ((frame * HEIGHT + HEIGHT / 2) * WIDTH + WIDTH / 2);
        assert_true(hypot(middle[0] - 2 * moved, middle[1]) < 0.05);
        assert_true(moved ? motion[frame] > 10 : motion[frame] == 0);
    }
    free(flow);
    free(motion);
    assert_column("events", "start", 0.6, 1.2);
    assert_column("events", "end", 1.2, 2);
    assert_column("events", "score", 1, 1);

    static const char *const others[] = {
        "harrow run job.yaml --set segment=0.3 --set p.batch=5 --ranks 3",
        "harrow run job.yaml --set segment=0.7 --threads 1 --set simd=plain",
        "harrow-sim run job.yaml --set segment=0.8 --device cuda"};
    for (size_t i = 0; i < HR_COUNT_OF(others); i++)
        assert_exits(0, "%s --output out%zu && harrow diff out out%zu", others[i], i, i);
}

static void imported_boxes_are_sampled_and_tracked(void **state)
{
    (void)state;
    write_job("fps: 2.5", "{import_detections: {file: '{dir}/{stem}.txt'}}, track, "
                          "{events: {of: count, above: 1}}");
    assert_exits(0, "for f in $(seq 20); do echo $f,-1,$f,0,20,40,0.75; done > walk.txt && "
                    "for f in $(seq 5 14); do echo $f,-1,200,$f,20,40,0.875; done >> walk.txt");
    assert_exits(0, "harrow run job.yaml");
    assert_column("frames", "count", 1, 2, 2, 2, 1);
    assert_column("frames", "best_score", 0.75, 0.875, 0.875, 0.875, 0.75);
    assert_column("detections", "frame", 0, 1, 1, 2, 2, 3, 3, 4);
    assert_column("detections", "track", 1, 2, 1, 2, 1, 2, 1, 1);
    assert_column("tracks", "start", 0, 0.4);
    assert_column("tracks", "end", 1.6, 1.2);
    assert_column("tracks", "detections", 5, 3);
    assert_column("events", "end", 1.6);

    assert_exits(
        0, "echo 5,-1,300,0,9,9,1 >> walk.txt && sed -i s/^9,-1,9,/9,-1,12,/ walk.txt && "
           "harrow run job.yaml --set track.smooth=10 && "
           "harrow export out --to mot,mot_smooth --output mot && "
           "test $(cat mot/walk.txt mot/walk.smooth.txt | wc -l) = 16 && grep -h ^9,1, mot/*");
    assert_contains(said, "9,1,12.0,0.0,20.0,40.0,0.75,-1,-1,-1");
    assert_contains(said, "9,1,9.6");
    assert_exits(0, "harrow run job.yaml --set 'steps=[{import_detections: {file: walk.txt}}]' "
                    "--set export=mot --output plain && cat plain/exports/p/walk.txt");
    assert_contains(said, "5,-1,300.0,0.0,9.0,9.0,1.0,-1,-1,-1");

    write_text_file("walk.txt", "");
    assert_exits(0, "harrow run job.yaml");
    assert_column("frames", "count", 0, 0, 0, 0, 0);
    assert_values("tracks", "start", NULL, 0);
    assert_values("events", "start", NULL, 0);

    write_text_file("walk.txt", "1,-1,1,2,3,4,1\n2,-1,1,2\n");
    assert_exits(1, "harrow run job.yaml");
    assert_contains(said, "walk.txt, line 2: the width is missing");
}

static void mistakes_are_explained(void **state)
{
    (void)state;
    static const char *const refused[][2] = {
        {"motion, {events: {of: motion}}", "'above' or 'below'"},
        {"preprocess, {events: {of: tensor, above: 1}}", "'tensor' is not a signal"},
        {"motion, {events: {of: motion, above: 1, falling: count}}", "'count'"},
        {"{motion: {region: [10, 10, 5, 20]}}", "x2 and y2"},
        {"track", "detect"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(refused); i++) {
        write_job("", refused[i][0]);
        assert_exits(2, "harrow run job.yaml");
        assert_contains(said, refused[i][1]);
    }
    write_job("", "{motion: {region: [50, 0, 60, 10]}}");
    assert_exits(1, "harrow run job.yaml");
    assert_contains(said, "outside the frame");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(known_motion_becomes_signals_and_events),
        scratch_test(imported_boxes_are_sampled_and_tracked),
        scratch_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
