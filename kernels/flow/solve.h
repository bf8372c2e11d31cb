/* The order of flow's passes and the planes that they use, for the CPU and the device alike. */
#pragma once

#include "kernels/flow/flow.h"
#include "kernels/flow/pass.h"

enum { HR_FLOW_MOST_LEVELS = 16 };

/* Level 0 is the picture, and each next one is half its size. Places are in floats. */
typedef struct {
    int levels;
    int searched; /* the finest level that gets the whole method */
    int finest;   /* that is worked on at all; those below are only enlarged to */
    hr_flow_size sizes[HR_FLOW_MOST_LEVELS];
    size_t image_at[HR_FLOW_MOST_LEVELS], packed_at[HR_FLOW_MOST_LEVELS]; /* in a frame's memory */
    size_t frame_floats;
    size_t flow_at[HR_FLOW_MOST_LEVELS], scratch_at; /* in a pair's memory */
    size_t pair_floats;
} hr_flow_layout;

hr_flow_layout hr_flow_layout_for(int width, int height, hr_flow_quality quality);

/* After a failure, which only a device can have, further passes do nothing. */
typedef struct {
    hr_exec exec;
    const hr_flow_layout *layout;
    hr_flow_group group; /* one on the CPU */
    hr_status status;
    hr_error *error;
} hr_flow_solver;

/* Makes the pyramids of the group's frames, which lie at these places in `pixels`. `pair` is a
 * pair's memory, to work in. */
void hr_flow_prepare(hr_flow_solver *solver, const uint8_t *pixels, const hr_picture *pictures,
                     float *frame, float *pair);

/* Either result may be NULL. */
void hr_flow_solve(hr_flow_solver *solver, const float *earlier, const float *later, float *pair,
                   float *fields, double *magnitudes);
