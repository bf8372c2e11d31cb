/* A patch around each of the earlier keyframe's features is aligned with the later snapshot. */
#include "video/slam/loops/sharpen.h"

#include <stdlib.h>

#include "kernels/slam/features.h"
#include "video/slam/loops/alignment.h"

enum { MOST_PATCHES = 400, LEAST_PATCHES = 30, MARGIN = HR_PATCH_SIDE / 2 };

/* Distances are in the snapshots' pixels. */
static const float LEAST_LIKENESS = 0.85F, MOST_SLIP = 1.5F, SAME_DEPTH_RADIUS = 1.5F;

typedef struct {
    const hr_keyframe *earlier, *later;
    hr_similarity to_later;
    double bend;
    size_t count;
    hr_shared_feature shared[MOST_PATCHES];
    hr_spot spots[MOST_PATCHES];
    hr_look looks[MOST_PATCHES];
    hr_pursuit pursuits[MOST_PATCHES];
    hr_warp found[MOST_PATCHES];
} patches;

static hr_spot spot_of(const hr_snapshot *snapshot, double bend, double x, double y)
{
    const double bent = 1 + bend * (x * x + y * y);
    return (hr_spot){(float)(snapshot->fx * bent * x + snapshot->cx),
                     (float)(snapshot->fy * bent * y + snapshot->cy)};
}

static bool is_inside(const hr_snapshot *snapshot, hr_spot spot)
{
    return spot.x >= MARGIN && spot.x <= (float)(snapshot->width - 1 - MARGIN) &&
           spot.y >= MARGIN && spot.y <= (float)(snapshot->height - 1 - MARGIN);
}

/* Where the later snapshot shows a spot that is `right` and `down` pixels from the feature. */
static hr_spot carry(const patches *self, hr_sighting seen, double right, double down)
{
    const hr_snapshot *from = self->earlier->snapshot;
    hr_vector ray = hr_vector_of(seen.x + right / from->fx, seen.y + down / from->fy, 1);
    hr_vector point =
        hr_plus(hr_rotated(&self->to_later.motion, ray),
                hr_times(self->to_later.motion.shift, seen.inverse_depth / self->to_later.scale));
    return point.z > 0.1
               ? spot_of(self->later->snapshot, self->bend, point.x / point.z, point.y / point.z)
               : (hr_spot){NAN, NAN};
}

static void choose_patches(patches *self, double nearness)
{
    const uint32_t total = self->earlier->feature_count, tried = HR_MIN(total, MOST_PATCHES);
    for (uint32_t i = 0; i < tried; i++) {
        const hr_sighting given = self->earlier->sightings[(uint64_t)i * total / tried];
        hr_sighting seen = given;
        seen.inverse_depth = isnan(given.inverse_depth) ? (float)nearness : given.inverse_depth;
        hr_spot from = spot_of(self->earlier->snapshot, self->bend, seen.x, seen.y),
                to = carry(self, seen, 0, 0);
        if (!is_inside(self->earlier->snapshot, from) || !is_inside(self->later->snapshot, to))
            continue;
        hr_spot right = carry(self, seen, 1, 0), down = carry(self, seen, 0, 1);
        self->pursuits[self->count].guess =
            (hr_warp){to, right.x - to.x, down.x - to.x, right.y - to.y, down.y - to.y, 0};
        self->shared[self->count].earlier = given;
        self->spots[self->count++] = from;
    }
}

/* With the depth of a feature that lies close by. */
static hr_sighting sighting_at(const hr_keyframe *keyframe, double bend, hr_spot spot)
{
    const hr_snapshot *snapshot = keyframe->snapshot;
    const double x = (spot.x - snapshot->cx) / snapshot->fx;
    const double y = (spot.y - snapshot->cy) / snapshot->fy;
    double bent = 1;
    for (int round = 0; round < 4; round++)
        bent = 1 + bend * (x * x + y * y) / (bent * bent);
    hr_sighting made = {(float)(x / bent), (float)(y / bent), NAN};
    float least = SAME_DEPTH_RADIUS / snapshot->fx;
    least *= least;
    for (uint32_t i = 0; i < keyframe->feature_count; i++) {
        float dx = keyframe->sightings[i].x - made.x, dy = keyframe->sightings[i].y - made.y;
        if (dx * dx + dy * dy < least) {
            least = dx * dx + dy * dy;
            made.inverse_depth = keyframe->sightings[i].inverse_depth;
        }
    }
    return made;
}

/* Returns their share. A feature without a depth may have been sought in the wrong place. */
static double keep_found(patches *self)
{
    size_t kept = 0, missed = 0;
    for (size_t i = 0; i < self->count; i++) {
        hr_spot spot = self->found[i].spot, guess = self->pursuits[i].guess.spot;
        if (self->found[i].likeness >= LEAST_LIKENESS && fabsf(spot.x - guess.x) < MOST_SLIP &&
            fabsf(spot.y - guess.y) < MOST_SLIP)
            self->shared[kept++] = (hr_shared_feature){self->shared[i].earlier,
                                                       sighting_at(self->later, self->bend, spot)};
        else
            missed += !isnan(self->shared[i].earlier.inverse_depth);
    }
    self->count = kept;
    return (double)kept / (double)HR_MAX(kept + missed, 1);
}

/* Only level 0 is aligned, so the others need not be smaller. */
static hr_pyramid pyramid_of(const hr_keyframe *keyframe)
{
    hr_pyramid pyramid = {0};
    hr_plane plane = hr_develop_snapshot(keyframe->snapshot);
    for (int level = 0; level < HR_PYRAMID_LEVELS; level++)
        pyramid.levels[level] = plane;
    return pyramid;
}

/* On the host, where the snapshots are: it is too little work to send to a device. */
static hr_status align_patches(const hr_exec *exec, patches *self, hr_error *error)
{
    const hr_exec host = {.pool = exec->pool, .isa = exec->isa};
    const hr_pyramid earlier = pyramid_of(self->earlier), later = pyramid_of(self->later);
    hr_status status = hr_cut_looks(&host, &earlier, self->spots, self->count, self->looks, error);
    for (size_t i = 0; i < self->count; i++)
        self->pursuits[i].look = self->looks[i];
    if (status == HR_OK)
        status = hr_pursue(&host, &later, self->pursuits, self->count, self->found, error);
    free(later.levels[0].pixels);
    free(earlier.levels[0].pixels);
    return status;
}

hr_status hr_sharpen_edge(const hr_exec *exec, const hr_route *route, hr_graph_edge *edge,
                          double *share, hr_error *error)
{
    const hr_keyframe *each = route->keyframes->each;
    *share = 1;
    if (!each[edge->from].snapshot || !each[edge->to].snapshot)
        return HR_OK;
    patches *self = HR_NEW(patches, 1);
    self->earlier = &each[edge->from];
    self->later = &each[edge->to];
    self->to_later = hr_similarity_inverted(&edge->measured);
    self->bend = route->keyframes->bend;
    choose_patches(self, route->nearness[edge->from]);
    hr_status status = align_patches(exec, self, error);
    *share = keep_found(self);
    hr_graph_edge sharper = *edge;
    if (status == HR_OK && self->count >= LEAST_PATCHES &&
        hr_align_keyframes(route, self->shared, self->count, &sharper))
        *edge = sharper;
    free(self);
    return status;
}
