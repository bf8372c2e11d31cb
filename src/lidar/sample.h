/* A folder of sample data: tiles of the generated town, the truth about it, and a job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/pool.h"
#include "base/sample_file.h"

typedef struct {
    int columns, rows;
    int tile_size;  /* metres */
    double density; /* pulses per square metre */
    int seed;
    bool compressed;
    const hr_sample_files *others; /* written with the rest; may be NULL */
} hr_sample_plan;

/* Writes tiles/, truth.json and job.yaml in the absolute `folder`, replacing an earlier sample's
 * files. If any other file is in the way, it changes nothing and fails with HR_BAD_USAGE. */
hr_status hr_write_sample(const char *folder, const hr_sample_plan *plan, hr_pool *pool,
                          uint64_t *points, hr_error *error);
