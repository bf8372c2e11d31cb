#include "video/slam/start.h"

#include <stdlib.h>
#include <string.h>

#include "video/slam/trail.h"

enum { CANDIDATES = 6, TRIALS = 64, ROUNDS = 8, FEWEST_POINTS = 20 };

static const double TOLERANCE_PIXELS = 1.5, LEAST_PARALLAX = 2;

/* The caller frees the pairs. */
static hr_motion_search search_over(const hr_bundle *bundle, hr_motion_model model)
{
    hr_sighting_pair *pairs = HR_NEW(hr_sighting_pair, bundle->count);
    uint32_t count = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        hr_sighting first = bundle->points[i].seen[0];
        hr_sighting last = bundle->points[i].seen[bundle->views - 1];
        if (!isnan(first.x) && !isnan(last.x))
            pairs[count++] = (hr_sighting_pair){first, last.x, last.y, 1};
    }
    hr_rigid back = hr_inverted(&bundle->poses[0]);
    return (hr_motion_search){model,
                              pairs,
                              count,
                              TRIALS,
                              .tolerance = (float)(TOLERANCE_PIXELS / bundle->optics.focal),
                              .guess = hr_composed(&bundle->poses[bundle->views - 1], &back)};
}

static hr_status find(const hr_exec *exec, const hr_motion_search *search, hr_found_motion *found,
                      hr_error *error)
{
    bool *agrees = HR_NEW(bool, search->count);
    hr_status status = hr_find_motion(exec, search, found, agrees, error);
    free(agrees);
    return status;
}

hr_status hr_measure_turning(const hr_exec *exec, const hr_bundle *bundle, hr_turning *turning,
                             hr_error *error)
{
    hr_motion_search search = search_over(bundle, HR_MOTION_ROTATION);
    search.tolerance *= 2;
    hr_found_motion found;
    hr_status status = find(exec, &search, &found, error);
    double *misses = HR_NEW(double, search.count);
    for (size_t i = 0; i < search.count; i++) {
        hr_sighting_pair pair = search.pairs[i];
        hr_point far = {.direction = {pair.first.x, pair.first.y, 1}};
        misses[i] =
            hr_point_miss(bundle->optics, &found.motion, &far, (hr_sighting){pair.x, pair.y, NAN});
    }
    *turning = (hr_turning){search.count, found.motion, hr_percentile(misses, search.count, 50)};
    free(misses);
    free((void *)search.pairs);
    return status;
}

static double median_nearness(const hr_bundle *bundle)
{
    double *values = HR_NEW(double, bundle->count);
    for (size_t i = 0; i < bundle->count; i++)
        values[i] = bundle->points[i].point.nearness;
    double median = hr_percentile(values, bundle->count, 50);
    free(values);
    return median;
}

/* The views between start on the straight way from the first to the last. */
static void lay_out(hr_bundle *bundle, hr_rigid motion)
{
    hr_bundle ends = *bundle;
    for (int view = 1; view < bundle->views; view++) {
        double share = (double)view / (bundle->views - 1);
        hr_rigid part =
            hr_motion_by(hr_times(hr_turn_of(&motion), share), hr_times(motion.shift, share));
        bundle->poses[view] = hr_composed(&part, &bundle->poses[0]);
    }
    ends.views = 2;
    ends.poses[1] = bundle->poses[bundle->views - 1];
    for (hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        hr_bundle_point at_ends = {hr_point_along(&bundle->poses[0], p->seen[0]), .leeway = 1,
                                   .seen = {p->seen[0], p->seen[bundle->views - 1]}};
        hr_triangulate(&ends, &at_ends);
        p->point = at_ends.point;
    }
}

static void fit_views_between(hr_isa isa, hr_bundle *bundle)
{
    hr_point *points = HR_NEW(hr_point, bundle->count);
    hr_sighting *seen = HR_NEW(hr_sighting, bundle->count);
    bool *fits = HR_NEW(bool, bundle->count);
    for (int view = 1; view < bundle->views - 1; view++) {
        size_t count = 0;
        for (size_t i = 0; i < bundle->count; i++) {
            points[count] = bundle->points[i].point;
            seen[count] = bundle->points[i].seen[view];
            count += !isnan(seen[count].x);
        }
        hr_fit_pose(isa, bundle->optics, points, seen, count, 50, &bundle->poses[view], fits);
    }
    free(fits);
    free(seen);
    free(points);
}

typedef struct {
    double cost;
    size_t fitting;
} verdict;

/* A point behind the cameras is as bad as one that fits nowhere. */
static verdict judge(const hr_bundle *bundle)
{
    verdict all = {0, 0};
    for (const hr_bundle_point *p = bundle->points; p < bundle->points + bundle->count; p++) {
        double behind = fmin(p->point.nearness, 0) / p->point.spread, squares = behind * behind;
        for (int view = 0; view < bundle->views; view++) {
            double miss =
                isnan(p->seen[view].x)
                    ? 0
                    : hr_point_miss(bundle->optics, &bundle->poses[view], &p->point, p->seen[view]);
            squares += miss * miss;
        }
        all.cost += squares / (1 + squares);
        all.fitting += squares < TOLERANCE_PIXELS * TOLERANCE_PIXELS;
    }
    return all;
}

static verdict try_motion(const hr_exec *exec, hr_bundle *bundle, hr_rigid motion, double typical)
{
    lay_out(bundle, motion);
    double nearness = median_nearness(bundle);
    if (!(nearness * bundle->optics.focal > LEAST_PARALLAX))
        return (verdict){INFINITY, 0};
    hr_scale_bundle(bundle, nearness / typical);
    fit_views_between(exec->isa, bundle);
    hr_adjust_bundle(exec, bundle, ROUNDS);
    return judge(bundle);
}

static void keep_those_at_both_ends(hr_bundle *bundle, double typical)
{
    size_t left = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        hr_bundle_point point = bundle->points[i];
        point.expected = typical;
        point.leeway = 2 * typical;
        if (!isnan(point.seen[0].x) && !isnan(point.seen[bundle->views - 1].x))
            bundle->points[left++] = point;
    }
    bundle->count = left;
}

/* Two views of a flat scene allow two motions, so several are tried against the views between. */
hr_status hr_start_map(const hr_exec *exec, double typical, hr_bundle *bundle, bool *started,
                       hr_error *error)
{
    keep_those_at_both_ends(bundle, typical);
    hr_motion_search search = search_over(bundle, HR_MOTION_EPIPOLAR);
    hr_bundle tried = *bundle;
    tried.optics.bend_weight = 0;
    size_t bytes = bundle->count * sizeof *bundle->points;
    tried.points = memcpy(hr_alloc(1, bytes), bundle->points, bytes);
    verdict best = {INFINITY, 0};
    hr_status status = HR_OK;
    for (; search.seed < CANDIDATES && status == HR_OK; search.seed++) {
        hr_found_motion found;
        status = find(exec, &search, &found, error);
        verdict own = found.agreeing >= FEWEST_POINTS
                          ? try_motion(exec, &tried, found.motion, typical)
                          : best;
        if (own.cost < best.cost) {
            best = own;
            memcpy(bundle->poses, tried.poses, sizeof bundle->poses);
            memcpy(bundle->points, tried.points, bytes);
        }
    }
    *started = best.fitting >= FEWEST_POINTS && 2 * best.fitting >= bundle->count;
    free(tried.points);
    free((void *)search.pairs);
    return status;
}
