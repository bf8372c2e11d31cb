/* Tracking a segment's frames, a batch at a time. */
#pragma once

#include "job/step.h"
#include "video/slam/record.h"

typedef struct {
    hr_picture_view pictures;
    hr_camera camera; /* no baseline for one camera */
    size_t features;  /* the most to follow */
    hr_carrying carrying;
} hr_tracking;

/* Fills in a frame for each picture, and adds to `observed`. */
hr_status hr_track_frames(const hr_exec *exec, const hr_tracking *tracking,
                          hr_tracked_frame *frames, hr_observed *observed, hr_error *error);
