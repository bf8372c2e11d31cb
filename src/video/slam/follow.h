/* Finding an earlier frame's features in the present one. */
#pragma once

#include "base/memory.h"
#include "kernels/camera.h"
#include "kernels/slam/features.h"
#include "kernels/slam/ransac.h"

typedef struct {
    hr_look look; /* level 0 is kept for as long as it fits, so that the feature does not creep */
    hr_descriptor descriptor;
    hr_warp warp;
    hr_spot velocity;
    float disparity; /* NaN if unknown */
    uint32_t age;    /* frames for which it has been followed */
    uint32_t before; /* its index in the frame that it was followed from */
    uint32_t is_new_since_key;
} hr_feature;

/* The oldest come first. */
typedef HR_LIST(hr_feature) hr_feature_list;

/* The present frame. Its corners are in order of strength. */
typedef struct {
    hr_camera camera; /* in the pyramid's pixels; no baseline for one camera */
    hr_pyramid left, right;
    size_t corner_count;
    hr_spot *corners;
    hr_descriptor *descriptors;
} hr_view;

hr_sighting hr_sighting_of(const hr_camera *camera, const hr_feature *feature);

/* Fills the empty `found` with the features that are there again and share a rigid motion with
 * many others. It stays empty if they are too few to rule out chance. */
hr_status hr_follow_features(const hr_exec *exec, const hr_view *view,
                             const hr_feature_list *earlier, hr_feature_list *found,
                             hr_error *error);
