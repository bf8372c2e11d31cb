/* Small results and indexes for tests to write, read, damage and compare. */
#pragma once

#include "formats/index_file.h"
#include "formats/result_file.h"

/* Seeded rows of xyz (3 float64), normal (3 float32), class (uint8) and pose (2×2 int16). */
hr_table sample_rows(size_t count);

typedef struct {
    bool float16, deflate;
    size_t rows_per_call; /* 0 for all at once */
    hr_pool *pool;
    const char *crs, *device; /* NULL for a default */
} sample_storage;

/* Writes /points, with the summary "abc" from a step `stats`. */
hr_status write_sample_result(const char *path, const hr_table *rows, sample_storage storage,
                              hr_error *error);

/* The pipeline `city`, with inputs t0.laz, t1.laz... that are done except the last, which failed
 * with `cause`; and a table stats/z whose one field `mean` has one row. */
hr_status write_sample_index(const char *path, size_t inputs, const char *cause, double mean,
                             hr_error *error);
