#include "video/slam/trail.h"

#include <stdlib.h>
#include <string.h>

#include "base/order.h"

/* What a fair calibration leaves: some pixels at the edge of a wide picture. */
static const double USUAL_BEND = 0.01;

/* A feature that goes on across a seam does so from its twin, a pixel or so away. The same offset
 * is added to all that follow, so that they stay on the landmark. */
static void link_observation(const hr_trail_frame *frame, hr_observation observation, size_t own,
                             hr_trail *trail)
{
    hr_sighting *seen = &trail->sightings[own];
    *seen = observation.seen;
    trail->landmark_of[own] = HR_NO_LANDMARK;
    if (observation.before == HR_NO_OBSERVATION)
        return;
    const hr_trail_frame *reference = &trail->frames[frame->reference];
    size_t before = reference->first + observation.before;
    seen->x += trail->sightings[before].x - reference->observations[observation.before].seen.x;
    seen->y += trail->sightings[before].y - reference->observations[observation.before].seen.y;
    if (trail->landmark_of[before] == HR_NO_LANDMARK)
        trail->landmark_of[before] = (uint32_t)trail->landmark_count++;
    size_t heir = observation.twin == HR_NO_OBSERVATION ? own : frame->first + observation.twin;
    trail->landmark_of[heir] = trail->landmark_of[before];
    trail->sightings[heir] = *seen;
}

static void link_frames(const hr_stored_tracks *stored, const hr_bridges *bridges, hr_trail *trail)
{
    const hr_observation *observations = stored->observations;
    const hr_descriptor *descriptors = stored->descriptors;
    const hr_snapshot_page *pages = stored->snapshots;
    for (size_t row = 0, first = 0, crossed = 0; row < trail->frame_count; row++) {
        hr_tracked_frame record = stored->frames[row];
        hr_bridge bridge = {row, row - record.back, {0}};
        if (crossed < bridges->count && bridges->items[crossed].row == row)
            bridge = bridges->items[crossed++];
        hr_trail_frame *frame = &trail->frames[row];
        *frame = (hr_trail_frame){first,
                                  record.observations + bridge.observations.count,
                                  observations,
                                  bridge.reference,
                                  record.is_key ? descriptors : NULL,
                                  record.observations,
                                  .piece = HR_NO_PIECE};
        for (size_t i = 0; i < frame->own_count; i++)
            link_observation(frame, *observations++, first++, trail);
        for (size_t i = 0; i < bridge.observations.count; i++)
            link_observation(frame, bridge.observations.items[i], first++, trail);
        if (record.is_key) {
            descriptors += frame->own_count;
            frame->snapshot = (const hr_snapshot *)pages;
            pages += hr_snapshot_page_count(frame->snapshot);
        }
    }
}

hr_status hr_trail_make(const hr_stored_tracks *stored, const hr_bridges *bridges, double baseline,
                        hr_trail *trail, hr_error *error)
{
    size_t count = stored->observation_count;
    for (size_t i = 0; i < bridges->count; i++)
        count += bridges->items[i].observations.count;
    *trail = (hr_trail){{stored->frames[0].focal, baseline, 0, 1 / (USUAL_BEND * USUAL_BEND)},
                        .frame_count = stored->frame_count};
    if (count >= HR_NO_LANDMARK)
        return HR_FAIL(error, HR_BAD_INPUT, "it is too long; split it, or lower `fps`");
    trail->frames = hr_alloc_data(stored->frame_count, sizeof *trail->frames, error);
    trail->sightings = hr_alloc_data(count, sizeof *trail->sightings, error);
    trail->landmark_of = hr_alloc_data(count, sizeof *trail->landmark_of, error);
    if (!trail->frames || !trail->sightings || !trail->landmark_of)
        return HR_NO_MEMORY;
    link_frames(stored, bridges, trail);
    trail->landmarks = hr_alloc_data(trail->landmark_count, sizeof *trail->landmarks, error);
    if (!trail->landmarks)
        return HR_NO_MEMORY;
    memset(trail->landmarks, 0, trail->landmark_count * sizeof *trail->landmarks);
    return HR_OK;
}

void hr_trail_free(hr_trail *trail)
{
    free(trail->frames);
    free(trail->sightings);
    free(trail->landmark_of);
    free(trail->landmarks);
}

/* A landmark and its copy name each other in `slot`. */
static void point_at_copies(hr_trail *trail, size_t first, size_t end, size_t first_copy)
{
    for (uint32_t *index = trail->landmark_of + first; index < trail->landmark_of + end; index++) {
        uint32_t copy = *index == HR_NO_LANDMARK ? 0 : trail->landmarks[*index].slot;
        if (copy >= first_copy && copy < trail->landmark_count &&
            trail->landmarks[copy].slot == *index)
            *index = copy;
    }
}

