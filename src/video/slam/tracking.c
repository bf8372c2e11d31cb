#include "video/slam/tracking.h"

#include <stdlib.h>

#include "video/slam/gap.h"
#include "video/slam/view.h"

enum {
    CLOSEST_KEYFRAMES = 3,
    KEY_PERCENT = 65,     /* a keyframe is due once no more of the features were in the last one */
    FORGOTTEN_AFTER = 30, /* frames of tracking something else */
    MOST_GAP_ENDS = 6,    /* a segment's; garbled frames pass for them */
};

/* A frame's features, to be found again. */
typedef struct {
    hr_feature_list features;
    uint32_t back;     /* rows from that frame to the one in hand */
    uint32_t followed; /* frames in a row that led up to it */
} reference;

/* All that a frame hands on, to the next batch or across a seam. */
typedef struct {
    reference latest;
    reference dormant; /* the last good frame before tracking was lost */
    uint32_t since_key;
    uint32_t gap_ends; /* that may yet be stored; none once anything has been followed */
} memory;

static void put_reference(hr_bytes *bytes, const reference *r)
{
    uint32_t head[] = {(uint32_t)r->features.count, r->back, r->followed};
    HR_PUT(bytes, head);
    hr_put(bytes, r->features.items, r->features.count * sizeof(hr_feature));
}

static reference take_reference(hr_cursor *cursor)
{
    uint32_t head[3];
    HR_TAKE(cursor, head);
    reference r = {{HR_NEW(hr_feature, head[0]), head[0], head[0]}, head[1], head[2]};
    hr_take(cursor, r.features.items, head[0] * sizeof(hr_feature));
    return r;
}

static memory recall(const hr_bytes *bytes)
{
    memory m = {.since_key = CLOSEST_KEYFRAMES};
    hr_cursor cursor = hr_cursor_over(bytes);
    if (bytes->count > 0) {
        m.latest = take_reference(&cursor);
        m.dormant = take_reference(&cursor);
        HR_TAKE(&cursor, m.since_key);
        HR_TAKE(&cursor, m.gap_ends);
    }
    return m;
}

static void forget(reference *r)
{
    free(r->features.items);
    *r = (reference){0};
}

typedef struct {
    const hr_exec *exec;
    const hr_tracking *given;
    hr_view view;
    memory memory;
    hr_observed *observed;
} tracker;

/* Sets `now` to what was followed from the latest frame, or failing that from the dormant one, and
 * its `back` to how long ago that was. */
static hr_status follow(tracker *self, reference *now, hr_error *error)
{
    reference *tried[] = {&self->memory.latest, &self->memory.dormant};
    for (size_t i = 0; i < HR_COUNT_OF(tried); i++) {
        tried[i]->back++;
        if (now->features.count > 0)
            continue;
        HR_TRY(hr_follow_features(self->exec, &self->view, &tried[i]->features, &now->features,
                                  error));
        now->back = now->features.count > 0 ? tried[i]->back : 0;
        now->followed = now->features.count > 0 ? tried[i]->followed + 1 : 0;
    }
    return HR_OK;
}

/* A blank or garbled frame was never followed, so it does not displace a good dormant one. */
static void remember(memory *m, reference now)
{
    if (now.back == 0 && (m->latest.followed > 0 || m->dormant.features.count == 0)) {
        forget(&m->dormant);
        m->dormant = m->latest;
    } else {
        forget(&m->latest);
        if (now.back > 1 || now.followed >= FORGOTTEN_AFTER)
            forget(&m->dormant);
    }
    m->latest = (reference){now.features, 0, now.followed};
}

static bool decide_on_key(memory *m, const hr_feature_list *features)
{
    size_t known = 0;
    for (size_t i = 0; i < features->count; i++)
        known += !features->items[i].is_new_since_key;
    m->since_key = HR_MIN(m->since_key + 1, CLOSEST_KEYFRAMES);
    if (m->since_key < CLOSEST_KEYFRAMES || 100 * known >= KEY_PERCENT * features->count)
        return false;
    m->since_key = 0;
    for (size_t i = 0; i < features->count; i++)
        features->items[i].is_new_since_key = false;
    return true;
}

static void observe(tracker *self, const hr_feature *feature, uint16_t twin,
                    hr_tracked_frame *frame)
{
    HR_PUSH(self->observed->observations,
            (hr_observation){hr_sighting_of(&self->view.camera, feature),
                             feature->age > 0 ? (uint16_t)feature->before : HR_NO_OBSERVATION,
                             twin});
    if (frame->is_key)
        HR_PUSH(self->observed->descriptors, feature->descriptor);
    frame->observations++;
}

