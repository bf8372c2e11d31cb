/* LAS, LAZ and COPC files as tables of points. */
#pragma once

#include "job/source.h"

typedef struct {
    bool halo;
    int units, vertical_units; /* indices into hr_unit_choices; 0 follows the CRS */
} hr_lidar_options;

extern const hr_source hr_source_lidar;
