#include "video/slam/odometry.h"

#include <stdlib.h>

#include "video/slam/start.h"
#include "video/slam/window.h"

enum { NODE_PERCENT = 70, TURNING_NODE_PERCENT = 50, FEWEST_FOR_SCALE = 6 };

/* A node is due when the camera has shifted by this share of the typical distance. */
static const double NODE_SHIFT = 0.04;
/* Pixels of parallax: enough to start a map, the least to try with, and the most that a camera
 * which only turns may show. */
static const double AMPLE_PARALLAX = 6, LEAST_PARALLAX = 2.5, MOST_WHILE_TURNING = 4;
static const double STILL_PARALLAX = 1, NO_PARALLAX = 0.2;
/* How far from where its speed would have taken it a camera may be after a gap: a share of that
 * way, and one of the typical distance. */
static const double PACE_SHARE = 0.4, PACE_SHIFT = 0.08;

typedef struct {
    hr_window window;
    hr_window earlier; /* of the piece before, to which tracking may come back */
    int32_t pieces;
} odometer;

static size_t last_node(const hr_window *window)
{
    return window->nodes.items[window->nodes.count - 1];
}

static size_t count_in_view(const hr_trail *trail, size_t row)
{
    const hr_trail_frame *frame = &trail->frames[row];
    size_t count = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++)
        count += hr_landmark_at(trail, i) != NULL;
    return count;
}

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
    if (last_node(window) > reference) {
        if (self->earlier.nodes.count == 0 || last_node(&self->earlier) != frames[reference].node)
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
    size_t node = last_node(window);
    hr_ride(trail, row, node, &fix->pose);
    double shift = hr_length(trail->frames[row].pose.shift) * window->typical;
    /* With most depths unknown, it is time to find them as soon as they show. */
    double due = 2 * fix->mapped < fix->seen ? NODE_SHIFT / 3 : NODE_SHIFT;
    if (shift < due && 100 * fix->seen >= NODE_PERCENT * count_in_view(trail, node))
        return HR_OK;
    hr_add_node(window, row, &fix->pose);
    return hr_adjust_window(window, node, error);
}

/* By how much a new map's lengths must grow to agree with landmarks that are mapped already; 0 if
 * there are too few. */
static double scale_from_mapped(const hr_window *window, const hr_bundle *bundle)
{
    double *ratios = HR_NEW(double, bundle->count);
    size_t count = 0;
    for (const hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        hr_point old = hr_point_of(&window->trail->landmarks[p->landmark]);
        if (hr_is_mapped(window, old.spread) && old.nearness > 2 * old.spread &&
            p->point.nearness > 2 * p->point.spread)
            ratios[count++] =
                p->point.nearness * hr_length(hr_point_from(bundle->poses, &old)) / old.nearness;
    }
    double scale = count >= FEWEST_FOR_SCALE ? hr_percentile(ratios, count, 50) : 0;
    free(ratios);
    return scale;
}

static hr_status adopt_map(hr_window *window, const size_t *rows, hr_bundle *bundle,
                           hr_error *error)
{
    hr_trail *trail = window->trail;
    double scale = scale_from_mapped(window, bundle);
    if (scale > 0) {
        hr_scale_bundle(bundle, scale);
        window->typical /= scale;
    }
    for (size_t row = rows[0] + 1; row <= rows[bundle->views - 1]; row++)
        trail->frames[row].unit += scale == 0 && window->has_had_map;
    for (const hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        hr_set_point(&trail->landmarks[p->landmark], &p->point);
        trail->landmarks[p->landmark].row = (uint32_t)rows[0];
    }
    window->nodes.items[0] = rows[0];
    window->nodes.count = 1;
    for (int view = 1; view < bundle->views; view++)
        hr_add_node(window, rows[view], &bundle->poses[view]);
    return hr_adjust_window(window, rows[0], error);
}

