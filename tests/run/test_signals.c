/* The csv source and the signal steps in whole runs: shared ranges, batches and long files. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "formats/result_file.h"
#include "formats/result_reader.h"
#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

#define RUN "harrow run job.yaml "
#define ON_DEVICE "harrow-sim run job.yaml --device cuda "

/* Its second range depends on its first. */
static const char CHAIN[] =
    "{distance: {from: eye, to: ear}}, {angle: {at: eye, from: ear, to: [0, 0]}}, "
    "{normalize: {of: distance, group: folder, valid: [0, 120]}}, "
    "{multiplier: {of: angle, center: 90}}, {product: {of: [normalize, multiplier]}}, "
    "{acceleration: {of: product}}, {rms: {of: acceleration, window: 8}}, "
    "{rms: {of: acceleration_flag, window: 1500, as: rate}}, {normalize: {of: rms, as: level}}";

static hr_error error;

/* `keys` are further lines of the pipeline. */
static void write_job(const char *keys, const char *steps)
{
    char *job = hr_format("output: out\npipelines:\n  p:\n    csv: in\n    %s\n    steps: [%s]\n",
                          keys, steps);
    write_text_file("job.yaml", job);
    free(job);
}

static void write_track(const char *path, int rows, uint64_t seed)
{
    write_text_file(path, "eye_x,eye_y,ear_x,ear_y\n");
    FILE *file = fopen(path, "a");
    hr_random random = {seed};
    for (int i = 0; i < 4 * rows; i++) {
        if (hr_random_below(&random, 50) > 0)
            fprintf(file, "%.3f", hr_random_between(&random, 0, 100));
        fputc(i % 4 == 3 ? '\n' : ',', file);
    }
    fclose(file);
}

static void write_tracks(int files, int most_rows)
{
    for (int i = 0; i < files; i++) {
        char *path = hr_format("in/%c/%d.csv", 'a' + i % 3, i);
        write_track(path, i % 4 == 3 ? 1 : most_rows / (1 + i % 5), (uint64_t)i);
        free(path);
    }
}

static void assert_values(const char *input, const char *name, const double *expected, size_t rows)
{
    char *path = hr_format("out/p/%s.h5", input);
    double *values = stored_exactly(path, "frames", name, rows);
    for (size_t i = 0; i < rows; i++)
        if (isnan(expected[i]) ? !isnan(values[i]) : !(fabs(values[i] - expected[i]) < 1e-9))
            fail_msg("%s: %s[%zu] is %g, not %g", input, name, i, values[i], expected[i]);
    free(values);
    free(path);
}

