#pragma once

#include "lidar/building/roof.h"

/* `footprint` starts zeroed, and is the caller's to free even on failure. */
hr_status hr_trace_footprint(const hr_plan_view *view, const hr_roof *roof, hr_polygon *footprint,
                             hr_error *error);