static hr_status track(tracker *self, reference *now, hr_tracked_frame *frame, hr_error *error)
{
    hr_replenish(&self->view, self->given->features, &now->features);
    HR_TRY(hr_refresh(self->exec, &self->view, &now->features, error));
    frame->is_key = decide_on_key(&self->memory, &now->features);
    for (size_t i = 0; i < now->features.count; i++)
        observe(self, &now->features.items[i], HR_NO_OBSERVATION, frame);
    return HR_OK;
}

/* The next segment began here with nothing. The features that it chose come first, as its second
 * frame refers to them, and then those that were followed across the seam. */
static hr_status join(tracker *self, reference *now, hr_tracked_frame *frame, hr_error *error)
{
    const hr_camera *camera = &self->view.camera;
    const size_t first = self->observed->observations.count;
    reference fresh = {0};
    self->memory.since_key = CLOSEST_KEYFRAMES;
    hr_status status = track(self, &fresh, frame, error);
    if (status == HR_OK)
        status = hr_refresh(self->exec, &self->view, &now->features, error);
    bool *taken = HR_NEW(bool, fresh.features.count);
    for (const hr_feature *feature = now->features.items;
         feature < now->features.items + now->features.count; feature++)
        observe(self, feature,
                hr_find_twin(camera, self->observed->observations.items + first,
                             fresh.features.count, taken, hr_sighting_of(camera, feature)),
                frame);
    free(taken);
    forget(&fresh);
    return status;
}

/* For a frame that has been remembered. A segment's first is left to the seam. */
static hr_status store_gap(tracker *self, bool is_first, hr_tracked_frame *frame, hr_error *error)
{
    memory *m = &self->memory;
    if (is_first || frame->back > 0) {
        m->gap_ends = is_first ? MOST_GAP_ENDS : 0;
    } else if (m->gap_ends > 0 && frame->observations > 0) {
        m->gap_ends--;
        return hr_store_gap_end(self->exec, &self->view, self->given->features, frame,
                                &self->observed->gap_pages, error);
    } else if (self->given->carrying.is_seam && m->dormant.features.count > 0) {
        hr_store_gap_start(&m->dormant.features, m->dormant.back, frame,
                           &self->observed->gap_pages);
    }
    return HR_OK;
}

static hr_status track_picture(tracker *self, hr_picture picture, hr_tracked_frame *frame,
                               hr_error *error)
{
    const hr_tracking *given = self->given;
    HR_TRY(hr_view_look(self->exec, given->pictures.pixels, picture, given->features, &self->view,
                        error));
    reference now = {0};
    hr_status status = follow(self, &now, error);
    *frame = (hr_tracked_frame){.back = now.back, .focal = (float)self->view.camera.fx};
    if (status == HR_OK)
        status = (given->carrying.is_seam ? join : track)(self, &now, frame, error);
    if (status == HR_OK && frame->is_key)
        status = hr_take_snapshot(self->exec, self->view.left.levels[0], &self->view.camera,
                                  &self->observed->snapshots, error);
    remember(&self->memory, now);
    return status;
}

hr_status hr_track_frames(const hr_exec *exec, const hr_tracking *tracking,
                          hr_tracked_frame *frames, hr_observed *observed, hr_error *error)
{
    tracker self = {exec, tracking, .memory = recall(tracking->carrying.before),
                    .observed = observed};
    hr_status status =
        hr_view_create(exec, tracking->pictures.each[0], tracking->camera, &self.view, error);
    for (size_t i = 0; i < tracking->pictures.count && status == HR_OK; i++) {
        status = track_picture(&self, tracking->pictures.each[i], &frames[i], error);
        if (status == HR_OK)
            status = store_gap(&self, i == 0 && tracking->carrying.before->count == 0, &frames[i],
                               error);
    }
    put_reference(tracking->carrying.after, &self.memory.latest);
    put_reference(tracking->carrying.after, &self.memory.dormant);
    HR_PUT(tracking->carrying.after, self.memory.since_key);
    HR_PUT(tracking->carrying.after, self.memory.gap_ends);
    forget(&self.memory.latest);
    forget(&self.memory.dormant);
    hr_view_free(exec, &self.view);
    return status;
}