#define assert_column(input, name, ...)                                                            \
    assert_values(input, name, (const double[]){__VA_ARGS__},                                      \
                  sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

static void assert_run(int status, long processed, long decodes)
{
    assert_exits(status, RUN);
    assert_int_equal(figure("out", "processed"), processed);
    assert_int_equal(figure("out", "decodes"), decodes);
}

static void steps_give_worked_values(void **state)
{
    (void)state;
    write_text_file("in/a.csv", "x_eye,y_eye,likelihood_eye,Ear_X,Ear_Y\n"
                                "3,4,0.5,0,0\n0,30,1,0,0\n1,1,0.4,0,0\n0,0,1,0,0\n-1,0,1,0,0\n");
    write_job(
        "min_likelihood: 0.5\n    frame_rate: 2",
        "{distance: {from: eye, to: ear}}, {angle: {at: ear, from: eye, to: [1, 0]}}, "
        "{normalize: {of: distance, min: 1, max: 11}}, "
        "{normalize: {of: distance, min: 1, max: 11, outside: nan, as: strict}}, "
        "{normalize: {of: distance, min: 5, max: 5, as: flat}}, "
        "{normalize: {of: distance, min: 0, valid: [0, 5], as: found}}, "
        "{multiplier: {of: angle, center: 130}}, {product: {of: [index, distance, 2]}}, "
        "{acceleration: {of: distance, as: change}}, {difference: {of: distance, threshold: 1}}, "
        "{rms: {of: distance, window: 3}}");
    assert_exits(0, RUN);
    assert_column("a.csv", "time", 0, 0.5, 1, 1.5, 2);
    assert_column("a.csv", "distance", 5, 30, NAN, 0, 1);
    assert_column("a.csv", "angle", atan2(4, 3) * 180 / M_PI, 90, NAN, NAN, 180);
    assert_column("a.csv", "normalize", 40, 101, NAN, -1, 0);
    assert_column("a.csv", "strict", 40, NAN, NAN, NAN, 0);
    assert_column("a.csv", "flat", 0, 0, NAN, 0, 0);
    assert_column("a.csv", "found", 100, 101, NAN, 0, 20);
    assert_column("a.csv", "multiplier", 0.35 + atan2(4, 3) * 0.9 / M_PI, 0.8, NAN, NAN, 1.5);
    assert_column("a.csv", "product", 0, 60, NAN, 0, 8);
    assert_column("a.csv", "change", NAN, 25, NAN, NAN, 1);
    assert_column("a.csv", "change_flag", 0, 1, 0, 0, 0);
    assert_column("a.csv", "difference", NAN, 25, NAN, NAN, 1);
    assert_column("a.csv", "difference_flag", 0, 1, 0, 0, 0);
    assert_column("a.csv", "rms", sqrt(950 / 3.0), sqrt(462.5), sqrt(450), sqrt(0.5),
                  sqrt(2 / 3.0));
    hr_attributes attributes = {0};
    assert_ok(hr_result_read_attributes("out/p/a.csv.h5", &attributes, &error));
    assert_string_equal(hr_attributes_find(&attributes, "found_range"), "0.0 5.0");
    hr_attributes_free(&attributes);
}

static void a_files_own_columns_can_be_kept(void **state)
{
    (void)state;
    write_text_file("in/a.csv",
                    ",index,Time,frame,note,v,rms,=w\n0,7,10,100,a,-3,1,5\n1,9,10.5,101,b,4,1,6\n");
    write_text_file("in/b.csv", "v,time,u\n2,12:00:01,8\n");
    write_job("keep: all\n    export: [csv]", "{rms: {of: v, window: 1}}, {normalize: {of: v}}");
    assert_exits(0, RUN);
    assert_column("a.csv", "index", 0, 1);
    assert_column("a.csv", "file_index", 7, 9);
    assert_column("a.csv", "time", 0, 0.5);
    assert_column("a.csv", "frame", 100, 101);
    assert_column("a.csv", "rms", 3, 4);
    assert_column("b.csv", "time", NAN);
    assert_column("b.csv", "u", 8);
    assert_exits(0, "cat out/exports/p/a.csv");
    assert_contains(said, "index,time,v,file_index,frame,'=w,rms,normalize");
    assert_exits(0, ON_DEVICE "--output device && harrow diff out device");
}

static void a_range_follows_its_files(void **state)
{
    (void)state;
    write_text_file("in/a/1.csv", "v\n0\n10\n");
    write_text_file("in/b/2.csv", "v\n20\n40\n");
    write_job("", "{normalize: {of: v}}");
    assert_run(0, 2, 2);
    assert_column("a/1.csv", "normalize", 0, 25);
    write_text_file("in/a/3.csv", "v\n30\nNaN\n");
    assert_run(0, 1, 1);
    write_text_file("in/a/3.csv", "v\n100\n");
    assert_run(0, 3, 1);
    assert_column("a/1.csv", "normalize", 0, 10);
    assert_exits(0, "rm out/.harrow/ledger*");
    assert_run(0, 0, 0);
    write_text_file("in/a/3.csv", "v\n100\nbroken\n");
    assert_exits(1, RUN);
    assert_contains(said, "a/3.csv: line 3: 'broken'");
    assert_column("a/1.csv", "normalize", 0, 25);
    write_text_file("in/a/3.csv", "v\n-40\n");
    assert_run(0, 3, 1);
    assert_exits(0, "rm in/a/3.csv && rm -r out/.harrow/segments");
    assert_run(0, 2, 2);
    assert_column("b/2.csv", "normalize", 50, 100);

    write_job("", "{normalize: {of: v, group: folder}}");
    assert_run(0, 2, 0);
    assert_column("b/2.csv", "normalize", 0, 100);
    write_text_file("in/b/4.csv", "v\n60\n");
    assert_run(0, 2, 1);
    assert_column("a/1.csv", "normalize", 0, 100);
    assert_column("b/2.csv", "normalize", 0, 50);
}

static void bad_files_cost_only_themselves(void **state)
{
    (void)state;
    write_tracks(4, 50);
    write_text_file("in/a/empty.csv", "");
    write_text_file("in/a/other.csv", "eyes_x,eyes_y,ear_x,ear_y\n1,2,3,4\n");
    write_text_file("in/a/cut.csv", "eye_x,eye_y,ear_x,ear_y\n0,0,3,4\n1,2");
    write_text_file("in/d/lost.csv", "eye_x,eye_y,ear_x,ear_y\n,,,\n");
    write_job("", CHAIN);
    assert_exits(1, RUN);
    assert_contains(said, "no column 'eye_x'; did you mean 'eyes_x'?");
    assert_int_equal(figure("out", "done"), 5);
    assert_int_equal(figure("out", "partial"), 1);
    assert_int_equal(figure("out", "failed"), 2);
    assert_column("a/cut.csv", "distance", 5);
    assert_column("d/lost.csv", "normalize", NAN);
    assert_exits(1, ON_DEVICE "--output device");
    assert_exits(0, "rm in/a/empty.csv in/a/other.csv");
    assert_exits(0, "harrow diff out device");
}

static void nothing_about_the_run_changes_a_bit(void **state)
{
    (void)state;
    static const char *const ways[] = {RUN "--threads 1 --set simd=plain",
                                       RUN "--ranks 3",
                                       ON_DEVICE,
                                       ON_DEVICE "--ranks 2",
                                       "HARROW_SIM_FAIL_ALLOC=3 " ON_DEVICE,
                                       "HARROW_SIM_FAIL_ALLOC=20+ " ON_DEVICE};
    write_tracks(12, 1500);
    write_job("", CHAIN);
    assert_exits(0, RUN "&& harrow verify out");
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++)
        assert_exits(0, "%s --output %zu && harrow diff out %zu", ways[i], i, i);
    write_track("in/b/new.csv", 3000, 99);
    assert_exits(0, RUN "--ranks 2 && " RUN "--output fresh && harrow diff out fresh");
}

