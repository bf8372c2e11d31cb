/* The arithmetic of boxes.h, for the CPU and the device. An item is what gets a score: a candidate,
 * or for HR_SCORES_SIGMOID one class of one. */
#pragma once

#include <math.h>
#include <string.h>

#include "kernels/boxes/boxes.h"
#include "kernels/device/device.h"
#include "kernels/inline.h"

/* As hr_decode_boxes, for a number of items that is neither 0 nor too large. */
HR_CUDA_ENTRY hr_status hr_decode_boxes_cuda(hr_stream *stream, const hr_raw_boxes *raw,
                                             const hr_box_rules *rules,
                                             const hr_box_mapping *mappings, size_t pictures,
                                             hr_found_box *found, uint32_t *counts,
                                             hr_error *error);

HR_INLINE float hr_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

HR_INLINE float hr_widen_half(uint16_t half)
{
    uint32_t size = half & 0x7fffU;
    float value = hr_float_of_bits((size << 13) + (112U << 23));
    if (size < 0x400)
        value = (float)size * 0x1p-24F;
    if (size >= 0x7c00)
        value = hr_float_of_bits(size << 13 | 0x7f800000U);
    return half & 0x8000U ? -value : value;
}

HR_INLINE float hr_strided_at(const hr_strided *part, size_t picture, size_t candidate, size_t i)
{
    size_t at = part->first + picture * part->picture_stride + candidate * part->candidate_stride +
                i * part->value_stride;
    switch (part->type) {
    case HR_F16:
        return hr_widen_half(((const uint16_t *)part->values)[at]);
    case HR_F64:
        return (float)((const double *)part->values)[at];
    case HR_I32:
        return (float)((const int32_t *)part->values)[at];
    case HR_I64:
        return (float)((const int64_t *)part->values)[at];
    default:
        return ((const float *)part->values)[at];
    }
}

/* e^x within 2 units in the last place, for x <= 0; 0 where that would not be a normal number. */
HR_INLINE float hr_decay(float x)
{
    if (!(x > -87.0F))
        return x <= -87.0F ? 0.0F : x;
    int twos = (int)(x * 1.44269504F - 0.5F);
    float rest = (x - (float)twos * 0.693359375F) + (float)twos * 2.12194440e-4F;
    float sum = 1.0F / 720 + rest * (1.0F / 5040);
    sum = 1.0F / 24 + rest * (1.0F / 120 + rest * sum);
    sum = 1.0F + rest * (1.0F + rest * (0.5F + rest * (1.0F / 6 + rest * sum)));
    return sum * hr_float_of_bits((uint32_t)(127 + twos) << 23);
}

HR_INLINE float hr_sigmoid(float logit)
{
    float decay = hr_decay(-fabsf(logit));
    return (logit < 0 ? decay : 1.0F) / (1.0F + decay);
}

HR_INLINE size_t hr_box_items(const hr_raw_boxes *raw)
{
    return (size_t)raw->candidates * (raw->scoring == HR_SCORES_SIGMOID ? raw->classes : 1);
}

typedef struct {
    float score;
    int32_t label;
} hr_scored;

/* The first of the best, passing over any NaN. */
HR_INLINE hr_scored hr_best_class(const hr_raw_boxes *raw, size_t picture, uint32_t candidate)
{
    hr_scored best = {-INFINITY, 0};
    for (uint32_t label = 0; label < raw->classes; label++) {
        float score = hr_strided_at(&raw->scores, picture, candidate, label);
        if (score > best.score) {
            best.score = score;
            best.label = (int32_t)label;
        }
    }
    return best;
}

HR_INLINE hr_scored hr_best_of_softmax(const hr_raw_boxes *raw, size_t picture, uint32_t candidate)
{
    hr_scored best = hr_best_class(raw, picture, candidate);
    float nothing = hr_strided_at(&raw->scores, picture, candidate, raw->classes);
    float top = nothing > best.score ? nothing : best.score;
    float sum = 0;
    for (uint32_t label = 0; label <= raw->classes; label++)
        sum += hr_decay(hr_strided_at(&raw->scores, picture, candidate, label) - top);
    best.score = hr_decay(best.score - top) / sum;
    return best;
}

