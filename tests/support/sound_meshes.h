/* What a solved mesh must be, checked by brute force. */
#pragma once

#include "lidar/building/building.h"

double volume_of(const hr_mesh *mesh);

/* One closed manifold that faces outward, with no faces that cross or have no area. */
void assert_is_sound(const hr_mesh *mesh);
