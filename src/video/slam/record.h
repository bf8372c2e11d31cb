/* What tracking stores of each frame, for odometry to read when the recording is finished. Nothing
 * in it refers to a segment, so the parts only have to be put end to end. */
#pragma once

#include "base/memory.h"
#include "kernels/slam/match.h"
#include "kernels/slam/ransac.h"
#include "video/slam/loops/snapshot.h"

enum { HR_NO_OBSERVATION = UINT16_MAX, HR_MOST_FEATURES = 4000 };

typedef struct {
    hr_sighting seen;
    uint16_t before; /* the same feature among the observations of the frame's reference */
    /* At a seam: an earlier observation of this frame, under which the next segment follows all
     * but the same spot. */
    uint16_t twin;
} hr_observation;

typedef struct {
    uint32_t observations;
    uint32_t back;      /* rows to its reference, the frame that it was tracked from; 0 for none */
    uint32_t is_key;    /* each observation has a descriptor, and the frame a snapshot */
    uint32_t gap_pages; /* see gap.h */
    float focal;        /* in the pixels that were tracked */
} hr_tracked_frame;

/* Some frames' records end to end. */
typedef struct {
    HR_LIST(hr_observation) observations;
    HR_LIST(hr_descriptor) descriptors;
    hr_snapshot_pages snapshots, gap_pages;
} hr_observed;

/* A whole recording's. */
typedef struct {
    const hr_tracked_frame *frames;
    const hr_observation *observations;
    const hr_descriptor *descriptors; /* must outlast the trail */
    size_t frame_count, observation_count;
    const hr_snapshot_page *snapshots; /* must outlast the trail */
    const hr_snapshot_page *gap_pages;
} hr_stored_tracks;

/* The first of a frame's own observations that is all but at `seen` and not yet `taken`. */
uint16_t hr_find_twin(const hr_camera *camera, const hr_observation *own, size_t count, bool *taken,
                      hr_sighting seen);
