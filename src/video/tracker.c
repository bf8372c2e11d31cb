#include "video/tracker.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "video/box_filter.h"
#include "video/matching.h"

#define WEAK_IOU 0.5
#define PLAUSIBLE 9.49 /* the surprise that 5% of true boxes exceed */
#define OVERLAP_SHARE 0.4
#define BRIEF_GAP 0.25 /* seconds; about as long as a prediction stays good */

typedef struct {
    hr_box_filter filter;
    int32_t label;
    size_t first_detection, last_frame; /* where it was first and last seen */
    int hits;
} track;

typedef struct {
    size_t detection;
    int32_t label;
    double x;
    bool is_strong, is_taken;
} candidate;

/* One round of association: which tracks meet which of the boxes that are still free. */
typedef struct {
    bool confirmed, tentative; /* tracks */
    double unseen;             /* for at most so many seconds */
    bool weak;                 /* boxes, in place of the strong */
    bool by_distance;          /* in place of overlap */
} round_rule;

static const round_rule rounds[] = {
    {.confirmed = true, .unseen = INFINITY},
    {.confirmed = true, .unseen = BRIEF_GAP, .weak = true},
    {.tentative = true, .unseen = BRIEF_GAP},
    /* For what moves further than its own size between frames. */
    {.confirmed = true, .tentative = true, .unseen = 0, .by_distance = true},
    {.tentative = true, .unseen = BRIEF_GAP, .weak = true},
};

typedef struct {
    hr_tracker_settings settings;
    const hr_tracker_input *input;
    int32_t *ids;
    size_t frame;
    HR_LIST(track) tracks;
    HR_LIST(candidate) candidates; /* the frame's, by label and then x */
    HR_LIST(track *) rows;
    hr_choices choices;
    HR_LIST(int32_t) numbers; /* for each track begun, from 1: not 0 once it is confirmed */
} tracker;

static int by_label_then_x(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    if (a->x != b->x)
        return a->x < b->x ? -1 : 1;
    return (a->detection > b->detection) - (a->detection < b->detection);
}

static bool has_area(const float *box)
{
    return box[2] > box[0] && box[3] > box[1] && isfinite((box[2] - box[0]) * (box[3] - box[1]));
}

static void gather_candidates(tracker *t, size_t first, size_t end)
{
    const hr_tracker_input *in = t->input;
    t->candidates.count = 0;
    for (size_t i = first; i < end; i++) {
        const float *box = in->box + 4 * i;
        if (in->score[i] >= (float)t->settings.low_score && has_area(box))
            HR_PUSH(t->candidates,
                    (candidate){i, in->label[i], ((double)box[0] + box[2]) / 2,
                                .is_strong = in->score[i] >= (float)t->settings.high_score});
    }
    if (t->candidates.count > 1)
        qsort(t->candidates.items, t->candidates.count, sizeof(candidate), by_label_then_x);
}

/* Whether the track was seen in the previous frame, or else at most so long ago. */
static bool was_seen_within(const tracker *t, const track *own, double seconds)
{
    const double *time = t->input->time;
    return own->last_frame + 1 >= t->frame ||
           time[t->frame] - time[own->last_frame] <= seconds + 1e-6;
}

static bool is_confirmed(const tracker *t, const track *own)
{
    return own->hits >= t->settings.min_hits;
}

/* Drops the tracks that have been gone too long, and moves the others on to this frame. */
static void advance(tracker *t)
{
    const double *time = t->input->time;
    double max_gap = t->settings.max_gap;
    size_t kept = 0;
    for (size_t i = 0; i < t->tracks.count; i++) {
        track own = t->tracks.items[i];
        if (!was_seen_within(t, &own, is_confirmed(t, &own) ? max_gap : fmin(BRIEF_GAP, max_gap)))
            continue;
        hr_box_filter_predict(&own.filter, fmax(time[t->frame] - time[t->frame - 1], 0));
        t->tracks.items[kept++] = own;
    }
    t->tracks.count = kept;
}

