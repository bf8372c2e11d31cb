/* Loading jobs written for toy_registry, inside a scratch folder. */
#pragma once

#include "job/job.h"
#include "tests/support/testing.h"
#include "tests/support/toy_registry.h"

/* Four lines, after which a pipeline's keys follow, indented by four. */
#define CITY "output: out\npipelines:\n  city:\n    cloud: tiles\n"

/* An argument that starts with "--input " is an input, and any other a setting. */
#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Saves `text` as jobs/job.yaml and loads it. `arguments` may be NULL. */
hr_status try_toy_job(const char *text, const char *const *arguments, hr_job **job,
                      hr_error *error);
hr_job *load_toy_job(const char *text, const char *const *arguments);
void assert_job_refused(const char *text, const char *const *arguments, const char *words);

/* That `path` is `relative` below the current folder. */
void assert_path(const char *path, const char *relative);
