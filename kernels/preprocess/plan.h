/* What the drivers of hr_preprocess are given. All of it is on the host. */
#pragma once

#include "kernels/preprocess/weights.h"

enum { HR_LEVELS = 256, HR_PADDING = HR_LEVELS };

/* The bits of the tensor's value for each of its channels and each level, and then for padding. */
typedef struct {
    uint32_t bits[3][HR_LEVELS + 1];
} hr_level_values;

/* level × high is exact, so level × high + level × low is the product rounded once. */
typedef struct {
    float high, low;
} hr_split_scale;

typedef struct {
    hr_axis along, down;
    uint64_t input;     /* its first byte among the pictures */
    uint64_t output;    /* the pixels of the outputs before it */
    uint32_t top, left; /* padding before what is shown */
    uint32_t height, width;
} hr_picture_plan;

typedef struct {
    const hr_tensor_format *format;
    hr_split_scale scale;
    hr_level_values values;
    hr_picture_plan *pictures;
    size_t count;
    HR_LIST(hr_axis) axes; /* those with a table of their own */
    size_t table_entries;
} hr_preprocess_plan;

void hr_plan_preprocessing(const hr_tensor_format *format, hr_picture_view pictures,
                           const hr_placement *placements, hr_preprocess_plan *plan);
void hr_preprocess_plan_free(hr_preprocess_plan *plan);

/* `table_entries` of them, for the caller to free; NULL for HR_NO_MEMORY. */
int32_t *hr_weigh_axes(const hr_preprocess_plan *plan, hr_error *error);

hr_status hr_preprocess_on_cpu(const hr_exec *exec, const hr_preprocess_plan *plan,
                               const uint8_t *pixels, void *tensor, uint8_t *mask, hr_error *error);
HR_CUDA_ENTRY hr_status hr_preprocess_on_device(hr_stream *stream, const hr_preprocess_plan *plan,
                                                const uint8_t *pixels, void *tensor, uint8_t *mask,
                                                hr_error *error);
