/* RANSAC over matched descriptors gives a first motion. Each feature is then sought again where
 * that motion puts it, which also finds those that repeated texture had made ambiguous. */
#include "video/slam/loops/verify.h"

#include <stdlib.h>

#include "video/slam/loops/alignment.h"

enum { MOST_DISTANCE = 64, MOST_PERCENT = 90, TRIALS = 256 };
enum { LEAST_MATCHES = 12, LEAST_AGREEING = 20, LEAST_FOR_SCALE = 10, ENOUGH_TO_SEEK = 64 };
static const double RANSAC_PIXELS = 3, SEARCH_PIXELS = 2.5;
static const float DRIFT_RADIUS = 0.06F; /* in focal lengths */

typedef struct {
    const hr_route *route;
    const hr_keyframe *earlier, *later;
    int32_t *matches; /* for each of the earlier features */
    hr_sighting_pair *pairs;
    bool *agrees;
    hr_shared_feature *shared;
    uint32_t shared_count;
} comparison;

static uint32_t list_pairs(comparison *self, bool needs_depth)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->earlier->feature_count; i++) {
        hr_sighting first = self->earlier->sightings[i];
        if (self->matches[i] == HR_NO_MATCH || (needs_depth && isnan(first.inverse_depth)))
            continue;
        hr_sighting second = self->later->sightings[self->matches[i]];
        self->shared[count] = (hr_shared_feature){first, second};
        self->pairs[count++] = (hr_sighting_pair){first, second.x, second.y, 1};
    }
    return count;
}

/* Leaves the features that agree in `shared`. One camera that has only turned knows no depths. */
static hr_status find_motion(const hr_exec *exec, comparison *self, hr_found_motion *found,
                             hr_error *error)
{
    hr_motion_search search = {.model = HR_MOTION_RIGID,
                               .pairs = self->pairs,
                               .count = list_pairs(self, true),
                               .trials = TRIALS,
                               .seed = (uint64_t)self->later->row,
                               .tolerance = (float)(RANSAC_PIXELS / self->route->keyframes->focal),
                               .guess = hr_no_motion()};
    if (search.count < LEAST_MATCHES) {
        search.model = HR_MOTION_ROTATION;
        search.count = list_pairs(self, false);
    }
    if (search.count >= LEAST_MATCHES)
        HR_TRY(hr_find_motion(exec, &search, found, self->agrees, error));
    for (uint32_t i = 0; i < search.count && found->agreeing > 0; i++)
        if (self->agrees[i])
            self->shared[self->shared_count++] = self->shared[i];
    return HR_OK;
}

typedef struct {
    float low[2], high[2];
} extent;

static extent extent_of(const hr_keyframe *keyframe)
{
    extent box = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (uint32_t i = 0; i < keyframe->feature_count; i++) {
        const float place[2] = {keyframe->sightings[i].x, keyframe->sightings[i].y};
        for (int axis = 0; axis < 2; axis++) {
            box.low[axis] = HR_MIN(box.low[axis], place[axis]);
            box.high[axis] = HR_MAX(box.high[axis], place[axis]);
        }
    }
    return box;
}

static int32_t seek_near(const hr_keyframe *keyframe, float x, float y, float radius,
                         const hr_descriptor *descriptor)
{
    int32_t best = HR_NO_MATCH;
    uint32_t least = MOST_DISTANCE + 1;
    for (uint32_t i = 0; i < keyframe->feature_count; i++) {
        float dx = keyframe->sightings[i].x - x, dy = keyframe->sightings[i].y - y;
        if (dx * dx + dy * dy > radius * radius)
            continue;
        uint32_t distance = hr_descriptor_distance(&keyframe->descriptors[i], descriptor);
        if (distance < least) {
            least = distance;
            best = (int32_t)i;
        }
    }
    return best;
}

/* Fills `matches` anew from where the edge puts the features, and returns how many were expected
 * there. */
