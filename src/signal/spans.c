#include "signal/spans.h"

#include <math.h>
#include <stdbool.h>

/* Positive where the value passes. fmin and fmax skip a threshold that is not given. */
static double excess_of(double value, hr_span_rule rule)
{
    double over = value - rule.above, under = rule.below - value;
    return rule.above < rule.below ? fmin(over, under) : fmax(over, under);
}

/* `part` as a share of `whole`, from 0 to 1; 0 if it is NaN. */
static double strength(double part, double whole)
{
    if (!(part > 0))
        return 0;
    return part >= whole ? 1 : part / whole;
}

static void drop_last_if_short(hr_timeline timeline, hr_span_rule rule, hr_spans *spans)
{
    if (spans->count == 0)
        return;
    const hr_span *last = &spans->items[spans->count - 1];
    double length = hr_row_end(timeline, last->end - 1) - timeline.time[last->first];
    spans->count -= length < rule.min_length - HR_SAME_TIME;
}

static bool reaches(hr_timeline timeline, hr_span_rule rule, const hr_span *span, size_t row)
{
    return span->end == row ||
           timeline.time[row] - timeline.time[span->end] <= rule.merge_gap + HR_SAME_TIME;
}

void hr_find_spans(hr_timeline timeline, const double *values, hr_span_rule rule, hr_spans *spans)
{
    for (size_t row = 0; row < timeline.rows; row++) {
        double excess = excess_of(values[row], rule);
        if (!(excess > 0))
            continue;
        if (spans->count == 0 || !reaches(timeline, rule, &spans->items[spans->count - 1], row)) {
            drop_last_if_short(timeline, rule, spans);
            HR_PUSH(*spans, (hr_span){.first = row});
        }
        hr_span *span = &spans->items[spans->count - 1];
        span->end = row + 1;
        if (excess > span->excess) {
            span->excess = excess;
            span->peak = row;
        }
    }
    drop_last_if_short(timeline, rule, spans);
    double greatest = 0;
    for (size_t i = 0; i < spans->count; i++)
        if (isfinite(spans->items[i].excess))
            greatest = fmax(greatest, spans->items[i].excess);
    for (size_t i = 0; i < spans->count; i++)
        spans->items[i].score = strength(spans->items[i].excess, greatest);
}

/* Of a whole recording's finite values. */
typedef struct {
    double least, median, greatest;
} usual;

/* The mean beside a span, or the span's own end row where there is nothing beside it. */
static double level_beside(hr_timeline timeline, const double *values, size_t first, size_t end,
                           size_t own_row)
{
    return first < end ? hr_extract_rows(timeline, values, first, end).mean : values[own_row];
}

static double cue_strength(hr_timeline timeline, const double *values, hr_cue cue, double within,
                           const hr_span *span, usual u)
{
    size_t first = hr_first_row_from(timeline, timeline.time[span->first] - within - HR_SAME_TIME);
    size_t end =
        hr_first_row_from(timeline, hr_row_end(timeline, span->end - 1) + within - HR_SAME_TIME);
    end = HR_MAX(end, span->end);
    if (cue == HR_CUE_HIGH || cue == HR_CUE_LOW) {
        hr_extract near = hr_extract_rows(timeline, values, first, end);
        return cue == HR_CUE_HIGH ? strength(near.greatest - u.median, u.greatest - u.median)
                                  : strength(u.median - near.least, u.median - u.least);
    }
    double rise = level_beside(timeline, values, span->end, end, span->end - 1) -
                  level_beside(timeline, values, first, span->first, span->first);
    return strength(cue == HR_CUE_RISING ? rise : -rise, u.greatest - u.least);
}

hr_status hr_score_spans(hr_timeline timeline, const double *values, hr_cue cue, double within,
                         const hr_spans *spans, hr_error *error)
{
    usual u = {INFINITY, NAN, -INFINITY};
    if (cue == HR_CUE_HIGH || cue == HR_CUE_LOW)
        HR_TRY(hr_median(values, timeline.rows, &u.median, error));
    for (size_t row = 0; row < timeline.rows; row++) {
        if (isfinite(values[row])) {
            u.least = fmin(u.least, values[row]);
            u.greatest = fmax(u.greatest, values[row]);
        }
    }
    for (size_t i = 0; i < spans->count; i++)
        spans->items[i].score += cue_strength(timeline, values, cue, within, &spans->items[i], u);
    return HR_OK;
}
