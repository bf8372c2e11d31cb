/* Gauss-Newton steps, with Cauchy's weights on the doubtful edges. Such an edge pulls with a force
 * that falls as its misfit grows, so it takes hold if the rest gives way easily, and not otherwise.
 */
#include "kernels/graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/graph/edge.h"
#include "kernels/graph/sparse.h"

static const double HALF_WEIGHT_MISFIT = 9, REJECTED_MISFIT = 200;
static const double LEAST_GAIN = 1e-4, LEAST_RELATIVE_GAIN = 1e-5;
static const double FIRST_DAMPING = 1e-14, MOST_DAMPING = 1e-2;
enum { MOST_STEPS = 100, MOST_HALVINGS = 12 };

typedef struct {
    const hr_exec *exec;
    const hr_pose_graph *graph;
    hr_block_system system;
    uint32_t *firsts; /* of the parts; these poses are held */
    double *weights;
    hr_similarity *trial;
} optimiser;

static uint32_t first_of(uint32_t *firsts, uint32_t pose)
{
    while (firsts[pose] != pose)
        pose = firsts[pose] = firsts[firsts[pose]];
    return pose;
}

void hr_find_graph_parts(const hr_pose_graph *graph, uint32_t *firsts)
{
    for (uint32_t pose = 0; pose < graph->pose_count; pose++)
        firsts[pose] = pose;
    for (size_t i = 0; i < graph->edge_count; i++) {
        const hr_graph_edge *edge = &graph->edges[i];
        uint32_t a = first_of(firsts, edge->from), b = first_of(firsts, edge->to);
        if (!edge->is_rejected)
            firsts[HR_MAX(a, b)] = HR_MIN(a, b);
    }
    for (uint32_t pose = 0; pose < graph->pose_count; pose++)
        firsts[pose] = firsts[firsts[pose]];
}

/* Returns the cost at the new weights. */
static double reweigh(optimiser *self)
{
    const hr_pose_graph *graph = self->graph;
    double cost = 0;
    for (size_t i = 0; i < graph->edge_count; i++) {
        const hr_graph_edge *edge = &graph->edges[i];
        double misfit = hr_edge_misfit(edge, graph->poses, graph->freedoms);
        double doubt = edge->is_doubtful ? misfit / HALF_WEIGHT_MISFIT : 0;
        self->weights[i] = edge->is_rejected ? 0 : 1 / (1 + doubt);
        cost += self->weights[i] * misfit;
    }
    return cost;
}

static void add_edge(optimiser *self, const hr_graph_edge *edge, double weight)
{
    hr_edge_terms terms;
    hr_linearise_edge(edge, self->graph->poses, self->graph->freedoms, weight, &terms);
    const uint32_t ends[2] = {edge->from, edge->to};
    int free_ends = 0;
    for (int end = 0; end < 2; end++) {
        if (self->firsts[ends[end]] == ends[end])
            continue;
        free_ends++;
        hr_block_system_add(&self->system, ends[end], ends[end], &terms.own[end]);
        double *values = hr_block_system_values(&self->system, ends[end]);
        for (int i = 0; i < self->graph->freedoms; i++)
            values[i] += terms.pull[end][i];
    }
    if (free_ends == 2)
        hr_block_system_add(&self->system, edge->to, edge->from, &terms.shared);
}

static void assemble(optimiser *self)
{
    hr_freedom_matrix identity = {0};
    for (int i = 0; i < HR_FREEDOMS; i++)
        identity.at[i][i] = 1;
    hr_block_system_clear(&self->system);
    for (uint32_t pose = 0; pose < self->graph->pose_count; pose++)
        if (self->firsts[pose] == pose)
            hr_block_system_add(&self->system, pose, pose, &identity);
    for (size_t i = 0; i < self->graph->edge_count; i++)
        if (self->weights[i] > 0)
            add_edge(self, &self->graph->edges[i], self->weights[i]);
}

/* A very long chain is so pliant that rounding can make its equations indefinite. */
static hr_status find_step(optimiser *self, double *damping, hr_error *error)
{
    while (*damping <= MOST_DAMPING) {
        bool is_solved = false;
        assemble(self);
        HR_TRY(hr_block_system_solve(self->exec, &self->system, *damping, &is_solved, error));
        if (is_solved)
            return HR_OK;
        *damping = HR_MAX(FIRST_DAMPING, 100 * *damping);
    }
    return HR_FAIL(error, HR_BAD_INPUT, "the pose graph of %u keyframes has no solution",
                   self->graph->pose_count);
}

/* Returns the cost after that part of the step. */
static double try_step(optimiser *self, double part)
{
    const hr_pose_graph *graph = self->graph;
    for (uint32_t pose = 0; pose < graph->pose_count; pose++) {
        const double *step = hr_block_system_values(&self->system, pose);
        double change[HR_FREEDOMS] = {0};
        for (int i = 0; i < graph->freedoms; i++)
            change[i] = part * step[i];
        self->trial[pose] = self->firsts[pose] == pose
                                ? graph->poses[pose]
                                : hr_similarity_changed(&graph->poses[pose], change);
    }
    double cost = 0;
    for (size_t i = 0; i < graph->edge_count; i++)
        cost += self->weights[i] * hr_edge_misfit(&graph->edges[i], self->trial, graph->freedoms);
    return cost;
}

/* Takes as much of the step as lowers the cost, and returns by how much. */
static double take_step(optimiser *self, double cost)
{
    for (int halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        double gain = cost - try_step(self, 1.0 / (1 << halvings));
        if (gain > 0) {
            memcpy(self->graph->poses, self->trial, self->graph->pose_count * sizeof *self->trial);
            return gain;
        }
    }
    return 0;
}

static hr_status descend(optimiser *self, hr_error *error)
{
    hr_find_graph_parts(self->graph, self->firsts);
    double damping = 0;
    for (int step = 0; step < MOST_STEPS; step++) {
        double cost = reweigh(self);
        HR_TRY(find_step(self, &damping, error));
        if (take_step(self, cost) < LEAST_GAIN + LEAST_RELATIVE_GAIN * cost)
            break;
    }
    return HR_OK;
}

static bool reject_misfits(const hr_pose_graph *graph)
{
    bool has_rejected = false;
    for (hr_graph_edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++)
        if (edge->is_doubtful && !edge->is_rejected &&
            !(hr_edge_misfit(edge, graph->poses, graph->freedoms) <= REJECTED_MISFIT))
            has_rejected = edge->is_rejected = true;
    return has_rejected;
}

hr_status hr_optimise_graph(const hr_exec *exec, const hr_pose_graph *graph, hr_error *error)
{
    if (graph->edge_count == 0)
        return HR_OK;
    optimiser self = {.exec = exec,
                      .graph = graph,
                      .firsts = HR_NEW(uint32_t, graph->pose_count),
                      .weights = HR_NEW(double, graph->edge_count),
                      .trial = HR_NEW(hr_similarity, graph->pose_count)};
    hr_status status = hr_block_system_open(&self.system, graph, error);
    if (status == HR_OK)
        status = descend(&self, error);
    if (status == HR_OK && reject_misfits(graph))
        status = descend(&self, error);
    hr_block_system_close(&self.system);
    free(self.trial);
    free(self.weights);
    free(self.firsts);
    return status;
}
