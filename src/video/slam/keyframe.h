/* What odometry hands to loop closing, and gets back. */
#pragma once

#include "base/memory.h"
#include "kernels/slam/match.h"
#include "kernels/slam/ransac.h"
#include "video/slam/loops/snapshot.h"

/* A piece is a run of frames that was tracked without a break. Each has a world of its own, which
 * is its first frame's camera, and with one camera a unit of length of its own. */
typedef struct {
    int64_t row;    /* of /frames */
    uint32_t piece; /* from 0, never falling; a number may be skipped */
    hr_rigid pose;  /* camera to the piece's world */
    /* One camera: only turning carried it here from the keyframe before, so nothing ties the unit
     * of length from here on to the earlier one. */
    bool scale_is_guessed;
    uint32_t feature_count;           /* up to the option `features`, 600 by default */
    const hr_descriptor *descriptors; /* for each feature */
    const hr_sighting *sightings;     /* likewise; depths in the piece's unit, some unknown */
    const hr_snapshot *snapshot;      /* may be NULL */
} hr_keyframe;

/* A recording's keyframes, in order. They are three frames or more apart, but for the first of a
 * segment or a piece, so an hour at 10 frames/s has up to some 12,000. Odometry then holds 1 GiB.
 */
typedef struct {
    const hr_keyframe *each;
    size_t count;
    bool is_metric; /* stereo: every piece is in metres, and every `scale` stays 1 */
    double focal;   /* in pixels, to turn tolerances into sightings' units */
    double bend;    /* a snapshot shows a sighting of radius r at r (1 + bend r²) */
} hr_keyframes;

/* Where a keyframe belongs once loops are closed. */
typedef struct {
    uint32_t piece; /* the lowest that its own is linked to, whose first keyframe stays put */
    hr_rigid pose;  /* camera to that piece's world */
    double scale;   /* lengths around the keyframe are to be multiplied by this */
} hr_placement;

/* A place seen again. */
typedef struct {
    uint32_t earlier, later; /* keyframes */
    uint32_t agreeing;       /* features that bear it out */
} hr_loop;
typedef HR_LIST(hr_loop) hr_loops;

/* Finds places that were seen before, in the same piece or another, and optimises the pose graph.
 * `placements` comes with each keyframe's own piece and pose and a scale of 1, and stays so, bit
 * for bit, where there is no loop. All arrays are on the host; `exec` may have a stream. */
hr_status hr_close_loops(const hr_exec *exec, const hr_keyframes *keyframes,
                         hr_placement *placements, hr_loops *loops, hr_error *error);
