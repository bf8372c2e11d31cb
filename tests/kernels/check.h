/* The kernel check: each kernel runs on every path that this machine and build have, and is held
 * against an independent reference and, bit for bit, against the plain path.
 *
 * A new kernel needs a line in kernels/bench/list.c, a check_NAME.c here, and a line in main.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/random.h"
#include "kernels/exec.h"

typedef struct {
    char name[32];
    hr_exec exec;
} check_path;

typedef struct {
    hr_random random;
    const check_path *paths; /* the first is plain C on one thread */
    int path_count;
    char case_name[128];
    int cases, failures;
} checker;

typedef struct {
    const char *kernel;            /* its name in hr_kernels */
    const char *const *cuda_files; /* those below kernels/ that it runs; ends with NULL */
    void (*run)(checker *check);
} kernel_check;

extern const kernel_check check_boxes;
extern const kernel_check check_angle;
extern const kernel_check check_rms;
extern const kernel_check check_features;
extern const kernel_check check_denoise;
extern const kernel_check check_curvature;
extern const kernel_check check_radiometry;
extern const kernel_check check_neighbors;
extern const kernel_check check_nearest;
extern const kernel_check check_voxelize;
extern const kernel_check check_ground;
extern const kernel_check check_classify;
extern const kernel_check check_poisson;
extern const kernel_check check_flow;
extern const kernel_check check_motion;
extern const kernel_check check_corners;
extern const kernel_check check_match;
extern const kernel_check check_ransac;
extern const kernel_check check_stereo;
extern const kernel_check check_rectify;
extern const kernel_check check_stats;
extern const kernel_check check_preprocess;
extern const kernel_check check_colour;
extern const kernel_check check_demosaic;
extern const kernel_check check_drape;
extern const kernel_check check_graph;

/* Starts a case; failures are reported under its name. */
void check_case(checker *check, const char *format, ...) HR_PRINTF(2);

/* Reports a failure unless `holds`, which it returns. */
bool check_that(checker *check, const check_path *path, bool holds, const char *format, ...)
    HR_PRINTF(4);

/* A NaN is near only to a NaN. */
bool check_is_near(double got, double expected, double tolerance);

/* An array between guard bytes, where a path runs. */
typedef struct {
    void *data; /* for the kernel */
    void *host; /* its contents, after check_array_fetch */
    size_t bytes;
    const check_path *path;
} check_array;

/* Without `contents` it is filled with CHECK_POISON, which as a float is no NaN. A failure of the
 * device or of memory ends the program. */
enum { CHECK_POISON = 0xcb };
check_array check_array_make(const check_path *path, const void *contents, size_t bytes);

/* Waits for the path, updates `host`, and reports damaged guards. */
void check_array_fetch(checker *check, check_array *array);

/* Accepts all zeros. */
void check_array_free(check_array *array);
