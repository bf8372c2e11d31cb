/* Locating one frame among the landmarks. Those that have proved to stand still decide, so that
 * something large which moves into view cannot take the camera with it. */
#include <stdlib.h>

#include "video/slam/window.h"

enum { TRIALS = 256 };

static const double GUESS_PIXELS = 18, FOUND_PIXELS = 2;

typedef enum { PROVEN, UNSUSPECTED, ANY } trust;

/* Some of a frame's landmarks. */
typedef struct {
    size_t count, mapped;
    hr_landmark **landmarks;
    hr_point *points;
    hr_sighting *seen;
    bool *fits;
} in_view;

static void choose(const hr_window *window, const hr_trail_frame *frame, trust least, in_view *all)
{
    all->count = all->mapped = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        hr_landmark *landmark = hr_landmark_at(window->trail, i);
        if (!landmark || (landmark->is_proven ? PROVEN
                          : landmark->was_bad ? ANY
                                              : UNSUSPECTED) > least)
            continue;
        all->mapped += hr_is_mapped(window, landmark->spread);
        all->landmarks[all->count] = landmark;
        all->points[all->count] = hr_point_of(landmark);
        all->seen[all->count++] = window->trail->sightings[i];
    }
}

static hr_location_fix fit(const hr_window *window, const in_view *all, hr_rigid pose, double doubt)
{
    hr_location_fix fix = {pose, .seen = all->count};
    hr_fit_pose(window->exec.isa, window->trail->optics, all->points, all->seen, all->count, doubt,
                &fix.pose, all->fits);
    for (size_t i = 0; i < all->count; i++)
        fix.mapped += all->fits[i] && hr_is_mapped(window, all->points[i].spread);
    fix.is_sound = fix.mapped >= HR_FEWEST_MAPPED && 4 * fix.mapped >= all->mapped;
    return fix;
}

/* For a jolt or a gap, after which the guess is too far out. */
static hr_status search_for_pose(const hr_window *window, const in_view *all, hr_rigid *pose,
                                 hr_error *error)
{
    hr_sighting_pair *pairs = HR_NEW(hr_sighting_pair, all->count);
    uint32_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        hr_vector p = hr_point_from(pose, &all->points[i]);
        if (p.z > 0.1 && hr_is_mapped(window, all->points[i].spread))
            pairs[count++] = (hr_sighting_pair){
                {(float)(p.x / p.z), (float)(p.y / p.z), (float)(all->points[i].nearness / p.z)},
                all->seen[i].x,
                all->seen[i].y,
                1};
    }
    hr_motion_search search = {HR_MOTION_RIGID,
                               pairs,
                               count,
                               TRIALS,
                               .tolerance = (float)(FOUND_PIXELS / window->trail->optics.focal),
                               .guess = hr_no_motion()};
    hr_found_motion found;
    hr_status status = hr_find_motion(&window->exec, &search, &found, all->fits, error);
    *pose = hr_composed(&found.motion, pose);
    free(pairs);
    return status;
}

bool hr_is_much_moving(const hr_trail *trail, const hr_trail_frame *frame)
{
    size_t moving = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        if (trail->landmark_of[i] == HR_NO_LANDMARK)
            continue;
        const hr_landmark *landmark = &trail->landmarks[trail->landmark_of[i]];
        moving += !landmark->is_proven && (landmark->is_bad || landmark->was_bad);
    }
    return 5 * moving >= frame->count;
}

/* Untried landmarks must do where there are no others. */
static void choose_judges(const hr_window *window, const hr_trail_frame *frame, in_view *all)
{
    choose(window, frame, PROVEN, all);
    if (all->mapped < HR_FEWEST_MAPPED && !hr_is_much_moving(window->trail, frame))
        choose(window, frame, UNSUSPECTED, all);
}

static hr_status find_pose(const hr_window *window, const in_view *judges, hr_location_fix *fix,
                           hr_error *error)
{
    hr_rigid guess = fix->pose;
    *fix = fit(window, judges, guess, GUESS_PIXELS);
    if (4 * fix->mapped >= 3 * judges->mapped)
        return HR_OK;
    HR_TRY(search_for_pose(window, judges, &guess, error));
    hr_location_fix other = fit(window, judges, guess, FOUND_PIXELS);
    *fix = other.mapped > fix->mapped ? other : *fix;
    return HR_OK;
}

hr_status hr_locate(const hr_window *window, size_t row, hr_rigid guess, bool tries_landmarks,
                    hr_location_fix *fix, hr_error *error)
{
    const hr_trail_frame *frame = &window->trail->frames[row];
    in_view all = {.landmarks = HR_NEW(hr_landmark *, frame->count),
                   .points = HR_NEW(hr_point, frame->count),
                   .seen = HR_NEW(hr_sighting, frame->count),
                   .fits = HR_NEW(bool, frame->count)};
    choose_judges(window, frame, &all);
    *fix = (hr_location_fix){.pose = guess};
    hr_status status = all.mapped >= HR_FEWEST_MAPPED ? find_pose(window, &all, fix, error) : HR_OK;
    if (fix->is_sound) {
        choose(window, frame, ANY, &all);
        hr_fit_pose(window->exec.isa, window->trail->optics, all.points, all.seen, all.count, 0,
                    &fix->pose, all.fits);
        fix->seen = fix->mapped = 0;
    }
    for (size_t i = 0; fix->is_sound && i < all.count; i++) {
        fix->seen += all.fits[i];
        fix->mapped += all.fits[i] && hr_is_mapped(window, all.points[i].spread);
        if (tries_landmarks) {
            all.landmarks[i]->is_proven = all.fits[i];
            all.landmarks[i]->is_bad = !all.fits[i];
        }
    }
    free(all.landmarks);
    free(all.points);
    free(all.seen);
    free(all.fits);
    return status;
}