/* From the last node, this frame, and the one halfway between them if there is one. */
static hr_status try_to_start(hr_window *window, size_t row, bool *started, hr_error *error)
{
    const hr_trail *trail = window->trail;
    size_t node = last_node(window), middle = trail->frames[row].reference;
    while (middle > (node + row + 1) / 2 && trail->frames[middle].reference > node)
        middle = trail->frames[middle].reference;
    const size_t rows[HR_MOST_VIEWS] = {node, middle > node ? middle : row, row};
    hr_bundle bundle = hr_gather_bundle(trail, rows, middle > node ? 3 : 2, 1);
    hr_status status = hr_start_map(&window->exec, window->typical, &bundle, started, error);
    if (status == HR_OK && *started)
        status = adopt_map(window, rows, &bundle, error);
    free(bundle.points);
    return status;
}

/* For a camera that has not shifted, so that depths do not matter. */
static void try_landmarks(const hr_trail *trail, const hr_bundle *bundle, const hr_rigid *turn)
{
    for (const hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        hr_landmark *landmark = &trail->landmarks[p->landmark];
        hr_point far = {.direction = {p->seen[0].x, p->seen[0].y, 1}};
        landmark->is_bad =
            hr_point_miss(trail->optics, turn, &far, p->seen[1]) > MOST_WHILE_TURNING;
        landmark->is_proven = !landmark->is_bad;
    }
}

/* Since the last node. Something large that crosses the view must not pass for parallax. */
static hr_status measure_turning(const hr_window *window, size_t row, hr_turning *turning,
                                 hr_error *error)
{
    const hr_trail *trail = window->trail;
    hr_bundle all = hr_gather_bundle(trail, (const size_t[]){last_node(window), row}, 2, 1);
    hr_bundle judges = all;
    judges.points = HR_NEW(hr_bundle_point, all.count);
    judges.count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (trail->landmarks[all.points[i].landmark].is_proven)
            judges.points[judges.count++] = all.points[i];
    /* Whether the camera has moved is for those that have stood still to say. */
    hr_status status = hr_measure_turning(&window->exec, &judges, turning, error);
    bool is_still = turning->shared >= HR_FEWEST_MAPPED && turning->parallax < STILL_PARALLAX;
    if (status == HR_OK && !is_still && !hr_is_much_moving(trail, &trail->frames[row]))
        status = hr_measure_turning(&window->exec, &all, turning, error);
    if (turning->shared >= HR_FEWEST_MAPPED && turning->parallax < STILL_PARALLAX)
        try_landmarks(trail, &all, &turning->motion);
    free(judges.points);
    free(all.points);
    return status;
}

/* One camera, with too little of a map in view. */
static hr_status turn_or_start(hr_window *window, size_t row, hr_error *error)
{
    hr_trail *trail = window->trail;
    hr_trail_frame *frame = &trail->frames[row];
    size_t node = last_node(window);
    hr_turning turning;
    HR_TRY(measure_turning(window, row, &turning, error));
    hr_rigid pose = hr_straightened(hr_composed(&turning.motion, &trail->frames[node].pose));
    hr_ride(trail, row, node, &pose);
    frame->is_unsure = turning.parallax > MOST_WHILE_TURNING;
    /* While it costs no shift, a node takes up what has come into view. */
    size_t wanted =
        HR_MAX(count_in_view(trail, node), turning.parallax < NO_PARALLAX ? frame->count : 0);
    bool is_fading = 100 * turning.shared < TURNING_NODE_PERCENT * wanted;
    bool is_ample = turning.parallax > AMPLE_PARALLAX && frame->reference > node, started = false;
    if (is_ample ||
        (turning.parallax > LEAST_PARALLAX && (is_fading || row + 1 == trail->frame_count)))
        HR_TRY(try_to_start(window, row, &started, error));
    if (started)
        return HR_OK;
    if (turning.shared < HR_FEWEST_MAPPED || (is_fading && frame->is_unsure))
        frame->piece = HR_NO_PIECE;
    else if (is_fading)
        hr_add_node(window, row, &pose);
    return HR_OK;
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
            (window->nodes.count > 0 && last_node(window) > frame->reference))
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
    hr_ride(trail, row, last_node(window), &guess);
    return turn_or_start(window, row, error);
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
