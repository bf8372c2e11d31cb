#include "video/slam/turning.h"

#include <stdlib.h>

#include "video/slam/start.h"

enum { TURNING_NODE_PERCENT = 50, FEWEST_FOR_SCALE = 6 };

/* Pixels of parallax: enough to start a map, the least to try with, and the most that a camera
 * which only turns may show. */
static const double AMPLE_PARALLAX = 6, LEAST_PARALLAX = 2.5, MOST_WHILE_TURNING = 4;
static const double STILL_PARALLAX = 1, NO_PARALLAX = 0.2;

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
    size_t node = hr_last_node(window), middle = trail->frames[row].reference;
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
    hr_bundle all = hr_gather_bundle(trail, (const size_t[]){hr_last_node(window), row}, 2, 1);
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

hr_status hr_turn_or_start(hr_window *window, size_t row, hr_error *error)
{
    hr_trail *trail = window->trail;
    hr_trail_frame *frame = &trail->frames[row];
    size_t node = hr_last_node(window);
    hr_turning turning;
    HR_TRY(measure_turning(window, row, &turning, error));
    hr_rigid pose = hr_straightened(hr_composed(&turning.motion, &trail->frames[node].pose));
    hr_ride(trail, row, node, &pose);
    frame->is_unsure = turning.parallax > MOST_WHILE_TURNING;
    /* While it costs no shift, a node takes up what has come into view. */
    size_t wanted =
        HR_MAX(hr_count_in_view(trail, node), turning.parallax < NO_PARALLAX ? frame->count : 0);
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
