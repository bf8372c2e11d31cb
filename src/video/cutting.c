#include "video/cutting.h"

#include <math.h>
#include <stdlib.h>

#include "formats/video/video.h"
#include "video/pairing.h"

typedef struct {
    char *right_path;
    hr_timeline timelines[HR_EYES];
    bool *kept[HR_EYES];
    size_t *partners; /* NULL without a right video */
} cutter;

static double length_of(const hr_timeline *timeline)
{
    return timeline->frames.items[timeline->frames.count - 1].time;
}

/* Two recorders' clocks need have nothing in common, so both videos are taken to start together.
 * But if their own clocks make them end together, one has only missed its first frames. */
static double delay_of_right(const hr_timeline *left, const hr_timeline *right)
{
    double delay = right->origin - left->origin, excess = length_of(left) - length_of(right);
    double interval = length_of(left) / (double)HR_MAX(left->frames.count - 1, 1);
    return fabs(excess - delay) < fmin(fabs(excess), interval / 2) ? delay : 0;
}

static size_t find_partners(cutter *self)
{
    const hr_timeline *left = &self->timelines[HR_LEFT], *right = &self->timelines[HR_RIGHT];
    size_t count = left->frames.count;
    double *times = HR_NEW(double, count + right->frames.count),
           delay = delay_of_right(left, right);
    for (size_t i = 0; i < count; i++)
        times[i] = left->frames.items[i].time;
    for (size_t i = 0; i < right->frames.count; i++)
        times[count + i] = right->frames.items[i].time + delay;
    self->partners = HR_NEW(size_t, count);
    size_t pairs = hr_pair_by_time((hr_times){times, count},
                                   (hr_times){times + count, right->frames.count}, self->partners);
    free(times);
    return pairs;
}

static hr_status add_right(cutter *self, const hr_input *input, const char *option,
                           hr_cutting *cutting, hr_error *error)
{
    hr_timeline *right = &self->timelines[HR_RIGHT];
    HR_TRY(hr_find_right(option, input, &self->right_path, error));
    hr_status status = hr_timeline_read(self->right_path, right, error);
    if (status == HR_OK)
        status = hr_check_right_size(cutting, right->height, right->width, error);
    if (status != HR_OK) {
        hr_error_prefix(error, "right: %s", self->right_path);
        return status;
    }
    if (right->damage && !cutting->damage)
        cutting->damage = hr_format("right: %s", right->damage);
    return hr_note_pairs(input, self->timelines[HR_LEFT].frames.count, find_partners(self), cutting,
                         error);
}

/* Returns the last left frame that is kept. */
static size_t choose_frames(cutter *self, const hr_sampling *sampling)
{
    const hr_timeline *left = &self->timelines[HR_LEFT];
    for (int eye = HR_LEFT; eye < HR_EYES; eye++)
        self->kept[eye] = HR_NEW(bool, self->timelines[eye].frames.count);
    size_t last = 0;
    double before = NAN;
    for (size_t i = 0; i < left->frames.count; i++) {
        if (self->partners && self->partners[i] == HR_NO_PARTNER)
            continue;
        bool is_kept = hr_is_sampled(sampling, before, left->frames.items[i].time, left->tick);
        before = left->frames.items[i].time;
        last = is_kept ? i : last;
        self->kept[HR_LEFT][i] = is_kept;
        if (self->partners)
            self->kept[HR_RIGHT][self->partners[i]] = is_kept;
    }
    return last;
}

