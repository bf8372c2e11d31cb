/* Dense optical flow between consecutive frames. docs/flow.md describes the method. */
#pragma once

#include "base/scratch.h"
#include "kernels/pictures.h"

/* The finest level that is searched has a quarter, half or all of the picture's width. */
typedef enum { HR_FLOW_FAST, HR_FLOW_MEDIUM, HR_FLOW_FINE } hr_flow_quality;

/* For each picture, the flow from the one before: height x width x (x, y) in `fields`, on the
 * earlier picture's pixels, and the mean of its length in `magnitudes`. Either may be NULL. Both
 * are NaN for a first picture without a previous one. All pictures must have one size. */
hr_status hr_flow(const hr_exec *exec, const hr_picture_view *pictures, hr_flow_quality quality,
                  hr_scratch *scratch, float *fields, double *magnitudes, hr_error *error);
