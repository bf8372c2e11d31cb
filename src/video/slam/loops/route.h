/* The way that odometry says the camera went, and how far that may have drifted. */
#pragma once

#include "kernels/graph/graph.h"
#include "video/slam/keyframe.h"

typedef struct {
    const hr_keyframes *keyframes;
    int freedoms;
    /* For each keyframe: */
    double *nearness;         /* its features' median inverse depth, which is positive */
    hr_freedom_matrix *drift; /* the covariance gathered since its piece began, in that world */
} hr_route;

hr_route hr_route_of(const hr_keyframes *keyframes);
void hr_route_free(hr_route *route);

/* Reorders the values, of which there is at least one. */
double hr_median_of(double *values, size_t count);

/* The edge to a keyframe from the one before, in the same piece. */
hr_graph_edge hr_route_step(const hr_route *route, uint32_t keyframe);

/* How much a motion of the camera changes what it sees, roughly in radians. */
double hr_view_change(const hr_rigid *motion, double nearness);

/* All that follow take keyframes of one piece, the earlier first. */

/* The camera `to`, as the camera `from` sees it. */
hr_rigid hr_route_motion(const hr_route *route, uint32_t from, uint32_t to);

double hr_route_view_change(const hr_route *route, uint32_t earlier, uint32_t later);

/* Whether the camera went well away between two views that differ by `change`, and came back. */
bool hr_route_has_returned(const hr_route *route, uint32_t earlier, uint32_t later, double change);

/* The squared Mahalanobis distance between a loop and the route. */
double hr_route_surprise(const hr_route *route, const hr_graph_edge *loop);
