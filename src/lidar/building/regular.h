#pragma once

#include "lidar/building/polygon.h"

/* A simpler outline, whose walls are parallel or square wherever the footprint's nearly are.
 * `spacing` is that of the points behind the footprint. `regular` starts zeroed. */
void hr_regularise(const hr_polygon *footprint, double spacing, hr_polygon *regular);
