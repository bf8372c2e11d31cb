/* Optimising a sparse graph of poses that are tied by measured motions. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "kernels/exec.h"
#include "kernels/graph/similarity.h"

typedef struct {
    uint32_t from, to;      /* two different poses */
    hr_similarity measured; /* `to`, as `from` sees it */
    /* The inverse covariance of a change of `measured`. That of a trusted edge is positive
     * definite. */
    hr_freedom_matrix information;
    bool is_doubtful; /* it may be quite wrong */
    bool is_rejected; /* set for a doubtful one that the others contradict; it then has no effect */
} hr_graph_edge;

typedef struct {
    hr_similarity *poses;
    uint32_t pose_count;
    hr_graph_edge *edges;
    size_t edge_count;
    int freedoms; /* HR_RIGID_FREEDOMS, which leaves every scale as it is, or HR_FREEDOMS */
} hr_pose_graph;

/* Moves the poses, but for the first of each connected part. They should start where the trusted
 * edges put them: a doubtful edge takes hold only if those can give way to it within some six
 * deviations, or more where several agree. All arrays are on the host, even with a stream. */
hr_status hr_optimise_graph(const hr_exec *exec, const hr_pose_graph *graph, hr_error *error);

/* Gives each pose the first pose of its connected part, without the rejected edges. */
void hr_find_graph_parts(const hr_pose_graph *graph, uint32_t *firsts);
