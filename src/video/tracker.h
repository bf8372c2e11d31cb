/* Links a recording's detections into tracks. docs/tracking.md describes the method. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

typedef struct {
    double high_score, low_score, min_iou, max_gap;
    int min_hits;
} hr_tracker_settings;

typedef struct {
    size_t frames;
    const double *time; /* of each frame, in seconds */
    size_t count;
    const int64_t *frame; /* of each detection, never falling */
    const float *box;     /* x1, y1, x2, y2 */
    const float *score;
    const int32_t *label;
} hr_tracker_input;

/* Gives each detection its track, or 0, and returns how many tracks there are. They are numbered
 * from 1 in the order in which they begin. */
int32_t hr_link_detections(const hr_tracker_settings *settings, const hr_tracker_input *input,
                           int32_t *tracks);
