#include "video/track_boxes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the work linear where times stand still, or at very high frame rates. */
enum { MOST_NEIGHBOURS = 128 };

enum { EARLIER, LATER };

#define NONE SIZE_MAX

typedef struct {
    size_t next[2]; /* the track's neighbouring detections */
} links;

/* Weighted sums of time and of the box's change, both counted from the middle detection. */
typedef struct {
    double weight, time, time_squared, change[4], time_by_change[4];
} sums;

static void add_side(const hr_tracker_input *in, const links *chain, size_t middle, int side,
                     double half_window, sums *s)
{
    size_t other = chain[middle].next[side];
    for (int n = 0; other != NONE && n < MOST_NEIGHBOURS; n++, other = chain[other].next[side]) {
        double time = in->time[in->frame[other]] - in->time[in->frame[middle]];
        if (!(fabs(time) < half_window))
            return;
        double nearness = 1 - time * time / (half_window * half_window);
        double weight = nearness * nearness;
        s->weight += weight;
        s->time += weight * time;
        s->time_squared += weight * time * time;
        for (size_t i = 0; i < 4; i++) {
            double change = (double)in->box[4 * other + i] - in->box[4 * middle + i];
            s->change[i] += weight * change;
            s->time_by_change[i] += weight * time * change;
        }
    }
}

static void smooth_box(const hr_tracker_input *in, const links *chain, size_t middle,
                       double half_window, float *box)
{
    sums s = {.weight = 1};
    add_side(in, chain, middle, EARLIER, half_window, &s);
    add_side(in, chain, middle, LATER, half_window, &s);
    double spread = s.weight * s.time_squared - s.time * s.time;
    for (int i = 0; i < 4 && spread > 0; i++)
        box[i] += (float)((s.time_squared * s.change[i] - s.time * s.time_by_change[i]) / spread);
}

hr_status hr_smooth_track_boxes(const hr_tracker_input *input, const int32_t *tracks,
                                int32_t track_count, double seconds, float *boxes, hr_error *error)
{
    links *chain = hr_alloc_data(input->count, sizeof *chain, error);
    if (!chain)
        return HR_NO_MEMORY;
    size_t *latest = HR_NEW(size_t, (size_t)track_count + 1);
    for (int32_t track = 0; track <= track_count; track++)
        latest[track] = NONE;
    for (size_t i = 0; i < input->count; i++) {
        size_t before = tracks[i] ? latest[tracks[i]] : NONE;
        chain[i] = (links){{before, NONE}};
        if (before != NONE)
            chain[before].next[LATER] = i;
        latest[tracks[i]] = i;
    }
    for (size_t i = 0; i < input->count; i++) {
        memcpy(boxes + 4 * i, input->box + 4 * i, 4 * sizeof *boxes);
        smooth_box(input, chain, i, seconds / 2, boxes + 4 * i);
    }
    free(latest);
    free(chain);
    return HR_OK;
}
