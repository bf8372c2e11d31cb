#include "video/slam/loops/route.h"

#include <stdlib.h>

#include "kernels/graph/edge.h"
#include "kernels/slam/cholesky.h"

/* Deviations of one step between keyframes. They are several times what odometry achieves, as they
 * must also cover a poor calibration, whose errors add up faster than chance ones do. */
static const double SHIFT_PER_LENGTH = 0.03, SHIFT_PER_DEPTH = 0.002;
static const double LEAST_TURN = 0.002, TURN_PER_TURN = 0.025;
static const double ONE_CAMERA_FACTOR = 1.5, GROWTH = 0.03, GUESSED_GROWTH = 1;

/* To count as a return, the view must have been this far from the present one. */
static const double LEAST_EXCURSION = 0.15, EXCURSION_PER_CHANGE = 2;
enum { EXCURSION_SAMPLES = 48 };

double hr_median_of(double *values, size_t count)
{
    const ptrdiff_t middle = (ptrdiff_t)count / 2;
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        double pivot = values[middle];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                double kept = values[i];
                values[i++] = values[j];
                values[j--] = kept;
            }
        }
        low = j < middle ? i : low;
        high = i > middle ? j : high;
    }
    return values[middle];
}

static double nearness_of(const hr_keyframe *keyframe, double otherwise)
{
    double *known = HR_NEW(double, keyframe->feature_count + 1);
    size_t count = 0;
    for (uint32_t i = 0; i < keyframe->feature_count; i++)
        if (keyframe->sightings[i].inverse_depth > 0)
            known[count++] = keyframe->sightings[i].inverse_depth;
    double median = count > 0 ? hr_median_of(known, count) : otherwise;
    free(known);
    return median;
}

hr_rigid hr_route_motion(const hr_route *route, uint32_t from, uint32_t to)
{
    hr_rigid back = hr_inverted(&route->keyframes->each[from].pose);
    return hr_composed(&back, &route->keyframes->each[to].pose);
}

hr_graph_edge hr_route_step(const hr_route *route, uint32_t keyframe)
{
    hr_rigid motion = hr_route_motion(route, keyframe - 1, keyframe);
    hr_graph_edge edge = {.from = keyframe - 1, .to = keyframe, .measured = {motion, 1}};
    bool is_guessed = route->keyframes->each[keyframe].scale_is_guessed;
    double factor = route->keyframes->is_metric ? 1 : ONE_CAMERA_FACTOR;
    double shift = factor * (SHIFT_PER_LENGTH * hr_length(motion.shift) +
                             (is_guessed ? 20 : 1) * SHIFT_PER_DEPTH / route->nearness[keyframe]);
    double turn = factor * (LEAST_TURN + TURN_PER_TURN * hr_chord_of(&motion));
    for (int i = 0; i < HR_FREEDOMS; i++) {
        double deviation = i < 3 ? shift : i < 6 ? turn : is_guessed ? GUESSED_GROWTH : GROWTH;
        edge.information.at[i][i] = 1 / (deviation * deviation);
    }
    return edge;
}

/* Adds a covariance in the frame of `pose`, as it is in the frame outside. */
static void add_carried(hr_freedom_matrix *sum, const hr_freedom_matrix *covariance,
                        const hr_similarity *pose, int freedoms)
{
    hr_freedom_matrix adjoint = hr_similarity_adjoint(pose), half = {0};
    for (int i = 0; i < freedoms; i++)
        for (int j = 0; j < freedoms; j++)
            for (int k = 0; k < freedoms; k++)
                half.at[i][j] += adjoint.at[i][k] * covariance->at[k][j];
    for (int i = 0; i < freedoms; i++)
        for (int j = 0; j < freedoms; j++)
            for (int k = 0; k < freedoms; k++)
                sum->at[i][j] += half.at[i][k] * adjoint.at[j][k];
}

hr_route hr_route_of(const hr_keyframes *keyframes)
{
    hr_route route = {keyframes, keyframes->is_metric ? HR_RIGID_FREEDOMS : HR_FREEDOMS,
                      HR_NEW(double, keyframes->count),
                      HR_NEW(hr_freedom_matrix, keyframes->count)};
    for (uint32_t k = 0; k < keyframes->count; k++) {
        const hr_keyframe *keyframe = &keyframes->each[k];
        bool follows = k > 0 && keyframe[-1].piece == keyframe->piece;
        route.nearness[k] = nearness_of(keyframe, follows ? route.nearness[k - 1] : 1);
        if (!follows)
            continue;
        hr_freedom_matrix covariance = hr_route_step(&route, k).information;
        for (int i = 0; i < HR_FREEDOMS; i++)
            covariance.at[i][i] = 1 / covariance.at[i][i];
        route.drift[k] = route.drift[k - 1];
        add_carried(&route.drift[k], &covariance, &(hr_similarity){keyframe->pose, 1},
                    route.freedoms);
    }
    return route;
}

void hr_route_free(hr_route *route)
{
    free(route->nearness);
    free(route->drift);
}

double hr_view_change(const hr_rigid *motion, double nearness)
{
    return hr_length(motion->shift) * nearness + hr_chord_of(motion);
}

double hr_route_view_change(const hr_route *route, uint32_t earlier, uint32_t later)
{
    hr_rigid motion = hr_route_motion(route, earlier, later);
    return hr_view_change(&motion, route->nearness[later]);
}

bool hr_route_has_returned(const hr_route *route, uint32_t earlier, uint32_t later, double change)
{
    uint32_t stride = 1 + (later - earlier) / EXCURSION_SAMPLES;
    for (uint32_t k = earlier + stride; k < later; k += stride)
        if (hr_route_view_change(route, k, later) > LEAST_EXCURSION + EXCURSION_PER_CHANGE * change)
            return true;
    return false;
}

/* False if it is not positive definite. */
static bool invert(hr_freedom_matrix matrix, hr_freedom_matrix *inverse)
{
    double factor[HR_FREEDOMS * HR_FREEDOMS];
    for (int i = 0; i < HR_FREEDOMS * HR_FREEDOMS; i++)
        factor[i] = matrix.at[i / HR_FREEDOMS][i % HR_FREEDOMS];
    if (!hr_cholesky_factor(factor, HR_FREEDOMS))
        return false;
    *inverse = (hr_freedom_matrix){0};
    for (int i = 0; i < HR_FREEDOMS; i++) {
        inverse->at[i][i] = 1;
        hr_cholesky_solve(factor, HR_FREEDOMS, inverse->at[i]);
    }
    return true;
}

double hr_route_surprise(const hr_route *route, const hr_graph_edge *loop)
{
    const hr_keyframe *each = route->keyframes->each;
    const hr_similarity ends[2] = {{each[loop->from].pose, 1}, {each[loop->to].pose, 1}};
    hr_graph_edge loose = {.from = 0, .to = 1, .measured = loop->measured};
    hr_freedom_matrix drift, covariance;
    if (!invert(loop->information, &covariance))
        return INFINITY;
    for (int i = 0; i < HR_FREEDOMS; i++)
        for (int j = 0; j < HR_FREEDOMS; j++)
            drift.at[i][j] = route->drift[loop->to].at[i][j] - route->drift[loop->from].at[i][j];
    hr_similarity into_later = hr_similarity_inverted(&ends[1]);
    add_carried(&covariance, &drift, &into_later, route->freedoms);
    return invert(covariance, &loose.information) ? hr_edge_misfit(&loose, ends, route->freedoms)
                                                  : INFINITY;
}
