/* A gap in tracking that covers a seam. The features from before it and the picture from after it
 * are then in different segments, so both are stored, and meet when the recording is finished. */
#pragma once

#include "video/slam/follow.h"
#include "video/slam/record.h"

/* Each adds to the frame's `gap_pages`; a frame may do one of them. `back` is the rows since the
 * features were seen, and `wanted` is as for hr_view_look. */
void hr_store_gap_start(const hr_feature_list *features, uint32_t back, hr_tracked_frame *frame,
                        hr_snapshot_pages *pages);
hr_status hr_store_gap_end(const hr_exec *exec, const hr_view *view, size_t wanted,
                           hr_tracked_frame *frame, hr_snapshot_pages *pages, hr_error *error);

/* What a frame that had no reference turns out to have seen again. */
typedef struct {
    size_t row, reference;
    HR_LIST(hr_observation) observations; /* to follow its own */
} hr_bridge;
typedef HR_LIST(hr_bridge) hr_bridges;

/* In order of row. They need freeing even on failure. */
hr_status hr_bridge_gaps(const hr_exec *exec, const hr_stored_tracks *stored, hr_bridges *bridges,
                         hr_error *error);
void hr_bridges_free(hr_bridges *bridges);
