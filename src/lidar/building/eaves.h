#pragma once

#include "lidar/building/roof.h"

/* The z of the main roof's lower edge. The roof has at least one facet. */
double hr_eave_level(const hr_plan_view *view, const hr_roof *roof, hr_ring outline);
