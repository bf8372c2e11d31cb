#include "video/slam/odometry.h"

#include <stdlib.h>

#include "video/slam/turning.h"

enum { NODE_PERCENT = 70 };

/* A node is due when the camera has shifted by this share of the typical distance. */
static const double NODE_SHIFT = 0.04;
/* How far from where its speed would have taken it a camera may be after a gap: a share of that
 * way, and one of the typical distance. */
static const double PACE_SHARE = 0.4, PACE_SHIFT = 0.08;

typedef struct {
    hr_window window;
    hr_window earlier; /* of the piece before, to which tracking may come back */
    int32_t pieces;
} odometer;

/* A stereo piece must have its metres from the start. */
static bool can_begin_piece(const hr_trail *trail, const hr_trail_frame *frame)
{
    size_t usable = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++)
        usable += trail->optics.baseline == 0 || !isnan(trail->sightings[i].inverse_depth);
    return usable >= (size_t)2 * HR_FEWEST_MAPPED;
}

static void begin_piece(odometer *self, size_t row)
{
    hr_trail *trail = self->window.trail;
    hr_trail_frame *frame = &trail->frames[row];
    hr_renew_landmarks(trail, row);
    free(self->earlier.nodes.items);
    self->earlier = self->window;
    double metres = trail->optics.baseline;
    self->window = (hr_window){self->window.exec, trail, .typical = metres > 0 ? 0.1 / metres : 1};
    frame->piece = self->pieces++;
    frame->unit = 0;
    hr_rigid origin = hr_no_motion();
    hr_add_node(&self->window, row, &origin);
}

/* A frame that was tracked from one further back shows that the frames between saw only something
 * that hid the scene. They count as lost. Returns whether the reference's piece can go on. */
static bool go_back_to(odometer *self, size_t reference, size_t row)
{
    hr_trail_frame *frames = self->window.trail->frames;
    hr_window *window = &self->window;
    if (window->nodes.count == 0 || frames[reference].piece == HR_NO_PIECE)
        return false;
    if (hr_last_node(window) > reference) {
        if (self->earlier.nodes.count == 0 ||
            hr_last_node(&self->earlier) != frames[reference].node)
            return false;
        free(window->nodes.items);
        *window = self->earlier;
        self->earlier = (hr_window){0};
    }
    for (size_t between = reference + 1; between < row; between++)
        frames[between].piece = HR_NO_PIECE;
    return true;
}

/* At the speed that led to the reference. */
static hr_rigid predict(const hr_trail *trail, size_t row)
{
    size_t reference = trail->frames[row].reference, before = trail->frames[reference].reference;
    hr_rigid latest = hr_trail_pose(trail, reference);
    if (reference - before != 1 || trail->frames[before].piece != trail->frames[reference].piece)
        return latest;
    hr_rigid older = hr_trail_pose(trail, before), back = hr_inverted(&older);
    hr_rigid motion = hr_composed(&latest, &back);
    return hr_straightened(hr_composed(&motion, &latest));
}

static hr_status accept(hr_window *window, size_t row, const hr_location_fix *fix, hr_error *error)
{
    hr_trail *trail = window->trail;
    size_t node = hr_last_node(window);
    hr_ride(trail, row, node, &fix->pose);
    double shift = hr_length(trail->frames[row].pose.shift) * window->typical;
    /* With most depths unknown, it is time to find them as soon as they show. */
    double due = 2 * fix->mapped < fix->seen ? NODE_SHIFT / 3 : NODE_SHIFT;
    if (shift < due && 100 * fix->seen >= NODE_PERCENT * hr_count_in_view(trail, node))
        return HR_OK;
    hr_add_node(window, row, &fix->pose);
    return hr_adjust_window(window, node, error);
}

/* Across a gap, a pattern that repeats can pass for the place that was last seen, and its nearest
 * copy wins. So the camera must have kept to about its speed. If it has truly stopped in the dark,
 * loop closing joins the pieces, as that looks for rival places. */
static bool has_kept_pace(const hr_window *window, size_t row, const hr_rigid *pose)
{
    const hr_trail *trail = window->trail;
    size_t reference = trail->frames[row].reference, before = trail->frames[reference].reference;
    if (row - reference == 1 || before == reference ||
        trail->frames[before].piece != trail->frames[reference].piece)
        return true;
    hr_rigid older = hr_trail_pose(trail, before), latest = hr_trail_pose(trail, reference);
    hr_vector from = hr_inverted(&latest).shift;
    double steps = (double)(row - reference) / (double)(reference - before);
    hr_vector expected = hr_times(hr_minus(from, hr_inverted(&older).shift), steps);
    hr_vector miss = hr_minus(hr_minus(hr_inverted(pose).shift, from), expected);
    return hr_length(miss) < PACE_SHARE * hr_length(expected) + PACE_SHIFT / window->typical;
}

static hr_status add_frame(odometer *self, size_t row, hr_error *error)
{
    hr_window *window = &self->window;
    hr_trail *trail = window->trail;
    hr_trail_frame *frame = &trail->frames[row];
    const hr_trail_frame *reference = &trail->frames[frame->reference];
    if (!go_back_to(self, frame->reference, row)) {
        if (!can_begin_piece(trail, reference) || reference->piece != HR_NO_PIECE ||
            (window->nodes.count > 0 && hr_last_node(window) > frame->reference))
            return HR_OK;
        begin_piece(self, frame->reference);
    }
    hr_location_fix fix;
    hr_rigid guess = predict(trail, row);
    HR_TRY(hr_locate(window, row, guess, true, &fix, error));
    if (fix.is_sound ? !has_kept_pace(window, row, &fix.pose) : trail->optics.baseline > 0)
        return HR_OK;
    frame->piece = reference->piece;
    frame->unit = reference->unit;
    if (fix.is_sound)
        return accept(window, row, &fix, error);
    hr_ride(trail, row, hr_last_node(window), &guess);
    return hr_turn_or_start(window, row, error);
}

/* A frame that no other was located from has not been located either. */
static void drop_lone_frames(hr_trail *trail, int32_t pieces)
{
    size_t *sizes = HR_NEW(size_t, pieces);
    hr_trail_frame *end = trail->frames + trail->frame_count;
    for (hr_trail_frame *frame = trail->frames; frame < end; frame++)
        if (frame->piece != HR_NO_PIECE)
            sizes[frame->piece]++;
    for (hr_trail_frame *frame = trail->frames; frame < end; frame++)
        if (frame->piece != HR_NO_PIECE && sizes[frame->piece] == 1)
            frame->piece = HR_NO_PIECE;
    free(sizes);
}

hr_status hr_find_poses(const hr_exec *exec, hr_trail *trail, hr_error *error)
{
    odometer self = {.window = {*exec, .trail = trail}};
    hr_status status = HR_OK;
    if (trail->frame_count == 1 && can_begin_piece(trail, trail->frames))
        begin_piece(&self, 0);
    for (size_t row = 0; row < trail->frame_count && status == HR_OK; row++)
        if (trail->frames[row].reference != row)
            status = add_frame(&self, row, error);
    for (size_t row = 0; row < trail->frame_count; row++)
        if (trail->frames[row].is_unsure)
            trail->frames[row].piece = HR_NO_PIECE;
    if (trail->frame_count > 1)
        drop_lone_frames(trail, self.pieces);
    free(self.window.nodes.items);
    free(self.earlier.nodes.items);
    return status;
}
