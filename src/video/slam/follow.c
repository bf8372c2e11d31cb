#include "video/slam/follow.h"

#include <stdlib.h>

#include "video/slam/shifts.h"

enum {
    ALIKE_BITS = 48,   /* descriptors this near are evidence of the same place */
    UNLIKE_BITS = 80,  /* and these of an occlusion or a slip */
    FEWEST_ALIKE = 12, /* and at least one in LEAST_SHARE of the earlier features */
    LEAST_SHARE = 25,
    FEWEST_WITH_DEPTH = 24,
    RIGID_TRIALS = 128,
    EPIPOLAR_TRIALS = 160,
};

static const float LEAST_LIKENESS = 0.8F, LIKENESS_NOISE = 0.05F, LEAP_PIXELS = 20;
static const double RIGID_PIXELS = 2, EPIPOLAR_PIXELS = 1.2;

typedef struct {
    const hr_exec *exec;
    const hr_view *view;
    const hr_feature *earlier;
    size_t count;
    int32_t *corner_of;
    hr_warp *warps;
    hr_descriptor *descriptors;
} search;

hr_sighting hr_sighting_of(const hr_camera *camera, const hr_feature *feature)
{
    double parallax = feature->disparity + camera->right_cx - camera->cx;
    return (hr_sighting){(float)((feature->warp.spot.x - camera->cx) / camera->fx),
                         (float)((feature->warp.spot.y - camera->cy) / camera->fy),
                         isnan(parallax) ? NAN
                                         : (float)(parallax / (camera->fx * camera->baseline))};
}

static float squared_gap(hr_spot a, hr_spot b)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

static hr_pursuit pursuit_of(const hr_feature *feature, hr_spot shift, int32_t first_level)
{
    hr_pursuit pursuit = {feature->look, feature->warp, first_level};
    pursuit.guess.spot.x += shift.x;
    pursuit.guess.spot.y += shift.y;
    return pursuit;
}

static hr_spot matched_shift(const search *s, size_t i)
{
    hr_spot from = s->earlier[i].warp.spot, to = s->view->corners[s->corner_of[i]];
    return (hr_spot){to.x - from.x, to.y - from.y};
}

/* A feature's own match counts if its neighbours bear it out. */
static void guess_from_matches(const search *s, hr_pursuit *pursuits)
{
    hr_shifted_spot *matches = HR_NEW(hr_shifted_spot, s->count),
                    *all = HR_NEW(hr_shifted_spot, s->count);
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        all[i].spot = s->earlier[i].warp.spot;
        if (s->corner_of[i] != HR_NO_MATCH)
            matches[count++] = (hr_shifted_spot){all[i].spot, matched_shift(s, i)};
    }
    hr_spread_shifts(s->exec->isa, matches, count, all, s->count);
    for (size_t i = 0; i < s->count; i++) {
        hr_spot usual = all[i].shift;
        float leeway = 100 + squared_gap(usual, (hr_spot){0, 0}) / 4;
        pursuits[i] =
            s->corner_of[i] != HR_NO_MATCH && squared_gap(matched_shift(s, i), usual) < leeway
                ? pursuit_of(&s->earlier[i], matched_shift(s, i), 0)
                : pursuit_of(&s->earlier[i], usual, HR_PYRAMID_LEVELS - 1);
    }
    free(all);
    free(matches);
}

static bool is_inside(const search *s, hr_spot spot)
{
    const float margin = HR_CORNER_MARGIN - 1;
    hr_plane plane = s->view->left.levels[0];
    return spot.x >= margin && spot.y >= margin && spot.x <= (float)plane.width - 1 - margin &&
           spot.y <= (float)plane.height - 1 - margin;
}

static bool is_found(const search *s, const hr_warp *warp)
{
    return warp->likeness >= LEAST_LIKENESS && is_inside(s, warp->spot);
}

