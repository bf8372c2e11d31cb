/* Which vertices of a plan view the footprint covers. */
#pragma once

#include "lidar/building/plan_view.h"

/* Sets a flag for each vertex, posts included. Those set are joined by edges: parts that lie apart
 * are linked by the shortest way, and specks and lines of single points are left out. */
hr_status hr_choose_region(const hr_plan_view *view, uint8_t *is_covered, hr_error *error);
