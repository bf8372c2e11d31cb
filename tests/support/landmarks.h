/* Keyframes as odometry would give them, without pictures: sightings of scattered landmarks from
 * known poses, with noise and drift. */
#pragma once

#include "video/slam/keyframe.h"

typedef struct {
    size_t count;
    double distance, turn; /* as for hr_scene_path; a turn of 720 is two laps */
    bool is_metric;
    uint32_t features;  /* at most, in a keyframe */
    double yaw_drift;   /* radians a metre */
    double scale_drift; /* a part a metre, for one camera */
    int repeat;         /* the world repeats every so many metres, or 0 */
    size_t breaks[4];   /* keyframes that start a new piece, up to the first 0 */
} journey_plan;

typedef struct {
    hr_keyframes keyframes;
    hr_keyframe *each;
    hr_rigid *truth;
    hr_placement *placements; /* odometry's own, until loops are closed */
    hr_loops loops;
} journey;

journey journey_make(journey_plan plan);
void journey_free(journey *made);

/* From a keyframe's placement to its true position, in metres. */
double journey_error(const journey *made, size_t keyframe);