void hr_renew_landmarks(hr_trail *trail, size_t row)
{
    const hr_trail_frame *frame = &trail->frames[row];
    const size_t first_copy = trail->landmark_count;
    size_t oldest = row;
    trail->landmarks = hr_must(
        realloc(trail->landmarks, (first_copy + frame->count + 1) * sizeof *trail->landmarks));
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        uint32_t index = trail->landmark_of[i];
        if (index == HR_NO_LANDMARK || trail->landmarks[index].views == 0)
            continue;
        hr_landmark *copy = &trail->landmarks[trail->landmark_count];
        *copy = trail->landmarks[index];
        copy->slot = index;
        oldest = HR_MIN(oldest, copy->row);
        trail->landmarks[index] = (hr_landmark){.slot = (uint32_t)trail->landmark_count++};
    }
    point_at_copies(trail, trail->frames[oldest].first, frame->first, first_copy);
}

hr_rigid hr_trail_pose(const hr_trail *trail, size_t row)
{
    const hr_trail_frame *frame = &trail->frames[row];
    return frame->node == row ? frame->pose
                              : hr_composed(&frame->pose, &trail->frames[frame->node].pose);
}

hr_landmark *hr_landmark_at(const hr_trail *trail, size_t sighting)
{
    uint32_t index = trail->landmark_of[sighting];
    hr_landmark *landmark = index == HR_NO_LANDMARK ? NULL : &trail->landmarks[index];
    return landmark && landmark->views > 0 && !landmark->is_bad ? landmark : NULL;
}

size_t hr_count_in_view(const hr_trail *trail, size_t row)
{
    const hr_trail_frame *frame = &trail->frames[row];
    size_t count = 0;
    for (size_t i = frame->first; i < frame->first + frame->count; i++)
        count += hr_landmark_at(trail, i) != NULL;
    return count;
}

hr_point hr_point_of(const hr_landmark *landmark)
{
    const float *o = landmark->origin, *d = landmark->direction;
    return (hr_point){{o[0], o[1], o[2]}, {d[0], d[1], d[2]}, landmark->nearness, landmark->spread};
}

void hr_set_point(hr_landmark *landmark, const hr_point *point)
{
    hr_vector o = point->origin, d = point->direction;
    memcpy(landmark->origin, (float[]){(float)o.x, (float)o.y, (float)o.z}, sizeof(float[3]));
    memcpy(landmark->direction, (float[]){(float)d.x, (float)d.y, (float)d.z}, sizeof(float[3]));
    landmark->nearness = (float)point->nearness;
    landmark->spread = (float)point->spread;
}

hr_point hr_point_along(const hr_rigid *pose, hr_sighting seen)
{
    hr_vector ray = hr_vector_of(seen.x, seen.y, 1);
    return (hr_point){hr_inverted(pose).shift, hr_rotated_back(pose, hr_unit(ray)),
                      seen.inverse_depth / hr_length(ray), 0};
}

static void gather_view(const hr_trail *trail, size_t row, int view, hr_bundle *bundle)
{
    const hr_trail_frame *frame = &trail->frames[row];
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        hr_landmark *landmark = hr_landmark_at(trail, i);
        if (!landmark || landmark->row > row)
            continue;
        uint32_t index = trail->landmark_of[i];
        if (landmark->slot >= bundle->count || bundle->points[landmark->slot].landmark != index) {
            if (view < bundle->fixed)
                continue;
            landmark->slot = (uint32_t)bundle->count++;
            hr_bundle_point *added = &bundle->points[landmark->slot];
            *added = (hr_bundle_point){hr_point_of(landmark), .landmark = index};
            for (int other = 0; other < HR_MOST_VIEWS; other++)
                added->seen[other].x = NAN;
        }
        bundle->points[landmark->slot].seen[view] = trail->sightings[i];
    }
}

hr_bundle hr_gather_bundle(const hr_trail *trail, const size_t *rows, int views, int fixed)
{
    size_t most = 0, left = 0;
    for (int view = fixed; view < views; view++)
        most += trail->frames[rows[view]].count;
    hr_bundle bundle = {trail->optics, views, fixed, .points = HR_NEW(hr_bundle_point, most)};
    for (int view = views - 1; view >= 0; view--) {
        bundle.poses[view] = hr_trail_pose(trail, rows[view]);
        gather_view(trail, rows[view], view, &bundle);
    }
    for (size_t i = 0; i < bundle.count; i++) {
        int seen = 0;
        for (int view = 0; view < views; view++)
            seen += !isnan(bundle.points[i].seen[view].x);
        if (seen > 1)
            bundle.points[left++] = bundle.points[i];
    }
    bundle.count = left;
    return bundle;
}

double hr_percentile(double *values, size_t count, size_t percent)
{
    qsort(values, count, sizeof *values, hr_order_doubles);
    return count > 0 ? values[count * percent / 100] : 0;
}
