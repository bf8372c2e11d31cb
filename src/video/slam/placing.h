/* Carrying what loop closing does to the keyframes over to every frame and landmark. */
#pragma once

#include "video/slam/keyframe.h"
#include "video/slam/trail.h"

typedef struct {
    const hr_trail *trail;
    HR_LIST(hr_keyframe) keyframes;
    hr_placement *placements;
    hr_loops loops;
    int32_t *numbers; /* for each piece that is left, counting from 0 without gaps */
} hr_placing;

/* Gives the keyframes' sightings their landmarks' depths, and takes the lens's bend out of them. It
 * needs freeing even on failure. */
hr_status hr_place_keyframes(const hr_exec *exec, hr_trail *trail, bool closes_loops,
                             hr_placing *placing, hr_error *error);
void hr_placing_free(hr_placing *placing);

/* For a frame that has a piece: its final piece and pose, and the scale around it. */
hr_placement hr_place_frame(const hr_placing *placing, size_t row);

/* Whether the landmark is sure enough for the map. */
bool hr_is_on_map(const hr_trail *trail, const hr_landmark *landmark);
hr_vector hr_place_landmark(const hr_placing *placing, const hr_landmark *landmark, int32_t *piece);
