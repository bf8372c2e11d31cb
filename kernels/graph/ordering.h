/* An order of elimination that keeps the Cholesky factor of a graph's equations sparse. */
#pragma once

#include "base/memory.h"
#include "kernels/graph/graph.h"

/* Poses go one at a time, that with the fewest neighbours first, until those left nearly all touch
 * each other. These are the core, which takes the last places. */
typedef struct {
    uint32_t count, sparse_count;
    uint32_t *place_of; /* for each pose */
    size_t *starts;     /* in `rows`, for each place before the core and one more */
    /* For each such place, that place and then the later ones that it touches, rising. */
    HR_LIST(uint32_t) rows;
} hr_ordering;

hr_ordering hr_order_graph(const hr_pose_graph *graph);
void hr_ordering_free(hr_ordering *ordering);
