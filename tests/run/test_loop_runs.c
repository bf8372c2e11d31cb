/* Closing loops in whole runs of slam, on rendered sequences whose true poses are known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/run/runs.h"
#include "tests/support/drives.h"

typedef struct {
    size_t frames;
    double distance, turn, repeat;
    drive_spoiler *spoil;
} drive;

#define PIPELINE(name, keys, options)                                                              \
    "  " name ": {frames: left, frame_rate: 10, segment: 4, calibration: calib.txt, " keys         \
    "steps: [{slam: {features: 300, " options "}}], export: [tum, kitti]}\n"

/* Writes the pictures, their calibration and job.yaml, and returns the path. */
static hr_scene_pose *write_drive(drive plan, const char *pipelines)
{
    hr_scene_settings settings = drive_settings();
    settings.repeat = plan.repeat;
    hr_scene_pose *path = hr_scene_path(plan.frames, plan.distance, plan.turn);
    write_drive_along(settings, path, plan.frames, plan.spoil);
    char *text = hr_format("output: out\npipelines:\n%s", pipelines);
    write_text_file("job.yaml", text);
    free(text);
    return path;
}

static size_t loop_count(const char *pipeline)
{
    size_t count = 0;
    free(drive_column(pipeline, "loops", "frame", &count));
    return count;
}

static double distance_between(const double *a, const double *b)
{
    return hypot(hypot(a[3] - b[3], a[7] - b[7]), a[11] - b[11]);
}

static double end_error(const char *pipeline, const hr_scene_pose *path)
{
    size_t rows = 0;
    double *poses = drive_column(pipeline, "frames", "pose", &rows);
    double distance = distance_between(poses + 16 * (rows - 1), path[rows - 1].m);
    free(poses);
    return distance;
}

static void a_loop_at_least_halves_the_end_error(void **state)
{
    (void)state;
    hr_scene_pose *path =
        write_drive((drive){.frames = 110, .distance = 30, .turn = 360},
                    PIPELINE("stereo", "right: right, ", "") PIPELINE("mono", "", ""));
    assert_exits(0, "harrow run job.yaml --set slam.loops=false");
    const char *const names[] = {"stereo", "mono"};
    double open[2];
    for (int i = 0; i < 2; i++) {
        open[i] = end_error(names[i], path);
        assert_int_equal(loop_count(names[i]), 0);
    }
    assert_exits(0, "harrow run job.yaml");
    assert_int_equal(figure("out", "decodes"), 0);
    for (int i = 0; i < 2; i++) {
        size_t count = 0;
        double *later = drive_column(names[i], "loops", "frame", &count);
        double *earlier = drive_column(names[i], "loops", "earlier_frame", &count);
        assert_true(count > 0);
        for (size_t j = 0; j < count; j++)
            assert_true(later[j] - earlier[j] > 95);
        if (!(end_error(names[i], path) < open[i] / 2))
            fail_msg("%s ends %g out, against %g", names[i], end_error(names[i], path), open[i]);
        free(earlier);
        free(later);
    }
    assert_exits(0, "harrow run job.yaml --ranks 2 --threads 1 --output ranks"
                    " && harrow diff out ranks && diff -r out/exports ranks/exports");
    free(path);
}

static void a_corridor_that_repeats_has_no_loop(void **state)
{
    (void)state;
    free(write_drive((drive){.frames = 60, .distance = 24, .repeat = 4},
                     PIPELINE("stereo", "right: right, ", "") PIPELINE("mono", "", "")));
    assert_exits(0, "harrow run job.yaml");
    assert_int_equal(loop_count("stereo") + loop_count("mono"), 0);
}

static void darken(size_t frame, hr_scene_view view, uint8_t *rgb)
{
    (void)view;
    memset(rgb, 0, frame >= 15 && frame < 55 ? 3 * DRIVE_HEIGHT * DRIVE_WIDTH : 0);
}

/* The camera goes nearly half way round in the dark. */
static void a_detached_piece_is_joined_when_it_comes_round(void **state)
{
    (void)state;
    hr_scene_pose *path =
        write_drive((drive){.frames = 90, .distance = 24, .turn = 370, .spoil = darken},
                    PIPELINE("p", "right: right, ", ""));
    assert_exits(0, "harrow run job.yaml --set slam.loops=false");
    assert_exits(0, "test $(wc -l < out/exports/p/left.tum.txt) = 15"
                    " && test $(wc -l < out/exports/p/left.from-55.tum.txt) = 35 && cp -a out sim");
    assert_exits(0, "harrow run job.yaml");
    assert_exits(0, "test $(wc -l < out/exports/p/left.tum.txt) = 50"
                    " && test $(grep -c nan out/exports/p/left.kitti.txt) = 40"
                    " && test ! -e out/exports/p/left.from-55.tum.txt");
    size_t rows = 0;
    double *poses = drive_column("p", "frames", "pose", &rows);
    for (size_t i = 55; i < rows; i++)
        assert_true(distance_between(poses + 16 * i, path[i].m) < 0.2);
    assert_exits(0, "harrow-sim run job.yaml --device cuda --output sim && harrow diff out sim");
    assert_int_equal(figure("sim", "decodes"), 0);
    free(poses);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_loop_at_least_halves_the_end_error),
        scratch_test(a_corridor_that_repeats_has_no_loop),
        scratch_test(a_detached_piece_is_joined_when_it_comes_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
