/* Straightening a rough polygon: it is cut into walls, the caller moves them, and they are joined.
 * `scale` is the size of the roughness. */
#pragma once

#include "lidar/building/polygon.h"

/* The building lies to its left. */
typedef struct {
    size_t ring;
    size_t first, last;      /* the corners that it stands for; they may go round the ring's end */
    hr_corner middle, along; /* its line; `along` is a unit vector */
    double length;
    bool stays_rough; /* it keeps those corners */
} hr_wall;

/* In order along each ring. */
typedef HR_LIST(hr_wall) hr_walls;

void hr_find_walls(const hr_polygon *rough, double scale, hr_walls *walls);

/* `straight` starts zeroed, and is valid if `rough` is: walls that would spoil it stay rough. */
void hr_join_walls(const hr_polygon *rough, double scale, hr_walls *walls, hr_polygon *straight);
