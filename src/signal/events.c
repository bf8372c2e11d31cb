#include <math.h>
#include <stdlib.h>

#include "formats/convert.h"
#include "signal/signal_step.h"
#include "signal/spans.h"

typedef struct {
    char *of, *name;
    hr_span_rule rule;
    bool relative;
    double smooth, within, min_score;
    hr_strings cues[HR_CUE_COUNT];
} options;

#define THRESHOLD(word, text)                                                                      \
    {                                                                                              \
        .name = #word, .help = (text), .kind = HR_OPTION_NUMBER,                                   \
        .offset = offsetof(options, rule.word), .nan_unless_given = true                           \
    }

#define SECONDS(word, member, default_value, text)                                                 \
    {                                                                                              \
        .name = (word), .help = (text), .kind = HR_OPTION_SECONDS,                                 \
        .offset = offsetof(options, member), .initial = (default_value), .most = 1e7               \
    }

#define CUE(word, cue, text)                                                                       \
    {                                                                                              \
        .name = (word), .help = (text), .kind = HR_OPTION_WORDS,                                   \
        .offset = offsetof(options, cues[cue])                                                     \
    }

static const hr_option option_table[] = {
    {.name = "of",
     .help = "the signal: any column of /frames with one number a row",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, of),
     .required = true},
    THRESHOLD(above, "an event is where the signal is above this"),
    THRESHOLD(below, "or below this; with both, between them if `above` is the lesser"),
    {.name = "relative",
     .help = "the thresholds count from the recording's median",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, relative),
     .initial = "false"},
    SECONDS("smooth", smooth, "0", "seconds over which the signal is averaged first"),
    SECONDS("merge_gap", rule.merge_gap, "0", "events at most this many seconds apart become one"),
    SECONDS("min_length", rule.min_length, "0", "shorter events are then left out"),
    {.name = "name",
     .help = "of the events; by default the signal's",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, name)},
    CUE("high", HR_CUE_HIGH, "signals that raise the score by being high near the event"),
    CUE("low", HR_CUE_LOW, "those that do by being low"),
    CUE("rising", HR_CUE_RISING, "those that do by being higher after it than before"),
    CUE("falling", HR_CUE_FALLING, "those that do by being lower after it than before"),
    SECONDS("within", within, "2", "seconds before and after the event that count as near"),
    {.name = "min_score",
     .help = "events that score less are left out",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min_score),
     .initial = "0",
     .most = 1},
    {0},
};

static const char events[] = "events";

enum { NAME, START, END, SCORE, PEAK, PEAK_TIME };

static const hr_field_spec writes[] = {
    [NAME] = {"name", HR_TEXT, .unit = "1", .meaning = "the kind of event", .table = events},
    [START] = {"start", HR_F64, .unit = "s", .meaning = "time of its first frame", .table = events},
    [END] = {"end", HR_F64, .unit = "s", .meaning = "when its last frame ends", .table = events},
    [SCORE] = {"score", HR_F64, .unit = "1",
               .meaning = "mean strength of its signals within this recording, from 0 to 1",
               .table = events},
    [PEAK] = {"peak", HR_F64, .unit = "as the signal",
              .meaning = "the smoothed signal where it passes the threshold by most",
              .table = events},
    [PEAK_TIME] = {"peak_time", HR_F64, .unit = "s", .meaning = "time of the peak",
                   .table = events},
    {0},
};

/* A field of vectors stands for its magnitude, as `flow` does for `flow_magnitude`. */
static hr_status will_read(hr_preparation *preparation, char **name, hr_error *error)
{
    const hr_field_spec *field = hr_field_before(preparation, *name);
    char *magnitude = hr_format("%s_magnitude", *name);
    if (field && field->follows_picture && hr_field_before(preparation, magnitude)) {
        free(*name);
        *name = hr_copy(magnitude);
    }
    free(magnitude);
    return hr_will_read_signal(preparation, *name, error);
}

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    options *given = prepared;
    if (isnan(given->rule.above) && isnan(given->rule.below))
        return HR_FAIL(error, HR_BAD_USAGE, "a threshold is needed: give 'above' or 'below'");
    HR_TRY(will_read(preparation, &given->of, error));
    for (int cue = 0; cue < HR_CUE_COUNT; cue++)
        for (size_t i = 0; i < given->cues[cue].count; i++)
            HR_TRY(will_read(preparation, &given->cues[cue].items[i], error));
    return HR_OK;
}