/* A small budget sends the columns to a scratch file, and the threads decide the stretches. */
static void a_long_file_has_no_seams(void **state)
{
    (void)state;
    write_track("in/long.csv", 400000, 1);
    write_job("", CHAIN);
    assert_exits(0, RUN "--threads 3");
    assert_exits(0, RUN "--threads 1 --memory 64M --output small && harrow diff out small");
}

static void a_killed_run_resumes(void **state)
{
    (void)state;
    write_tracks(40, 3000);
    write_job("", CHAIN);
    assert_exits(0, RUN "--output whole");
    for (int i = 1; i <= 4; i++)
        shell("timeout -s KILL 0.%02d " RUN, 8 * i);
    assert_exits(0, RUN "&& harrow verify out && harrow diff out whole");
}

static void video_detections_become_points(void **state)
{
    (void)state;
    enum { HEADER = 54 };
    unsigned char picture[HEADER + 4] = {
        'B', 'M', [10] = HEADER, [14] = 40, [18] = 1, [22] = 1, [26] = 1, [28] = 24};
    write_file("walk/0.bmp", picture, sizeof picture);
    write_file("walk/1.bmp", picture, sizeof picture);
    write_file("walk/2.bmp", picture, sizeof picture);
    write_text_file("boxes.txt", "1,-1,50,50,2,2,0.5\n1,-1,2,3,2,2,0.9\n3,-1,4,6,4,4,0.8\n");
    write_text_file("job.yaml", "output: out\npipelines:\n  p:\n    frames: walk\n    steps:\n"
                                "      - import_detections: {file: boxes.txt, label: nose}\n"
                                "      - keypoints\n"
                                "      - distance: {from: nose, to: [0, 0]}\n"
                                "      - normalize: {of: count}\n");
    assert_exits(0, RUN);
    assert_column("walk", "nose_x", 3, NAN, 6);
    assert_column("walk", "distance", 5, NAN, 10);
    assert_column("walk", "normalize", 100, 0, 50);
    assert_exits(2, RUN "--set distance.from=ear");
    assert_contains(said, "ear_x");
    assert_exits(2, RUN "--set keypoints.classes=noes");
    assert_contains(said, "did you mean 'nose'?");
}

static void options_that_cannot_work_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{normalize: {of: v, min: 2, max: 1}}", "above 'max'"},
        {"{normalize: {of: v, valid: [2, 1]}}", "'valid'"},
        {"{multiplier: {of: v, at: [1, 2]}}", "'values' has 3"},
        {"{multiplier: {of: v, at: [1, 3, 2]}}", "must rise"},
        {"{rms: {of: v}}, {rms: {of: v}}", "'as'"},
        {"{rms: {of: v, window: 0}}", "'window'"},
        {"{distance: {from: a, to: [1, 2, 3]}}", "'to'"},
        {"keypoints", "'detect'"},
    };
    write_text_file("in/a.csv", "v\n1\n");
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        write_job("", cases[i][0]);
        assert_exits(2, RUN);
        assert_contains(said, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(steps_give_worked_values),
        scratch_test(a_files_own_columns_can_be_kept),
        scratch_test(a_range_follows_its_files),
        scratch_test(bad_files_cost_only_themselves),
        scratch_test(nothing_about_the_run_changes_a_bit),
        scratch_test(a_long_file_has_no_seams),
        scratch_test(a_killed_run_resumes),
        scratch_test(video_detections_become_points),
        scratch_test(options_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
