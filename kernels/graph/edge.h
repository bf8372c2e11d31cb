/* How far an edge is from holding, and how that changes with its poses. */
#pragma once

#include "kernels/graph/graph.h"

/* The squared Mahalanobis distance. */
double hr_edge_misfit(const hr_graph_edge *edge, const hr_similarity *poses, int freedoms);

/* An edge's share of the normal equations; index 0 is `from`, and 1 is `to`. */
typedef struct {
    hr_freedom_matrix own[2];
    hr_freedom_matrix shared; /* rows for `to`, columns for `from` */
    double pull[2][HR_FREEDOMS];
} hr_edge_terms;

void hr_linearise_edge(const hr_graph_edge *edge, const hr_similarity *poses, int freedoms,
                       double weight, hr_edge_terms *terms);