static uint32_t seek_all(comparison *self, const hr_graph_edge *edge, float radius)
{
    const hr_similarity to_later = hr_similarity_inverted(&edge->measured);
    const extent view = extent_of(self->later);
    uint32_t expected = 0;
    for (uint32_t i = 0; i < self->earlier->feature_count; i++) {
        self->matches[i] = HR_NO_MATCH;
        hr_sighting seen = self->earlier->sightings[i];
        bool is_known = !isnan(seen.inverse_depth);
        double inverse_depth = is_known ? seen.inverse_depth : self->route->nearness[edge->from];
        hr_vector point = hr_plus(hr_rotated(&to_later.motion, hr_vector_of(seen.x, seen.y, 1)),
                                  hr_times(to_later.motion.shift, inverse_depth / to_later.scale));
        if (point.z < 0.1)
            continue;
        float x = (float)(point.x / point.z), y = (float)(point.y / point.z);
        if (x < view.low[0] - radius || x > view.high[0] + radius || y < view.low[1] - radius ||
            y > view.high[1] + radius)
            continue;
        self->matches[i] = seek_near(self->later, x, y, radius, &self->earlier->descriptors[i]);
        expected += is_known || self->matches[i] != HR_NO_MATCH;
    }
    return HR_MIN(expected, self->later->feature_count);
}

static void confirm(comparison *self, hr_revisit *revisit)
{
    const uint32_t found = self->shared_count;
    self->shared_count = HR_MIN(found, ENOUGH_TO_SEEK);
    for (uint32_t i = 0; i < self->shared_count; i++)
        self->shared[i] = self->shared[(uint64_t)i * found / self->shared_count];
    if (!hr_align_keyframes(self->route, self->shared, self->shared_count, &revisit->edge))
        return;
    float radius = (float)(SEARCH_PIXELS / self->route->keyframes->focal);
    uint32_t expected = seek_all(self, &revisit->edge, radius), with_depths = 0;
    self->shared_count = list_pairs(self, false);
    if (self->shared_count < LEAST_AGREEING ||
        !hr_align_keyframes(self->route, self->shared, self->shared_count, &revisit->edge))
        return;
    for (uint32_t i = 0; i < self->shared_count; i++)
        with_depths +=
            self->shared[i].earlier.inverse_depth > 0 && self->shared[i].later.inverse_depth > 0;
    revisit->agreeing = self->shared_count;
    revisit->share = (double)self->shared_count / HR_MAX(expected, self->shared_count);
    revisit->has_scale = self->route->keyframes->is_metric || with_depths >= LEAST_FOR_SCALE;
}

hr_status hr_verify_revisit(const hr_exec *exec, const hr_route *route, uint32_t earlier,
                            uint32_t later, hr_matching matching, hr_revisit *revisit,
                            hr_error *error)
{
    const hr_keyframe *first = &route->keyframes->each[earlier];
    const hr_keyframe *second = &route->keyframes->each[later];
    const size_t room = first->feature_count + 1;
    comparison self = {.route = route,
                       .earlier = first,
                       .later = second,
                       .matches = HR_NEW(int32_t, room),
                       .pairs = HR_NEW(hr_sighting_pair, room),
                       .agrees = HR_NEW(bool, room),
                       .shared = HR_NEW(hr_shared_feature, room)};
    *revisit = (hr_revisit){.edge = {.from = earlier, .to = later, .is_doubtful = true}};
    hr_match_args args = {first->descriptors,    second->descriptors, first->feature_count,
                          second->feature_count, MOST_DISTANCE,       MOST_PERCENT};
    hr_found_motion found = {0};
    hr_status status = HR_OK;
    if (matching == HR_MATCH_NEAR_ROUTE) {
        revisit->edge.measured = (hr_similarity){hr_route_motion(route, earlier, later), 1};
        seek_all(&self, &revisit->edge, DRIFT_RADIUS);
    } else {
        status = hr_match_descriptors(exec, &args, self.matches, error);
    }
    if (status == HR_OK)
        status = find_motion(exec, &self, &found, error);
    if (status == HR_OK && self.shared_count >= LEAST_MATCHES) {
        revisit->edge.measured = (hr_similarity){hr_inverted(&found.motion), 1};
        confirm(&self, revisit);
    }
    free(self.shared);
    free(self.agrees);
    free(self.pairs);
    free(self.matches);
    return status;
}
