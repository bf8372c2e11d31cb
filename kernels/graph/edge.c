#include "kernels/graph/edge.h"

/* The residual is zero where the edge holds, and near there it is the change of `measured`. */
typedef struct {
    hr_similarity seen, excess;
    hr_quaternion turn;
    double residual[HR_FREEDOMS];
} discrepancy;

static discrepancy compare(const hr_graph_edge *edge, const hr_similarity *poses)
{
    hr_similarity seen = hr_similarity_between(&poses[edge->from], &poses[edge->to]);
    hr_similarity excess = hr_similarity_between(&edge->measured, &seen);
    hr_quaternion turn = hr_quaternion_of(&excess.motion);
    hr_vector shift = excess.motion.shift, angle = hr_times(turn.axis, 2);
    double growth = (excess.scale - 1) / sqrt(excess.scale);
    return (discrepancy){
        seen, excess, turn, {shift.x, shift.y, shift.z, angle.x, angle.y, angle.z, growth}};
}

double hr_edge_misfit(const hr_graph_edge *edge, const hr_similarity *poses, int freedoms)
{
    discrepancy found = compare(edge, poses);
    double sum = 0;
    for (int i = 0; i < freedoms; i++)
        for (int j = 0; j < freedoms; j++)
            sum += found.residual[i] * edge->information.at[i][j] * found.residual[j];
    return sum;
}

/* Of the residual, by a change of `to`. */
static hr_freedom_matrix slopes_of(const discrepancy *found)
{
    hr_freedom_matrix slopes = {0};
    const double scale = found->excess.scale, w = found->turn.w;
    const hr_vector v = found->turn.axis;
    const hr_vector turning[3] = {{w, -v.z, v.y}, {v.z, w, -v.x}, {-v.y, v.x, w}};
    for (int row = 0; row < 6; row++) {
        hr_vector values =
            row < 3 ? hr_times(found->excess.motion.rotation[row], scale) : turning[row - 3];
        double *at = slopes.at[row] + row / 3 * 3;
        at[0] = values.x, at[1] = values.y, at[2] = values.z;
    }
    slopes.at[6][6] = (scale + 1) / (2 * sqrt(scale));
    return slopes;
}

/* factor × aᵀ b, over the first `freedoms` rows. */
static hr_freedom_matrix product(const hr_freedom_matrix *a, const hr_freedom_matrix *b,
                                 int freedoms, double factor)
{
    hr_freedom_matrix made = {0};
    for (int i = 0; i < freedoms; i++)
        for (int k = 0; k < freedoms; k++)
            for (int j = 0; j < HR_FREEDOMS; j++)
                made.at[i][j] += factor * a->at[k][i] * b->at[k][j];
    return made;
}

void hr_linearise_edge(const hr_graph_edge *edge, const hr_similarity *poses, int freedoms,
                       double weight, hr_edge_terms *terms)
{
    discrepancy found = compare(edge, poses);
    hr_freedom_matrix slopes = slopes_of(&found);
    hr_freedom_matrix weighted = product(&edge->information, &slopes, freedoms, weight);
    /* A change of `from` acts as minus this times it would on `to`. */
    hr_similarity back = hr_similarity_inverted(&found.seen);
    hr_freedom_matrix carried = hr_similarity_adjoint(&back);
    terms->own[1] = product(&slopes, &weighted, freedoms, 1);
    terms->shared = product(&terms->own[1], &carried, freedoms, -1);
    terms->own[0] = product(&carried, &terms->shared, freedoms, -1);
    for (int i = 0; i < freedoms; i++) {
        terms->pull[1][i] = 0;
        for (int k = 0; k < freedoms; k++)
            terms->pull[1][i] -= weighted.at[k][i] * found.residual[k];
    }
    for (int i = 0; i < freedoms; i++) {
        terms->pull[0][i] = 0;
        for (int k = 0; k < freedoms; k++)
            terms->pull[0][i] -= carried.at[k][i] * terms->pull[1][k];
    }
}
