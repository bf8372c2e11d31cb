/* The present frame, and keeping up a set of features in it. */
#pragma once

#include "video/slam/follow.h"

/* For frames of that size. `camera` has no baseline unless the right pictures are there. It needs
 * freeing even on failure. */
hr_status hr_view_create(const hr_exec *exec, hr_picture size, hr_camera camera, hr_view *view,
                         hr_error *error);
void hr_view_free(const hr_exec *exec, hr_view *view);

/* Finds and describes some 2.5 corners for each feature that is `wanted`. */
hr_status hr_view_look(const hr_exec *exec, const uint8_t *pixels, hr_picture picture,
                       size_t wanted, hr_view *view, hr_error *error);

/* Thins the features where they have crowded together, and adds corners where there is room. */
void hr_replenish(const hr_view *view, size_t wanted, hr_feature_list *features);

/* Brings the features' looks and disparities up to this frame. */
hr_status hr_refresh(const hr_exec *exec, const hr_view *view, hr_feature_list *features,
                     hr_error *error);