/* Where texture repeats, matches mislead, and a feature's own last shift is the better guess. It is
 * tried where the match has failed or has leapt, and wins if it looks about as good. A feature
 * that was due to leave the view must not leap to its copy either. */
static hr_status pursue_the_rest(const search *s, hr_pursuit *pursuits, hr_error *error)
{
    size_t count = 0, *indices = HR_NEW(size_t, s->count);
    for (size_t i = 0; i < s->count; i++) {
        hr_pursuit again =
            pursuit_of(&s->earlier[i], s->earlier[i].velocity, HR_PYRAMID_LEVELS - 1);
        float gap = squared_gap(again.guess.spot, pursuits[i].guess.spot);
        bool has_leapt = s->earlier[i].age > 0 && gap > LEAP_PIXELS * LEAP_PIXELS;
        if (has_leapt && !is_inside(s, again.guess.spot)) {
            s->warps[i].likeness = 0;
        } else if (has_leapt || (s->warps[i].likeness < LEAST_LIKENESS && gap > 16)) {
            indices[count] = i;
            pursuits[count++] = again;
        }
    }
    hr_warp *warps = HR_NEW(hr_warp, count);
    hr_status status = hr_pursue(s->exec, &s->view->left, pursuits, count, warps, error);
    for (size_t i = 0; i < count; i++)
        if (!(s->warps[indices[i]].likeness >= LEAST_LIKENESS) ||
            warps[i].likeness >= s->warps[indices[i]].likeness - LIKENESS_NOISE)
            s->warps[indices[i]] = warps[i];
    free(warps);
    free(indices);
    return status;
}

static hr_status pursue(const search *s, hr_pursuit *pursuits, hr_spot *spots, hr_error *error)
{
    for (size_t i = 0; i < s->count; i++)
        s->descriptors[i] = s->earlier[i].descriptor;
    hr_match_args args = {s->descriptors,
                          s->view->descriptors,
                          (uint32_t)s->count,
                          (uint32_t)s->view->corner_count,
                          64,
                          85};
    HR_TRY(hr_match_descriptors(s->exec, &args, s->corner_of, error));
    guess_from_matches(s, pursuits);
    HR_TRY(hr_pursue(s->exec, &s->view->left, pursuits, s->count, s->warps, error));
    HR_TRY(pursue_the_rest(s, pursuits, error));
    for (size_t i = 0; i < s->count; i++)
        spots[i] = is_found(s, &s->warps[i]) ? s->warps[i].spot : (hr_spot){0, 0};
    return hr_describe_spots(s->exec, &s->view->left, spots, s->count, s->descriptors, error);
}

static uint32_t change_in_bits(const hr_feature *earlier, const hr_feature *found)
{
    return hr_descriptor_distance(&earlier[found->before].descriptor, &found->descriptor);
}

static void collect(const search *s, hr_feature_list *found)
{
    for (size_t i = 0; i < s->count; i++) {
        hr_feature feature = s->earlier[i];
        feature.velocity = (hr_spot){s->warps[i].spot.x - feature.warp.spot.x,
                                     s->warps[i].spot.y - feature.warp.spot.y};
        feature.warp = s->warps[i];
        feature.descriptor = s->descriptors[i];
        feature.before = (uint32_t)i;
        feature.age++;
        if (is_found(s, &feature.warp) && change_in_bits(s->earlier, &feature) <= UNLIKE_BITS)
            HR_PUSH(*found, feature);
    }
}

static bool has_depth(const search *s, const hr_feature *found)
{
    return !isnan(s->earlier[found->before].disparity);
}

typedef enum { UNTESTED, DISAGREES, AGREES } standing;

/* Looks for a motion among those that agree with none so far. Features that have lasted get more
 * votes. `alike` counts those whose descriptors bear it out; they join only if `fewest` do. */
