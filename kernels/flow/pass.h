/* Flow is a sequence of passes over planes of floats. A pass computes each pixel from what earlier
 * passes wrote, and from that same pixel of its own outputs, so no order of work can show. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"
#include "kernels/device/device.h"

/* Each pass, its function in arithmetic.h, and how many of its outputs are later read sideways. */
#define HR_FLOW_PASSES(PASS)                                                                       \
    PASS(HR_FLOW_GREY, hr_flow_grey, 1)                                                            \
    PASS(HR_FLOW_SHRINK, hr_flow_shrink, 1)                                                        \
    PASS(HR_FLOW_PACK, hr_flow_pack, 0)                                                            \
    PASS(HR_FLOW_CLEAR, hr_flow_clear, 2)                                                          \
    PASS(HR_FLOW_ENLARGE, hr_flow_enlarge, 2)                                                      \
    PASS(HR_FLOW_COMPARE, hr_flow_compare, 1)                                                      \
    PASS(HR_FLOW_SCORE, hr_flow_score, 0)                                                          \
    PASS(HR_FLOW_CHOOSE, hr_flow_choose, 2)                                                        \
    PASS(HR_FLOW_MEDIAN, hr_flow_median, 2)                                                        \
    PASS(HR_FLOW_LINK, hr_flow_link, 1)                                                            \
    PASS(HR_FLOW_LINEARISE, hr_flow_linearise, 0)                                                  \
    PASS(HR_FLOW_RELAX, hr_flow_relax, 2)

#define HR_FLOW_ENUMERATOR(kind, function, spread) kind,
typedef enum { HR_FLOW_PASSES(HR_FLOW_ENUMERATOR) } hr_flow_pass_kind;

enum {
    /* A plane's rows have room on both sides, where the CPU repeats their end values. */
    HR_FLOW_LEFT_MARGIN = 8,
    HR_FLOW_RIGHT_MARGIN = 24,
    HR_FLOW_LANES = 8,
    HR_FLOW_MOST_SWEEPS = 12,
    HR_FLOW_TERMS = 5,   /* of a pixel's linear equations */
    HR_FLOW_FARTHEST = 8 /* neighbour whose flow a pixel may try */
};

typedef struct {
    int width, height, stride;
} hr_flow_size;

/* A flow for each pixel to try: `keep` times that of the pixel (x, y) away, plus (u, v). */
typedef struct {
    int x, y;
    float keep, u, v;
} hr_flow_candidate;

/* Planes point at their first pixel. Each function in arithmetic.h says which it uses. */
typedef struct {
    hr_flow_size size, source_size; /* the second is of the level that is shrunk or enlarged */
    const uint8_t *rgb;
    const float *image;    /* the earlier frame */
    const int32_t *packed; /* the later frame */
    const float *u, *v;
    const float *older_u, *older_v;
    const float *difference;
    const float *right, *down; /* how firmly a pixel's flow is tied to those neighbours' */
    const float *terms[HR_FLOW_TERMS];
    float *out[HR_FLOW_TERMS];
    hr_flow_candidate candidate;
    int sweep; /* from 0 */
} hr_flow_pass;

/* Frames or pairs that a device works on at once. Their planes lie `spacing` floats apart. */
typedef struct {
    size_t count, spacing;
} hr_flow_group;

void hr_flow_pass_cpu(const hr_exec *exec, hr_flow_pass_kind kind, const hr_flow_pass *pass);
HR_CUDA_ENTRY hr_status hr_flow_pass_cuda(hr_stream *stream, hr_flow_pass_kind kind,
                                          const hr_flow_pass *pass, hr_flow_group group,
                                          hr_error *error);

/* All the sweeps of HR_FLOW_RELAX, from the pass's u and v. On the device they end in out[0] and
 * out[1]. On the CPU they go back and forth between those and `u` and `v`, which are the pass's. */
void hr_flow_relax_cpu(const hr_exec *exec, const hr_flow_pass *pass, int sweeps, float *u,
                       float *v);
HR_CUDA_ENTRY hr_status hr_flow_relax_cuda(hr_stream *stream, const hr_flow_pass *pass, int sweeps,
                                           hr_flow_group group, hr_error *error);

/* Interleaves the pass's u and v into `fields` and averages their length. Either may be NULL. */
void hr_flow_finish_cpu(const hr_exec *exec, const hr_flow_pass *pass, float *field,
                        double *magnitude);
HR_CUDA_ENTRY hr_status hr_flow_finish_cuda(hr_stream *stream, const hr_flow_pass *pass,
                                            hr_flow_group group, float *fields, double *magnitudes,
                                            hr_error *error);

/* Fills both with NaN. Either may be NULL. */
HR_CUDA_ENTRY hr_status hr_flow_unknown_cuda(hr_stream *stream, float *field, size_t values,
                                             double *magnitude, hr_error *error);
