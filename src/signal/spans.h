/* Finding and scoring the stretches in which a signal passes a threshold. */
#pragma once

#include "signal/timeline.h"

typedef struct {
    size_t first, end, peak; /* rows; the peak is the first that passes by most */
    double excess;           /* by how much it does */
    double score;            /* the sum of its strengths, each from 0 to 1 */
} hr_span;
typedef HR_LIST(hr_span) hr_spans;

typedef struct {
    /* Either may be NaN. With both, values pass between them if above < below, else outside. */
    double above, below;
    double merge_gap, min_length;
} hr_span_rule;

/* Adds spans in order of time. Each starts with one strength: its excess over the greatest. */
void hr_find_spans(hr_timeline timeline, const double *values, hr_span_rule rule, hr_spans *spans);

/* What another signal should do around a span. */
typedef enum { HR_CUE_HIGH, HR_CUE_LOW, HR_CUE_RISING, HR_CUE_FALLING, HR_CUE_COUNT } hr_cue;

/* Adds to each span's score how well the signal does so, within that many seconds of it. */
hr_status hr_score_spans(hr_timeline timeline, const double *values, hr_cue cue, double within,
                         const hr_spans *spans, hr_error *error);
