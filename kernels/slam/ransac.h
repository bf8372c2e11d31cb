/* The motion of a camera between two views, from pairs of sightings of which many may be wrong. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/slam/rigid.h"

/* A point as one camera sees it: it lies at (x, y, 1) / inverse_depth. */
typedef struct {
    float x, y;
    float inverse_depth; /* about 0 for the far distance; NaN if unknown */
} hr_sighting;

typedef struct {
    hr_sighting first;
    float x, y;      /* in the second view */
    uint32_t weight; /* its vote, 1 to 16 */
} hr_sighting_pair;

typedef enum {
    HR_MOTION_ROTATION, /* no shift; depths are ignored */
    HR_MOTION_EPIPOLAR, /* a shift of length 1; depths are ignored */
    HR_MOTION_RIGID,    /* the shift is in the unit of the depths, which must all be known */
} hr_motion_model;

typedef struct {
    hr_motion_model model;
    const hr_sighting_pair *pairs;
    uint32_t count;
    uint32_t trials;
    uint64_t seed;
    float tolerance; /* in x and y: pixels over the focal length */
    hr_rigid guess;  /* where each trial starts; it may be some 45 degrees out */
} hr_motion_search;

typedef struct {
    hr_rigid motion;   /* takes points from the first camera's frame to the second's */
    uint32_t agreeing; /* pairs; 0 if no motion was found */
} hr_found_motion;

/* RANSAC, and then least squares over the pairs that agree. `agrees` gets a flag for each pair. All
 * arrays are on the host, even with a stream. */
hr_status hr_find_motion(const hr_exec *exec, const hr_motion_search *search,
                         hr_found_motion *found, bool *agrees, hr_error *error);
