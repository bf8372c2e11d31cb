/* The CPU's loops over one row. A row in planes is all its red, then green, then blue, `pitch`
 * values apart. The pitch is a multiple of 32, and a loop may read and write all of it. */
#pragma once

#include "kernels/preprocess/plan.h"

/* Resizes source rows along their length. */
typedef struct {
    const hr_axis *axis;
    const int32_t *table;
    size_t pitch;
    void *packed; /* the path's own form of the table, and its scratch; for the driver to free */
} hr_row_resizer;

typedef struct {
    /* Optional. Fails with HR_NO_MEMORY. */
    hr_status (*pack)(hr_row_resizer *resizer, hr_error *error);

    /* From RGB to planes: of levels, or of hr_plain_along's values. */
    void (*resize)(const hr_row_resizer *resizer, const uint8_t *rgb, uint8_t *planes);
    void (*resize_plain)(const hr_row_resizer *resizer, const uint8_t *rgb, int16_t *planes);

    /* Blends resized rows into levels. `count` is a multiple of 32, and `taps` is even. */
    void (*blend)(const uint8_t *const *rows, const int32_t *weights, uint32_t taps, size_t count,
                  uint8_t *levels);
    void (*blend_plain)(const int16_t *upper, const int16_t *lower, const int32_t *weights,
                        size_t count, uint8_t *levels);

    void (*interleave)(const uint8_t *const planes[3], size_t pixels, uint8_t *levels);

    /* Writes exactly `count` floating-point values of one channel, or of all three in turn. */
    void (*convert)(const hr_preprocess_plan *plan, int channel, const uint8_t *levels,
                    size_t count, void *values);

    /* Optional: the same past the cache, for float32 values that begin a cache line. Other threads
     * may see them only after `settle`. */
    void (*convert_past_cache)(const hr_preprocess_plan *plan, int channel, const uint8_t *levels,
                               size_t count, void *values);
    void (*settle)(void);
} hr_row_path;

enum { HR_INTERLEAVED = 3 }; /* as a channel */

extern const hr_row_path hr_rows_plain, hr_rows_avx2;
