/* A keyframe's picture, kept small. Two keyframes pick their corners apart, and agree on them only
 * to about a pixel; their snapshots give a loop the precision that tracking has. */
#pragma once

#include "kernels/camera.h"
#include "kernels/slam/pyramid.h"

/* Four bits for each grey pixel follow it, and then zeros, up to a whole number of pages. */
typedef struct {
    int32_t width, height;
    float fx, fy, cx, cy;
} hr_snapshot;

typedef struct {
    uint32_t words[256];
} hr_snapshot_page;
typedef HR_LIST(hr_snapshot_page) hr_snapshot_pages;

/* `plane` is where `exec` runs, and `camera` is in its pixels. */
hr_status hr_take_snapshot(const hr_exec *exec, hr_plane plane, const hr_camera *camera,
                           hr_snapshot_pages *pages, hr_error *error);

size_t hr_snapshot_page_count(const hr_snapshot *snapshot);

/* Its pixels, to within a few levels, on the host. The caller frees them. */
hr_plane hr_develop_snapshot(const hr_snapshot *snapshot);
