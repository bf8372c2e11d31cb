/* Detections in MOTChallenge's text format: frame, id, left, top, width, height and, optionally,
 * score and further columns. docs/tracking.md lists the variations that are accepted. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

typedef struct {
    int64_t frame; /* from 1 */
    float box[4];  /* x1, y1, x2, y2 */
    float score;   /* 1 if the file has none */
} hr_mot_box;

typedef struct {
    hr_mot_box *items; /* in the file's order */
    size_t count;
} hr_mot_boxes;

/* `boxes->items` is the caller's to free, even on failure. Messages name the file and the line. */
hr_status hr_mot_read(const char *path, hr_mot_boxes *boxes, hr_error *error);
