/* What the tests of steps with a model share. */
#pragma once

#include <glob.h>
#include <math.h>
#include <stdlib.h>

#include "formats/result_reader.h"
#include "job/job.h"
#include "tests/run/runs.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/stored_values.h"

#ifdef HARROW_HAVE_ONNXRUNTIME
#define run_model_tests(tests) cmocka_run_group_tests(tests, NULL, NULL)
#else
#define run_model_tests(tests) ((void)(tests), 77)
#endif

/* Writes job.yaml: those steps on the images in in/, in one shard. */
static inline void write_job(const char *steps)
{
    char *job =
        hr_format("{output: out, pipelines: {p: {images: in, shard: 64, steps: [%s]}}}", steps);
    write_text_file("job.yaml", job);
    free(job);
}

static inline void assert_runs(const char *steps)
{
    write_job(steps);
    assert_exits(0, "harrow run job.yaml --device cpu");
}

/* Before any work. */
static inline void assert_refused(const char *steps, const char *words)
{
    write_job(steps);
    hr_error error;
    hr_job *job = NULL;
    assert_fails(hr_job_load("job.yaml", NULL, &job, &error), HR_BAD_USAGE, words);
}

/* The field of the one result in out/p holds these values, within the tolerance. */
static inline void assert_field(const char *table, const char *name, const double *expected,
                                size_t count, double tolerance)
{
    glob_t found;
    assert_int_equal(glob("out/p/*.h5", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    double *values = stored_exactly(found.gl_pathv[0], table, name, count);
    for (size_t i = 0; i < count; i++)
        if (!(fabs(values[i] - expected[i]) <= tolerance))
            fail_msg("value %zu of %s is %.7g, not %.7g", i, name, values[i], expected[i]);
    free(values);
    globfree(&found);
}

#define assert_values(table, name, tolerance, ...)                                                 \
    assert_field(table, name, (const double[]){__VA_ARGS__},                                       \
                 sizeof(const double[]){__VA_ARGS__} / sizeof(double), tolerance)

/* A YOLO of two classes whose one box has its picture's mean as its score. */
static inline void write_brightness_yolo(const char *path, const char *input)
{
    onnx_writer model = {0};
    onnx_pictures(&model, "images", ONNX_F32, input);
    onnx_weights(&model, "slope", ONNX_F32, "1,6,1", (float[]){0, 0, 0, 0, 1, 0}, NULL);
    onnx_weights(&model, "base", ONNX_F32, "1,6,1", (float[]){16, 16, 8, 8, 0, 0.01F}, NULL);
    onnx_node(&model, "Mul", "mean,slope", "scores", NULL);
    onnx_node(&model, "Add", "scores,base", "output0", NULL);
    onnx_output(&model, "output0", ONNX_F32, "N,6,1");
    onnx_metadata(&model, "names", "{0: 'light', 1: 'other'}");
    onnx_save(&model, path);
}

/* in/1.bmp and so on: squares of several sizes, of the levels 0.1, 0.2 and so on. */
static inline void write_brightening_pictures(int count)
{
    for (int i = 1; i <= count; i++) {
        char *path = hr_format("in/%d.bmp", i);
        write_grey_picture(path, 32 + 32 * (i % 2), 32 + 32 * (i % 2), (int)(25.5 * i));
        free(path);
    }
}
