#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "job/step.h"
#include "video/track_boxes.h"
#include "video/tracker.h"

typedef struct {
    hr_tracker_settings settings;
    double smooth;
} options;

static const hr_option option_table[] = {
    {.name = "high_score",
     .help = "boxes that score at least this are matched first, and may begin a track",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, settings.high_score),
     .initial = "0.5"},
    {.name = "low_score",
     .help = "boxes from this score up to `high_score` can only continue a track",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, settings.low_score),
     .initial = "0.1"},
    {.name = "min_iou",
     .help = "least overlap of a box with where its track was expected",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, settings.min_iou),
     .initial = "0.1",
     .least = 0.01,
     .most = 0.99},
    {.name = "max_gap",
     .help = "seconds for which a track may go unseen",
     .kind = HR_OPTION_SECONDS,
     .offset = offsetof(options, settings.max_gap),
     .initial = "2",
     .most = 3600},
    {.name = "min_hits",
     .help = "boxes that a track needs in order to count",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, settings.min_hits),
     .initial = "3",
     .least = 1,
     .most = 10000},
    {.name = "smooth",
     .help = "seconds over which `track_box` is smoothed",
     .kind = HR_OPTION_SECONDS,
     .offset = offsetof(options, smooth),
     .initial = "0.8",
     .most = 60},
    {0},
};

static const char detections[] = "detections", tracks[] = "tracks";

enum { TRACK, TRACK_BOX, NUMBER, LABEL, START, END, DETECTIONS, SCORE };

static const hr_field_spec writes[] = {
    [TRACK] = {"track", HR_I32, .unit = "1", .meaning = "the box's track, from 1; 0 for none",
               .table = detections},
    [TRACK_BOX] = {"track_box", HR_F32, .shape = {4}, .unit = "px",
                   .meaning = "the box, smoothed along its track", .table = detections},
    [NUMBER] = {"track", HR_I32, .unit = "1", .meaning = "as in /detections", .table = tracks},
    [LABEL] = {"label", HR_I32, .unit = "1", .meaning = "the class", .table = tracks},
    [START] = {"start", HR_F64, .unit = "s", .meaning = "time of its first box", .table = tracks},
    [END] = {"end", HR_F64, .unit = "s", .meaning = "time of its last box", .table = tracks},
    [DETECTIONS] = {"detections", HR_I64, .unit = "1", .meaning = "its boxes", .table = tracks},
    [SCORE] = {"score", HR_F64, .unit = "1", .meaning = "mean score of its boxes", .table = tracks},
    {0},
};

static const char *const reads[] = {
    "time", "detections/box", "detections/frame", "detections/score", "detections/label", NULL};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    const hr_tracker_settings *settings = &((const options *)given)->settings;
    if (settings->low_score > settings->high_score)
        return HR_FAIL(error, HR_BAD_USAGE, "'low_score' is %g, above 'high_score', which is %g",
                       settings->low_score, settings->high_score);
    const hr_field_spec *label = hr_field_before(preparation, "detections/label");
    for (int i = 0; writes[i].name; i++) {
        hr_field_spec spec = writes[i];
        spec.names = i == LABEL && label ? label->names : NULL;
        hr_will_write(preparation, spec);
    }
    return HR_OK;
}

static void *output(const hr_step_call *call, int field)
{
    return hr_call_side_field(call, writes[field].table, writes[field].name);
}

static hr_status summarise_tracks(const hr_step_call *call, const hr_tracker_input *in,
                                  const int32_t *ids, int32_t count, hr_error *error)
{
    size_t first = 0;
    HR_TRY(hr_call_add_rows(call, tracks, (size_t)count, &first, error));
    int32_t *number = output(call, NUMBER), *label = output(call, LABEL);
    double *start = output(call, START), *end = output(call, END), *score = output(call, SCORE);
    int64_t *boxes = output(call, DETECTIONS);
    for (size_t row = first; row < first + (size_t)count; row++) {
        number[row] = (int32_t)(row - first + 1);
        score[row] = 0;
        boxes[row] = 0;
    }
    for (size_t i = 0; i < in->count; i++) {
        if (ids[i] == 0)
            continue;
        size_t row = first + (size_t)ids[i] - 1;
        end[row] = in->time[in->frame[i]];
        if (boxes[row]++ == 0)
            start[row] = end[row];
        label[row] = in->label[i];
        score[row] += in->score[i];
    }
    for (size_t row = first; row < first + (size_t)count; row++)
        score[row] /= (double)boxes[row];
    return HR_OK;
}

static void warn_if_all_are_weak(const hr_step_call *call, const hr_tracker_input *in)
{
    double high_score = ((const options *)call->options)->settings.high_score;
    float best = -INFINITY;
    for (size_t i = 0; i < in->count; i++)
        best = fmaxf(best, in->score[i]);
    if (in->count > 0 && best < (float)high_score)
        hr_log_warning("%s has no tracks: its best box scores %.2g, and 'high_score' is %g",
                       call->input->name, best, high_score);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_tracker_input in = {.frames = call->table->rows,
                           .time = hr_table_find(call->table, "time")->host,
                           .count = hr_call_side_rows(call, detections),
                           .frame = hr_call_side_field(call, detections, "frame"),
                           .box = hr_call_side_field(call, detections, "box"),
                           .score = hr_call_side_field(call, detections, "score"),
                           .label = hr_call_side_field(call, detections, "label")};
    for (size_t i = 0; i < in.frames; i++)
        if (!isfinite(in.time[i]))
            return HR_FAIL(error, HR_BAD_INPUT,
                           "'track' needs each frame's time; give the source a 'frame_rate'");
    warn_if_all_are_weak(call, &in);
    int32_t *ids = hr_alloc_data(in.count, sizeof *ids, error);
    if (!ids)
        return HR_NO_MEMORY;
    int32_t count = hr_link_detections(&given->settings, &in, ids);
    hr_status status = HR_OK;
    if (hr_call_needs_side(call, detections) && in.count > 0) {
        memcpy(output(call, TRACK), ids, in.count * sizeof *ids);
        status =
            hr_smooth_track_boxes(&in, ids, count, given->smooth, output(call, TRACK_BOX), error);
    }
    if (status == HR_OK && hr_call_needs_side(call, tracks))
        status = summarise_tracks(call, &in, ids, count, error);
    free(ids);
    return status;
}

const hr_step hr_step_track = {
    .name = "track",
    .summary = "links detections into tracks, and says when each is there",
    .help = "Follows each class on its own through the whole recording, with a Kalman filter on "
            "the frames' own times. Strong boxes are matched first and weak ones then carry a "
            "track through occlusion, so a low threshold for the detector helps.",
    .version = 1,
    .scope = HR_SCOPE_INPUT,
    .tables = (const char *const[]){"frames", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = reads,
    .writes = writes,
    .prepare = prepare,
    .host_only = true,
    .run = run,
};
