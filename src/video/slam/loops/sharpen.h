/* Measuring a revisit again, to a fraction of a pixel, from the keyframes' snapshots. */
#pragma once

#include "video/slam/loops/route.h"

/* Improves the edge of a verified revisit, unless too little of one snapshot is found in the other.
 * `share` is how much is, of what should be; it is 1 if the keyframes have no snapshots. */
hr_status hr_sharpen_edge(const hr_exec *exec, const hr_route *route, hr_graph_edge *edge,
                          double *share, hr_error *error);
