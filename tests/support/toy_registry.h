/* Sources and steps that only describe themselves, for testing what a job works out from them.
 *
 *   cloud: position, xyz, colour, intensity    scans: sweep
 *   shape:  position -> normal, planarity, axes (on request)       reach: radius
 *   floor:  position, intensity -> height, low (never kept)        reach: window
 *   label:  normal, height -> class                                reach: radius
 *   relief: position -> height
 *   sweeps: sweep -> speed
 *   totals: every kept field, over the whole pipeline */
#pragma once

#include "job/registry.h"

typedef struct {
    int k;
    double radius;
    hr_point_option viewpoint;
    int solver;
    bool axes;
    char *model;
} toy_shape_options;

extern const hr_registry toy_registry;
