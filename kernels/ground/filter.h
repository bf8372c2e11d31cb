/* The order of the passes that make one patch of terrain. */
#pragma once

#include "kernels/ground/ground.h"

typedef struct {
    const double *positions; /* on the host, as are the classes */
    const uint8_t *classes;
    size_t rows;
    hr_cells cells; /* hold them all */
} hr_ground_points;

/* Cells, from a facet to the farthest point that it depends on. */
int hr_filter_reach(const hr_ground_settings *settings);

/* Beyond the points' cells by more than this there are no facets. */
enum { HR_FILTER_OVERHANG = 2 };

/* Sets the facets of the patch's cells, which lie within that overhang. */
hr_status hr_filter_patch(const hr_exec *exec, const hr_ground_settings *settings,
                          const hr_ground_points *points, const hr_terrain_patch *patch,
                          hr_error *error);
