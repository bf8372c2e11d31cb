/* From a detector's raw outputs to boxes in source pixels: scoring, ranking and non-maximum
 * suppression. */
#pragma once

#include "base/table.h"
#include "kernels/exec.h"

/* Part of a model's output, where the kernel runs. Strides and `first` count values. */
typedef struct {
    const void *values; /* NULL if there is no such part */
    hr_type type;       /* HR_F32, HR_F16, HR_F64, HR_I32 or HR_I64 */
    size_t first, picture_stride, candidate_stride, value_stride;
} hr_strided;

typedef enum {
    HR_SCORES_LISTED,  /* one score, with its class in `labels` */
    HR_SCORES_BEST,    /* a probability for each class, times any `objectness`; the best counts */
    HR_SCORES_SOFTMAX, /* a logit for each class, and a last for no object; the best counts */
    HR_SCORES_SIGMOID, /* a logit for each class; the best `candidates` of all pairs count */
} hr_scoring;

typedef struct {
    hr_strided boxes, scores, labels, objectness;
    hr_scoring scoring;
    bool centred; /* a box is its centre and size, not its corners */
    uint32_t candidates, classes;
} hr_raw_boxes;

typedef struct {
    float threshold; /* a score must pass it; not negative */
    bool suppresses; /* drops a box that overlaps a better one of its class by more than `iou` */
    bool across_classes;
    float iou;
    bool clips;
    uint32_t most;         /* for one picture */
    const uint8_t *wanted; /* on the host, by label; NULL for every class */
    uint32_t wanted_count;
} hr_box_rules;

/* A coordinate v on axis a (0 for x) lies at (v - origin[a]) × scale[a] in the source. */
typedef struct {
    float origin[2], scale[2];
    float limit[2]; /* the source's width and height */
} hr_box_mapping;

typedef struct {
    float corners[4];
    float score;
    int32_t label;
} hr_found_box;

/* Of candidates, or for HR_SCORES_SIGMOID of pairs, in all pictures together. */
enum { HR_MOST_BOX_ITEMS = INT32_MAX };

/* Picture p gets counts[p] boxes from found[p × rules->most], by falling score and then in the
 * model's order. A box that is not finite, or whose label is negative, is left out. `mappings`,
 * `found` and `counts` are on the host, and the work is complete on return. */
hr_status hr_decode_boxes(const hr_exec *exec, const hr_raw_boxes *raw, const hr_box_rules *rules,
                          const hr_box_mapping *mappings, size_t pictures, hr_found_box *found,
                          uint32_t *counts, hr_error *error);
