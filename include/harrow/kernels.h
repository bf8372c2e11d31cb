/* The main kernels, on the caller's own arrays.
 *
 * Arrays are dense and row-major. With a GPU context each may be on the host or on that GPU, where
 * it is used in place, after all that is queued on the stream. Results are complete on return.
 *
 * Points are x, y and z in metres, and are compared to 0.01 mm. They must be finite, and all those
 * of one call must lie within 20 km along each axis. */
#ifndef HARROW_KERNELS_H
#define HARROW_KERNELS_H

#include <stdint.h>

#include "harrow/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An array to fill with one of a step's fields, of the type that `harrow steps NAME` gives. */
typedef struct {
    const char *field;
    void *values;
} harrow_array;

/* For each query, the exact k nearest of `points` (k from 1 to 128) that lie within `radius`, which
 * may be INFINITY. Each output has k entries a query, nearest first, or is NULL; entries left over
 * are -1 and NaN. Equally near points are in order of x, y, z and row. */
harrow_status harrow_nearest(harrow_context *context, const double *points, size_t point_count,
                             const double *queries, size_t query_count, int k, double radius,
                             int32_t *rows, float *distances);

/* In these, `options` are the step's, as in a job: "k: 30, radius: 2". NULL takes the defaults. */

/* The step `features`. Its fields are float32: "normal" and "eigenvalues" have 3 values a point,
 * "eigenvectors" 9, and "planarity" and the other measures 1. */
harrow_status harrow_features(harrow_context *context, const char *options, const double *points,
                              size_t point_count, const harrow_array *outputs, size_t output_count);

/* The step `preprocess`, on `count` pictures of one size, each height x width x RGB. `mask` may be
 * NULL; it gets a byte for each of the tensors' pixels, 1 on the picture and 0 on padding. */
harrow_status harrow_preprocess(harrow_context *context, const char *options, const uint8_t *pixels,
                                size_t count, uint32_t height, uint32_t width, void *tensors,
                                uint8_t *mask);

/* The shape of one such picture's tensor, in the order of its layout, and its size in bytes. */
harrow_status harrow_preprocess_shape(const char *options, uint32_t height, uint32_t width,
                                      size_t shape[3], size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