HR_INLINE hr_scored hr_score_item(const hr_raw_boxes *raw, float threshold, size_t picture,
                                  uint32_t item)
{
    hr_scored scored = {0, -1};
    if (raw->scoring == HR_SCORES_SOFTMAX)
        return hr_best_of_softmax(raw, picture, item);
    if (raw->scoring == HR_SCORES_SIGMOID) {
        uint32_t label = item % raw->classes;
        scored.score = hr_sigmoid(hr_strided_at(&raw->scores, picture, item / raw->classes, label));
        scored.label = (int32_t)label;
    } else if (raw->scoring == HR_SCORES_LISTED) {
        float label = hr_strided_at(&raw->labels, picture, item, 0);
        scored.score = hr_strided_at(&raw->scores, picture, item, 0);
        scored.label = label >= 0 && label < 0x1p24F ? (int32_t)(label + 0.5F) : -1;
    } else if (!raw->objectness.values) {
        scored = hr_best_class(raw, picture, item);
    } else {
        float objectness = hr_strided_at(&raw->objectness, picture, item, 0);
        if (objectness > threshold) {
            scored = hr_best_class(raw, picture, item);
            scored.score *= objectness;
        }
    }
    return scored;
}

/* Ranks rise as positive scores fall, and are below HR_UNRANKED. */
enum { HR_UNRANKED = INT32_MAX };

HR_INLINE uint32_t hr_rank_of(float score)
{
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    return HR_UNRANKED - bits;
}

/* The item as a box in the model's coordinates. Its label is -1 if it is to be left out. */
HR_INLINE hr_found_box hr_box_of_item(const hr_raw_boxes *raw, const hr_box_rules *rules,
                                      size_t picture, uint32_t item, uint32_t rank, int32_t label)
{
    uint32_t candidate = raw->scoring == HR_SCORES_SIGMOID ? item / raw->classes : item;
    hr_found_box box = {{0, 0, 0, 0}, hr_float_of_bits(HR_UNRANKED - rank), label};
    for (int axis = 0; axis < 2; axis++) {
        float first = hr_strided_at(&raw->boxes, picture, candidate, axis);
        float second = hr_strided_at(&raw->boxes, picture, candidate, axis + 2);
        box.corners[axis] = raw->centred ? first - 0.5F * second : first;
        box.corners[axis + 2] = raw->centred ? first + 0.5F * second : second;
        if (!(fabsf(box.corners[axis]) < INFINITY && fabsf(box.corners[axis + 2]) < INFINITY))
            box.label = -1;
    }
    if (rules->wanted && !((uint32_t)label < rules->wanted_count && rules->wanted[label]))
        box.label = -1;
    return box;
}

HR_INLINE float hr_shared_length(const hr_found_box *a, const hr_found_box *b, int axis)
{
    float length = HR_MIN(a->corners[axis + 2], b->corners[axis + 2]) -
                   HR_MAX(a->corners[axis], b->corners[axis]);
    return length > 0 ? length : 0.0F;
}

HR_INLINE float hr_found_area(const hr_found_box *box)
{
    return (box->corners[2] - box->corners[0]) * (box->corners[3] - box->corners[1]);
}

HR_INLINE bool hr_suppresses(const hr_box_rules *rules, const hr_found_box *better,
                             const hr_found_box *box)
{
    if (better->label != box->label && !rules->across_classes)
        return false;
    float shared = hr_shared_length(better, box, 0) * hr_shared_length(better, box, 1);
    return shared > 0 &&
           shared / (hr_found_area(better) + hr_found_area(box) - shared) > rules->iou;
}

HR_INLINE void hr_map_to_source(const hr_box_mapping *mapping, bool clips, hr_found_box *box)
{
    for (int i = 0; i < 4; i++) {
        float at = (box->corners[i] - mapping->origin[i % 2]) * mapping->scale[i % 2];
        box->corners[i] = clips ? HR_MIN(HR_MAX(at, 0.0F), mapping->limit[i % 2]) : at;
    }
}
