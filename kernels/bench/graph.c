#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/graph/graph.h"

/* Laps of a circle, a metre a step. Every tenth keyframe sees the first lap again. */
enum { LAP = 1000, LOOP_SPACING = 10 };

/* An item is one number of an edge, so that a million are about an hour's keyframes. */
enum { VALUES_PER_EDGE = sizeof(hr_graph_edge) / sizeof(double), MOST_KEYFRAMES = 20000 };

static hr_graph_edge noisy_edge(uint32_t from, uint32_t to, const hr_similarity *truth,
                                hr_random *random)
{
    hr_graph_edge edge = {.from = from, .to = to, .is_doubtful = to > from + 1};
    double change[HR_FREEDOMS] = {0};
    for (int i = 0; i < HR_RIGID_FREEDOMS; i++) {
        double deviation = i < 3 ? 0.01 : 0.001;
        change[i] = hr_random_between(random, -deviation, deviation);
        edge.information.at[i][i] = 1 / (deviation * deviation);
    }
    edge.measured = hr_similarity_changed(truth, change);
    return edge;
}

static hr_status optimise(const hr_exec *exec, uint32_t count, hr_error *error)
{
    hr_pose_graph graph = {HR_NEW(hr_similarity, count), count, HR_NEW(hr_graph_edge, 2 * count), 0,
                           HR_RIGID_FREEDOMS};
    const hr_similarity still = {hr_no_motion(), 1};
    const hr_similarity step =
        hr_similarity_changed(&still, (double[HR_FREEDOMS]){0, 0, 1, 0, 2 * M_PI / LAP});
    hr_random random = {1};
    graph.poses[0] = still;
    for (uint32_t i = 1; i < count; i++) {
        hr_graph_edge edge = noisy_edge(i - 1, i, &step, &random);
        graph.poses[i] = hr_similarity_composed(&graph.poses[i - 1], &edge.measured);
        graph.edges[graph.edge_count++] = edge;
        if (i >= LAP && i % LOOP_SPACING == 0)
            graph.edges[graph.edge_count++] = noisy_edge(i % LAP, i, &still, &random);
    }
    hr_status status = hr_optimise_graph(exec, &graph, error);
    free(graph.edges);
    free(graph.poses);
    return status;
}

static void make_nothing(void *input, size_t items)
{
    (void)input, (void)items;
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    (void)input, (void)output;
    size_t count = HR_DIVIDE_UP(items, VALUES_PER_EDGE);
    for (size_t first = 0; first < count; first += MOST_KEYFRAMES)
        HR_TRY(optimise(exec, (uint32_t)HR_MIN(count - first, (size_t)MOST_KEYFRAMES), error));
    return HR_OK;
}

const hr_kernel hr_kernel_graph = {
    .name = "graph",
    .items = "values",
    .input_bytes = sizeof(double),
    .make_input = make_nothing,
    .run = run,
};
