/* The similarity between two keyframes, by least squares over the features that they share. */
#pragma once

#include "video/slam/loops/route.h"

typedef struct {
    hr_sighting earlier, later;
} hr_shared_feature;

/* Improves `edge->measured` and sets its information, or returns false if the features do not pin
 * it down. A few of them may be wrong. */
bool hr_align_keyframes(const hr_route *route, const hr_shared_feature *features, size_t count,
                        hr_graph_edge *edge);