static size_t first_candidate_from(const tracker *t, int32_t label, double x)
{
    size_t low = 0, high = t->candidates.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_label_then_x(&t->candidates.items[middle], &(candidate){.label = label, .x = x}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Below 1 for a box that overlaps enough or, where no overlap is asked for, is plausible. Overlap
 * alone cannot tell apart people who pass each other, so the filter's surprise counts too. A track
 * that has been unseen for long fits anywhere, and gives way to one that knows where it is. */
static double cost_of(const tracker *t, const hr_box_filter *filter, size_t detection,
                      double least_iou)
{
    const float *box = t->input->box + 4 * detection;
    if (least_iou == 0)
        return hr_box_filter_surprise(filter, box) / PLAUSIBLE;
    double overlap = (hr_box_filter_overlap(filter, box) - least_iou) / (1 - least_iou);
    if (overlap <= 0)
        return 1;
    double likeness = PLAUSIBLE / (PLAUSIBLE + hr_box_filter_surprise(filter, box));
    double confidence =
        fmin(fmax(t->input->score[detection], 0.1), 1) * hr_box_filter_certainty(filter);
    return 1 - confidence * (OVERLAP_SHARE * overlap + (1 - OVERLAP_SHARE) * likeness);
}

static void list_choices(tracker *t, const track *own, round_rule rule)
{
    const hr_box_filter *filter = &own->filter;
    double least_iou = rule.weak ? fmax(WEAK_IOU, t->settings.min_iou) : t->settings.min_iou;
    /* No box whose centre is further off in x can pass. */
    double span = rule.by_distance ? sqrt(PLAUSIBLE * hr_box_filter_x_variance(filter))
                                   : filter->width.value * fmax(1, 0.5 / least_iou);
    for (size_t i = first_candidate_from(t, own->label, filter->x.value - span);
         i < t->candidates.count; i++) {
        const candidate *c = &t->candidates.items[i];
        if (c->label != own->label || c->x > filter->x.value + span)
            break;
        if (c->is_taken || c->is_strong == rule.weak)
            continue;
        double cost = cost_of(t, filter, c->detection, rule.by_distance ? 0 : least_iou);
        if (cost < 1)
            HR_PUSH(t->choices.choices, (hr_choice){(int)i, cost});
    }
    HR_PUSH(t->choices.row_ends, t->choices.choices.count);
}

static void count_hit(tracker *t, track *own, candidate *c)
{
    c->is_taken = true;
    own->last_frame = t->frame;
    own->hits += !is_confirmed(t, own);
    t->ids[c->detection] = t->ids[own->first_detection];
    t->numbers.items[t->ids[c->detection]] = is_confirmed(t, own);
}

static void associate(tracker *t, round_rule rule)
{
    t->rows.count = t->choices.choices.count = t->choices.row_ends.count = 0;
    for (size_t i = 0; i < t->tracks.count; i++) {
        track *own = &t->tracks.items[i];
        if (own->last_frame == t->frame ||
            !(is_confirmed(t, own) ? rule.confirmed : rule.tentative) ||
            !was_seen_within(t, own, rule.unseen))
            continue;
        HR_PUSH(t->rows, own);
        list_choices(t, own, rule);
    }
    if (t->choices.choices.count == 0)
        return;
    int *columns = hr_match(&t->choices, (int)t->candidates.count);
    for (size_t row = 0; row < t->rows.count; row++) {
        if (columns[row] < 0)
            continue;
        candidate *c = &t->candidates.items[columns[row]];
        hr_box_filter_correct(&t->rows.items[row]->filter, t->input->box + 4 * c->detection);
        count_hit(t, t->rows.items[row], c);
    }
    free(columns);
}

static void begin_tracks(tracker *t)
{
    for (size_t i = 0; i < t->candidates.count; i++) {
        candidate *c = &t->candidates.items[i];
        if (c->is_taken || !c->is_strong)
            continue;
        track own = {.filter = hr_box_filter_start(t->input->box + 4 * c->detection),
                     .label = c->label,
                     .first_detection = c->detection};
        t->ids[c->detection] = (int32_t)t->numbers.count;
        HR_PUSH(t->numbers, 0);
        count_hit(t, &own, c);
        HR_PUSH(t->tracks, own);
    }
}

/* The whole recording is known, so a confirmed track also gets the boxes that it began with. */
static int32_t number_confirmed(const tracker *t)
{
    int32_t count = 0;
    for (size_t i = 0; i < t->numbers.count; i++)
        if (t->numbers.items[i])
            t->numbers.items[i] = ++count;
    for (size_t i = 0; i < t->input->count; i++)
        t->ids[i] = t->numbers.items[t->ids[i]];
    return count;
}

int32_t hr_link_detections(const hr_tracker_settings *settings, const hr_tracker_input *input,
                           int32_t *tracks)
{
    tracker t = {.settings = *settings, .input = input, .ids = tracks};
    t.settings.min_hits = (int)HR_MIN((size_t)settings->min_hits, input->frames);
    HR_PUSH(t.numbers, 0);
    for (size_t i = 0; i < input->count; i++)
        tracks[i] = 0;
    for (size_t end = 0; t.frame < input->frames && end < input->count; t.frame++) {
        size_t first = end;
        while (end < input->count && input->frame[end] == (int64_t)t.frame)
            end++;
        gather_candidates(&t, first, end);
        advance(&t);
        for (size_t i = 0; i < HR_COUNT_OF(rounds) && t.candidates.count > 0; i++)
            associate(&t, rounds[i]);
        begin_tracks(&t);
    }
    int32_t count = number_confirmed(&t);
    free(t.tracks.items);
    free(t.candidates.items);
    free(t.rows.items);
    free(t.choices.choices.items);
    free(t.choices.row_ends.items);
    free(t.numbers.items);
    return count;
}