static hr_status check_times(hr_timeline timeline, hr_error *error)
{
    for (size_t row = 0; row < timeline.rows; row++) {
        if (!isfinite(timeline.time[row]))
            return HR_FAIL(error, HR_BAD_INPUT,
                           "'events' works in seconds, but row %zu has no time; give the source a "
                           "'frame_rate'",
                           row);
        if (row > 0 && timeline.time[row] < timeline.time[row - 1])
            return HR_FAIL(
                error, HR_BAD_INPUT,
                "'events' needs times in order, but row %zu is at %g s, after one at %g s", row,
                timeline.time[row], timeline.time[row - 1]);
    }
    return HR_OK;
}

static void load_signal(const hr_step_call *call, const char *name, double *values)
{
    const hr_field *field = hr_table_find(call->table, name);
    hr_convert(field->host, field->type, call->table->rows, values, HR_F64);
}

/* Turns the spans' sums of strengths into means, and drops those that score too little. */
static hr_status score(const hr_step_call *call, hr_timeline timeline, double *scratch,
                       hr_spans *spans, hr_error *error)
{
    const options *given = call->options;
    size_t strengths = 1, kept = 0;
    for (int cue = 0; cue < HR_CUE_COUNT && spans->count > 0; cue++) {
        for (size_t i = 0; i < given->cues[cue].count; i++, strengths++) {
            load_signal(call, given->cues[cue].items[i], scratch);
            HR_TRY(hr_score_spans(timeline, scratch, (hr_cue)cue, given->within, spans, error));
        }
    }
    for (size_t i = 0; i < spans->count; i++) {
        spans->items[i].score /= (double)strengths;
        if (spans->items[i].score >= given->min_score)
            spans->items[kept++] = spans->items[i];
    }
    spans->count = kept;
    return HR_OK;
}

static hr_status write_events(const hr_step_call *call, hr_timeline timeline, const double *signal,
                              const hr_spans *spans, hr_error *error)
{
    const options *given = call->options;
    size_t row = 0;
    HR_TRY(hr_call_add_rows(call, events, spans->count, &row, error));
    const char **names = hr_call_side_field(call, events, writes[NAME].name);
    double *numbers[PEAK_TIME + 1] = {0};
    for (int i = START; i <= PEAK_TIME; i++)
        numbers[i] = hr_call_side_field(call, events, writes[i].name);
    for (size_t i = 0; i < spans->count; i++, row++) {
        const hr_span *span = &spans->items[i];
        names[row] = given->name ? given->name : given->of;
        numbers[START][row] = timeline.time[span->first];
        numbers[END][row] = hr_row_end(timeline, span->end - 1);
        numbers[SCORE][row] = span->score;
        numbers[PEAK][row] = signal[span->peak];
        numbers[PEAK_TIME][row] = timeline.time[span->peak];
    }
    return HR_OK;
}

static hr_status find_events(const hr_step_call *call, hr_timeline timeline, double *signal,
                             double *scratch, hr_spans *spans, hr_error *error)
{
    const options *given = call->options;
    load_signal(call, given->of, given->smooth > 0 ? scratch : signal);
    if (given->smooth > 0)
        HR_TRY(hr_smooth(timeline, scratch, given->smooth, signal, error));
    hr_span_rule rule = given->rule;
    if (given->relative) {
        double median = 0;
        HR_TRY(hr_median(signal, timeline.rows, &median, error));
        rule.above += median;
        rule.below += median;
    }
    hr_find_spans(timeline, signal, rule, spans);
    HR_TRY(score(call, timeline, scratch, spans, error));
    return write_events(call, timeline, signal, spans, error);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    hr_timeline timeline = {hr_table_find(call->table, "time")->host, call->table->rows};
    HR_TRY(check_times(timeline, error));
    double *memory = hr_alloc_data(timeline.rows, 2 * sizeof *memory, error);
    if (!memory)
        return HR_NO_MEMORY;
    hr_spans spans = {0};
    hr_status status = find_events(call, timeline, memory, memory + timeline.rows, &spans, error);
    free(spans.items);
    free(memory);
    return status;
}

const hr_step hr_step_events = {
    .name = "events",
    .summary = "spans of time in which a signal is above or below a threshold",
    .help = "Smooths the signal, finds where it passes the threshold, merges spans that are close "
            "and drops those that are short. NaN never passes. Other signals can back an event "
            "and raise its score. List the step again for each kind of event.",
    .version = 1,
    .scope = HR_SCOPE_INPUT,
    .tables = (const char *const[]){"frames", NULL},
    .repeatable = true,
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"time", NULL},
    .writes = writes,
    .prepare = prepare,
    .host_only = true,
    .run = run,
};
