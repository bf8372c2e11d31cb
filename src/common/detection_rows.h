/* Reading a result's /detections, for the formats that are made of them. */
#pragma once

#include "formats/result_reader.h"

enum { HR_DETECTION_BATCH = 4096 };

/* `label` and `track` are 0 where the result has none. */
typedef struct {
    int64_t owner[HR_DETECTION_BATCH]; /* the row of the image or frame */
    float box[HR_DETECTION_BATCH][4];  /* left, top, width, height */
    float score[HR_DETECTION_BATCH];
    int32_t label[HR_DETECTION_BATCH], track[HR_DETECTION_BATCH];
} hr_detection_rows;

/* `owner` names the field of row numbers. `count` is at most HR_DETECTION_BATCH. */
hr_status hr_read_detection_rows(hr_result_reader *result, const char *owner, uint64_t first,
                                 size_t count, hr_detection_rows *rows, hr_error *error);

/* A field with `width` values a row, or NULL and a message for HR_BAD_INPUT. */
const hr_stored_field *hr_require_field(const hr_result_reader *result, const char *table,
                                        const char *name, uint32_t width, hr_error *error);