/* Of a pair: each video's own segment, and then the frame numbers of each pair. */
static hr_bytes make_segment(cutter *self, size_t first, size_t end)
{
    hr_bytes left = hr_timeline_segment(&self->timelines[HR_LEFT], first, end, self->kept[HR_LEFT]);
    if (!self->partners)
        return left;
    hr_bytes pairs = {0}, segment = {0};
    size_t earliest = SIZE_MAX, latest = 0;
    for (size_t i = first; i < end; i++) {
        if (self->kept[HR_LEFT][i]) {
            latest = self->partners[i];
            earliest = HR_MIN(earliest, latest);
            int64_t pair[HR_EYES] = {(int64_t)i, (int64_t)latest};
            HR_PUT(&pairs, pair);
        }
    }
    const hr_timeline *other = &self->timelines[HR_RIGHT];
    size_t entry = earliest, next_entry = latest + 1;
    while (!other->frames.items[entry].is_entry)
        entry--;
    while (next_entry < other->frames.count && !other->frames.items[next_entry].is_entry)
        next_entry++;
    /* Its keyframes may lie elsewhere, so it spans frames that belong to other segments. */
    bool *own = HR_NEW(bool, next_entry);
    for (size_t i = earliest; i <= latest; i++)
        own[i] = self->kept[HR_RIGHT][i];
    hr_bytes right = hr_timeline_segment(other, entry, next_entry, own);
    hr_put_bytes(&segment, &left);
    hr_put_bytes(&segment, &right);
    hr_put(&segment, pairs.items, pairs.count);
    free(own);
    free(left.items);
    free(right.items);
    free(pairs.items);
    return segment;
}

static void make_segments(cutter *self, const hr_sampling *sampling, hr_cutting *cutting)
{
    const hr_timeline *left = &self->timelines[HR_LEFT];
    const hr_timeline_frame *frames = left->frames.items;
    size_t last_kept = choose_frames(self, sampling), first = 0;
    double length = hr_segment_seconds(sampling, length_of(left)) - 1e-9;
    uint64_t rows = 0;
    for (size_t i = 0; i <= last_kept; i++) {
        if (frames[i].is_entry && rows > 0 && frames[i].time - frames[first].time >= length) {
            HR_PUSH(cutting->segments, make_segment(self, first, i));
            HR_PUSH(cutting->most_rows, rows);
            first = i;
            rows = 0;
        }
        rows += self->kept[HR_LEFT][i];
    }
    HR_PUSH(cutting->segments, make_segment(self, first, left->frames.count));
    HR_PUSH(cutting->most_rows, rows);
}

hr_status hr_cut_video(const hr_input *input, const char *right, const hr_sampling *sampling,
                       hr_cutting *cutting, hr_error *error)
{
    cutter self = {0};
    hr_timeline *left = &self.timelines[HR_LEFT];
    hr_status status = hr_timeline_read(input->path, left, error);
    if (status == HR_OK) {
        cutting->height = left->height;
        cutting->width = left->width;
        cutting->damage = left->damage ? hr_copy(left->damage) : NULL;
        hr_attributes_add(&cutting->attributes, "codec", left->codec);
    }
    if (status == HR_OK && right)
        status = add_right(&self, input, right, cutting, error);
    if (status == HR_OK)
        make_segments(&self, sampling, cutting);
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        hr_timeline_free(&self.timelines[eye]);
        free(self.kept[eye]);
    }
    free(self.partners);
    free(self.right_path);
    return status;
}

hr_status hr_unpack_video_plan(const hr_bytes *segment, bool is_pair, hr_video_plan *plan,
                               hr_error *error)
{
    *plan = (hr_video_plan){.segments[HR_LEFT] = *segment};
    if (!is_pair)
        return HR_OK;
    hr_cursor cursor = hr_cursor_over(segment);
    for (int eye = HR_LEFT; eye < HR_EYES; eye++)
        plan->segments[eye] = hr_take_bytes(&cursor);
    plan->pair_count = cursor.left / sizeof *plan->pairs;
    if (cursor.overrun || plan->pair_count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the plan of a segment is damaged");
    plan->pairs = hr_alloc(plan->pair_count, sizeof *plan->pairs);
    hr_take(&cursor, plan->pairs, plan->pair_count * sizeof *plan->pairs);
    return HR_OK;
}