static hr_status find_group(const search *s, const hr_feature_list *found, hr_motion_model model,
                            size_t fewest, standing *standings, size_t *alike, hr_error *error)
{
    hr_sighting_pair *pairs = HR_NEW(hr_sighting_pair, found->count);
    size_t *members = HR_NEW(size_t, found->count), count = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (standings[i] != DISAGREES)
            continue;
        const hr_feature *now = &found->items[i];
        hr_sighting seen = hr_sighting_of(&s->view->camera, now);
        pairs[count] =
            (hr_sighting_pair){hr_sighting_of(&s->view->camera, &s->earlier[now->before]), seen.x,
                               seen.y, HR_MIN(now->age, 3)};
        members[count++] = i;
    }
    bool is_rigid = model == HR_MOTION_RIGID, *agrees = HR_NEW(bool, count);
    hr_motion_search motion = {
        model,
        pairs,
        (uint32_t)count,
        .trials = count < fewest ? 0
                  : is_rigid     ? RIGID_TRIALS
                                 : EPIPOLAR_TRIALS,
        .tolerance = (float)((is_rigid ? RIGID_PIXELS : EPIPOLAR_PIXELS) / s->view->camera.fx),
        .guess = hr_no_motion()};
    hr_status status = hr_find_motion(s->exec, &motion, &(hr_found_motion){0}, agrees, error);
    *alike = 0;
    for (size_t i = 0; i < count; i++)
        *alike += agrees[i] && change_in_bits(s->earlier, &found->items[members[i]]) <= ALIKE_BITS;
    for (size_t i = 0; *alike >= fewest && i < count; i++)
        standings[members[i]] = agrees[i] ? AGREES : DISAGREES;
    free(agrees);
    free(members);
    free(pairs);
    return status;
}

/* Two motions are kept, since the commoner may be a lorry's; odometry knows which has stood still
 * before. Depths give the stricter test, which the few features without one are then spared. */
static hr_status drop_disagreeing(const search *s, hr_feature_list *found, hr_error *error)
{
    size_t with_depth = 0, left = 0, alike = 0;
    for (size_t i = 0; i < found->count; i++)
        with_depth += has_depth(s, &found->items[i]);
    bool is_rigid = with_depth >= FEWEST_WITH_DEPTH && 3 * with_depth >= found->count;
    hr_motion_model model = is_rigid ? HR_MOTION_RIGID : HR_MOTION_EPIPOLAR;
    standing *standings = HR_NEW(standing, found->count);
    for (size_t i = 0; i < found->count; i++)
        standings[i] = !is_rigid || has_depth(s, &found->items[i]) ? DISAGREES : UNTESTED;
    size_t fewest = HR_MAX(FEWEST_ALIKE, s->count / LEAST_SHARE);
    hr_status status = find_group(s, found, model, fewest, standings, &alike, error);
    bool is_followed = status == HR_OK && alike >= fewest;
    if (is_followed)
        status = find_group(s, found, model, fewest, standings, &alike, error);
    for (size_t i = 0; is_followed && i < found->count; i++)
        if (standings[i] != DISAGREES)
            found->items[left++] = found->items[i];
    found->count = left;
    free(standings);
    return status;
}

hr_status hr_follow_features(const hr_exec *exec, const hr_view *view,
                             const hr_feature_list *earlier, hr_feature_list *found,
                             hr_error *error)
{
    size_t count = earlier->count;
    if (count < FEWEST_ALIKE || view->corner_count < FEWEST_ALIKE)
        return HR_OK;
    search s = {exec,
                view,
                earlier->items,
                count,
                HR_NEW(int32_t, count),
                HR_NEW(hr_warp, count),
                HR_NEW(hr_descriptor, count)};
    hr_pursuit *pursuits = HR_NEW(hr_pursuit, count);
    hr_spot *spots = HR_NEW(hr_spot, count);
    hr_status status = pursue(&s, pursuits, spots, error);
    if (status == HR_OK) {
        collect(&s, found);
        status = drop_disagreeing(&s, found, error);
    }
    free(spots);
    free(pursuits);
    free(s.descriptors);
    free(s.warps);
    free(s.corner_of);
    return status;
}
