/* A Delaunay triangulation of points with whole coordinates, so that every test is exact. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Coordinates lie strictly between 0 and the frame's side, which is at most this. */
#define HR_WIDEST_FRAME (1 << 30)
#define HR_NO_EDGE UINT32_MAX

/* The first vertices are the corners of a square frame around all the others. */
enum { HR_FRAME_CORNERS = 4 };

typedef struct {
    int32_t x, y;
    uint32_t edge; /* one that leaves it */
} hr_site;

/* Triangle t has the edges 3t to 3t + 2, anticlockwise. */
typedef struct {
    uint32_t from; /* a vertex */
    uint32_t twin; /* HR_NO_EDGE on the frame */
} hr_half_edge;

typedef struct {
    hr_site *vertices;
    hr_half_edge *edges;
    uint32_t vertex_count, edge_count, capacity;
    HR_LIST(uint32_t) pending;
} hr_triangulation;

/* `net` starts zeroed, and is the caller's to free even on failure. */
hr_status hr_triangulation_start(hr_triangulation *net, int32_t side, size_t expected_vertices,
                                 hr_error *error);
void hr_triangulation_free(hr_triangulation *net);

/* `*vertex` is one close by, and becomes the one at that place, new or not. */
hr_status hr_triangulation_insert(hr_triangulation *net, int32_t x, int32_t y, uint32_t *vertex,
                                  hr_error *error);

/* An edge of the triangle that holds the place, found by walking from a vertex. */
uint32_t hr_triangulation_locate(const hr_triangulation *net, int32_t x, int32_t y, uint32_t from);

/* Makes an edge between two vertices, after which nothing may be inserted or located. It must cross
 * no edge that was forced before. False if it would pass through a vertex. */
bool hr_triangulation_force(hr_triangulation *net, uint32_t from, uint32_t to);

/* HR_NO_EDGE if there is none. `from` is not of the frame. */
uint32_t hr_edge_between(const hr_triangulation *net, uint32_t from, uint32_t to);

static inline uint32_t hr_next_edge(uint32_t edge)
{
    return edge % 3 == 2 ? edge - 2 : edge + 1;
}

static inline uint32_t hr_previous_edge(uint32_t edge)
{
    return edge % 3 == 0 ? edge + 2 : edge - 1;
}

static inline uint32_t hr_edge_end(const hr_triangulation *net, uint32_t edge)
{
    return net->edges[hr_next_edge(edge)].from;
}

/* The next edge anticlockwise that leaves the same vertex; HR_NO_EDGE after the last. */
static inline uint32_t hr_edge_after(const hr_triangulation *net, uint32_t vertex, uint32_t edge)
{
    uint32_t after = net->edges[hr_previous_edge(edge)].twin;
    return after == net->vertices[vertex].edge ? HR_NO_EDGE : after;
}

/* Loops over the edges that leave a vertex that is not of the frame. */
#define HR_EACH_SPOKE(spoke, net, vertex)                                                          \
    for (uint32_t spoke = (net)->vertices[vertex].edge; (spoke) != HR_NO_EDGE;                     \
         (spoke) = hr_edge_after(net, vertex, spoke))
