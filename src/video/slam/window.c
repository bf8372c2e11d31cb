#include "video/slam/window.h"

#include <stdlib.h>

enum { FREE_VIEWS = 8, ROUNDS = 3 };

static const double BAD_PIXELS = 2;

void hr_ride(hr_trail *trail, size_t row, size_t node, const hr_rigid *pose)
{
    hr_rigid back = hr_inverted(&trail->frames[node].pose);
    trail->frames[row].node = node;
    trail->frames[row].pose = hr_composed(pose, &back);
    trail->frames[row].is_unsure = false;
}

/* A disparity is good to well within a pixel. */
static double spread_of_pair(hr_optics optics)
{
    return 0.5 / (optics.focal * optics.baseline);
}

static void update_typical(hr_window *window, const hr_trail_frame *frame)
{
    double *values = HR_NEW(double, frame->count);
    size_t count = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        const hr_landmark *landmark = hr_landmark_at(window->trail, i);
        hr_point point = landmark ? hr_point_of(landmark) : (hr_point){0};
        if (landmark && hr_is_mapped(window, point.spread) && point.nearness > point.spread)
            values[count++] = point.nearness / hr_length(hr_point_from(&frame->pose, &point));
    }
    if (count >= HR_FEWEST_MAPPED) {
        /* However far the scene, what a pair has measured must count as mapped. */
        hr_optics optics = window->trail->optics;
        double least = optics.baseline > 0 ? 2.1 * spread_of_pair(optics) : 0;
        window->typical = fmax(hr_percentile(values, count, 60), least);
        window->has_had_map = true;
    }
    free(values);
}

static void place_landmark(const hr_window *window, size_t row, hr_sighting seen,
                           hr_landmark *landmark)
{
    hr_optics optics = window->trail->optics;
    hr_point point = hr_point_along(&window->trail->frames[row].pose, seen);
    bool has_depth = !isnan(seen.inverse_depth);
    point.nearness = has_depth ? point.nearness : window->typical;
    point.spread = has_depth ? spread_of_pair(optics) : 2 * window->typical;
    *landmark = (hr_landmark){.row = (uint32_t)row, .was_bad = landmark->is_bad};
    hr_set_point(landmark, &point);
}

void hr_add_node(hr_window *window, size_t row, const hr_rigid *pose)
{
    hr_trail *trail = window->trail;
    hr_trail_frame *frame = &trail->frames[row];
    frame->node = row;
    frame->pose = *pose;
    frame->is_unsure = false;
    HR_PUSH(window->nodes, row);
    /* With its depth unknown again, a moving point would too easily pass for a still one. */
    bool gives_second_chance = trail->optics.baseline > 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        if (trail->landmark_of[i] == HR_NO_LANDMARK)
            continue;
        hr_landmark *landmark = &trail->landmarks[trail->landmark_of[i]];
        if (landmark->views == 0 || (landmark->is_bad && gives_second_chance))
            place_landmark(window, row, trail->sightings[i], landmark);
        landmark->views += landmark->views < UINT16_MAX;
    }
    if (!window->has_had_map)
        update_typical(window, frame);
}

/* What nodes that have left the window saw of a landmark lives on as a belief about its depth. */
static void prepare_points(const hr_window *window, size_t first_row, hr_bundle *bundle)
{
    for (hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        bool is_mapped = hr_is_mapped(window, p->point.spread);
        bool has_past = is_mapped && window->trail->landmarks[p->landmark].row < first_row;
        p->expected = is_mapped ? p->point.nearness : window->typical;
        p->leeway = has_past ? 3 * p->point.spread : 2 * window->typical;
        if (!is_mapped)
            hr_triangulate(bundle, p);
    }
}

static double span_of(const hr_bundle *bundle)
{
    hr_rigid back = hr_inverted(&bundle->poses[0]);
    return hr_length(hr_moved(&bundle->poses[HR_MAX(bundle->views - 2, 1)], back.shift));
}

/* With one camera, a single fixed view leaves the unit of length free. */
static void adjust_keeping_unit(const hr_exec *exec, hr_bundle *bundle)
{
    double span = span_of(bundle);
    hr_adjust_bundle(exec, bundle, ROUNDS);
    if (bundle->optics.baseline == 0 && bundle->fixed == 1 && span > 0 && span_of(bundle) > 0)
        hr_scale_bundle(bundle, span / span_of(bundle));
}

static bool is_bad(const hr_bundle *bundle, const hr_bundle_point *p)
{
    bool misses = !(p->point.nearness > -BAD_PIXELS * p->point.spread);
    for (int view = bundle->fixed; view < bundle->views; view++)
        misses |= !isnan(p->seen[view].x) && hr_point_miss(bundle->optics, &bundle->poses[view],
                                                           &p->point, p->seen[view]) > BAD_PIXELS;
    return misses;
}

static hr_status locate_again(hr_window *window, size_t since, size_t end, hr_error *error)
{
    hr_trail *trail = window->trail;
    for (size_t row = since + 1, node = since; row < end; row++) {
        const hr_trail_frame *frame = &trail->frames[row];
        if (frame->piece == HR_NO_PIECE)
            continue;
        if (frame->node == row) {
            node = row;
            continue;
        }
        hr_location_fix fix;
        HR_TRY(hr_locate(window, row, hr_trail_pose(trail, frame->reference), false, &fix, error));
        if (fix.is_sound)
            hr_ride(trail, row, node, &fix.pose);
    }
    return HR_OK;
}

hr_status hr_adjust_window(hr_window *window, size_t since, hr_error *error)
{
    hr_trail *trail = window->trail;
    int views = (int)HR_MIN(window->nodes.count, HR_MOST_VIEWS);
    const size_t *rows = window->nodes.items + window->nodes.count - views;
    hr_bundle bundle = hr_gather_bundle(trail, rows, views, HR_MAX(views - FREE_VIEWS, 1));
    prepare_points(window, rows[0], &bundle);
    adjust_keeping_unit(&window->exec, &bundle);
    trail->optics = bundle.optics;
    for (int view = bundle.fixed; view < views; view++)
        trail->frames[rows[view]].pose = bundle.poses[view];
    for (hr_bundle_point *p = bundle.points; p < bundle.points + bundle.count; p++) {
        hr_landmark *landmark = &trail->landmarks[p->landmark];
        landmark->is_bad = is_bad(&bundle, p);
        landmark->is_proven = !landmark->is_bad;
        p->point.spread = fmin(p->point.spread, landmark->spread);
        hr_set_point(landmark, &p->point);
    }
    free(bundle.points);
    update_typical(window, &trail->frames[rows[views - 1]]);
    return locate_again(window, since, rows[views - 1], error);
}
