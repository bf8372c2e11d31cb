/* From a recording's observations to its poses and landmarks, piece by piece. */
#pragma once

#include "video/slam/trail.h"

/* Frames that cannot be located are left without a piece. */
hr_status hr_find_poses(const hr_exec *exec, hr_trail *trail, hr_error *error);
