/* Takes the detector's jitter out of tracked boxes. */
#pragma once

#include "video/tracker.h"

/* Fits a line in time through each track's boxes within a window of `seconds` around each one.
 * `tracks` run from 0, for none, to `track_count`; a box without a track is copied. */
hr_status hr_smooth_track_boxes(const hr_tracker_input *input, const int32_t *tracks,
                                int32_t track_count, double seconds, float *boxes, hr_error *error);
