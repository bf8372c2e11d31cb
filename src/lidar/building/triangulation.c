#include "lidar/building/triangulation.h"

#include <stdlib.h>
#include <string.h>

__extension__ typedef __int128 wide;

enum { EDGES_PER_VERTEX = 6 };

/* Positive if c lies to the left of the line from a to b. */
static int64_t turn(hr_site a, hr_site b, hr_site c)
{
    return (int64_t)(b.x - a.x) * (c.y - a.y) - (int64_t)(b.y - a.y) * (c.x - a.x);
}

static int64_t squared_distance(hr_site a, hr_site b)
{
    return (int64_t)(b.x - a.x) * (b.x - a.x) + (int64_t)(b.y - a.y) * (b.y - a.y);
}

static bool is_in_circle(hr_site a, hr_site b, hr_site c, hr_site place)
{
    return (wide)squared_distance(place, a) * turn(place, b, c) +
               (wide)squared_distance(place, b) * turn(place, c, a) +
               (wide)squared_distance(place, c) * turn(place, a, b) >
           0;
}

static hr_site start_of(const hr_triangulation *net, uint32_t edge)
{
    return net->vertices[net->edges[edge].from];
}

static hr_status reserve(hr_triangulation *net, size_t capacity, hr_error *error)
{
    if (capacity > UINT32_MAX / EDGES_PER_VERTEX)
        return HR_FAIL(error, HR_BAD_INPUT, "it has too many points to triangulate");
    hr_site *vertices = hr_alloc_data(capacity, sizeof *vertices, error);
    hr_half_edge *edges = hr_alloc_data(capacity * EDGES_PER_VERTEX, sizeof *edges, error);
    if (!vertices || !edges) {
        free(vertices);
        free(edges);
        return HR_NO_MEMORY;
    }
    if (net->vertices) {
        memcpy(vertices, net->vertices, net->vertex_count * sizeof *vertices);
        memcpy(edges, net->edges, net->edge_count * sizeof *edges);
    }
    free(net->vertices);
    free(net->edges);
    net->vertices = vertices;
    net->edges = edges;
    net->capacity = (uint32_t)capacity;
    return HR_OK;
}

static void set_edge(hr_triangulation *net, uint32_t edge, uint32_t from, uint32_t twin)
{
    net->edges[edge] = (hr_half_edge){from, twin};
    net->vertices[from].edge = edge;
    if (twin != HR_NO_EDGE)
        net->edges[twin].twin = edge;
}

hr_status hr_triangulation_start(hr_triangulation *net, int32_t side, size_t expected_vertices,
                                 hr_error *error)
{
    static const hr_half_edge halves[] = {{0, HR_NO_EDGE}, {1, HR_NO_EDGE}, {2, 3},
                                          {0, 2},          {2, HR_NO_EDGE}, {3, HR_NO_EDGE}};
    const hr_site corners[] = {{0, 0, 0}, {side, 0, 1}, {side, side, 2}, {0, side, 5}};
    HR_TRY(reserve(net, expected_vertices + HR_FRAME_CORNERS, error));
    memcpy(net->vertices, corners, sizeof corners);
    memcpy(net->edges, halves, sizeof halves);
    net->vertex_count = HR_FRAME_CORNERS;
    net->edge_count = HR_COUNT_OF(halves);
    return HR_OK;
}

void hr_triangulation_free(hr_triangulation *net)
{
    free(net->vertices);
    free(net->edges);
    free(net->pending.items);
    *net = (hr_triangulation){0};
}

uint32_t hr_triangulation_locate(const hr_triangulation *net, int32_t x, int32_t y, uint32_t from)
{
    hr_site place = {x, y, 0};
    uint32_t edge = net->vertices[from].edge;
    for (int passed = 0; passed < 3; passed++) {
        if (turn(start_of(net, edge), start_of(net, hr_next_edge(edge)), place) < 0) {
            edge = net->edges[edge].twin;
            passed = 0;
        }
        edge = hr_next_edge(edge);
    }
    return edge;
}

/* The edge a-b, between the triangles a-b-p and b-a-q, becomes q-p. Then `edge` is a-q, and its
 * former twin is b-p; the edges after those two are the new diagonal. */
static void flip(hr_triangulation *net, uint32_t edge)
{
    uint32_t twin = net->edges[edge].twin;
    uint32_t after_edge = hr_next_edge(edge), after_twin = hr_next_edge(twin);
    hr_half_edge b_to_p = net->edges[after_edge], a_to_q = net->edges[after_twin];
    set_edge(net, edge, a_to_q.from, a_to_q.twin);
    set_edge(net, twin, b_to_p.from, b_to_p.twin);
    set_edge(net, after_edge, net->edges[hr_previous_edge(twin)].from, after_twin);
    set_edge(net, after_twin, net->edges[hr_previous_edge(edge)].from, after_edge);
}

/* The pending edges face the new vertex. One that it lies on is always flipped, because a chord
 * lies within its circle. */
static void restore_empty_circles(hr_triangulation *net, hr_site place)
{
    while (net->pending.count > 0) {
        uint32_t edge = net->pending.items[--net->pending.count], twin = net->edges[edge].twin;
        if (twin == HR_NO_EDGE || !is_in_circle(start_of(net, twin), start_of(net, edge),
                                                start_of(net, hr_previous_edge(twin)), place))
            continue;
        flip(net, edge);
        HR_PUSH(net->pending, edge);
        HR_PUSH(net->pending, hr_previous_edge(twin));
    }
}

static void split_triangle(hr_triangulation *net, uint32_t first, uint32_t vertex)
{
    const uint32_t parts[3] = {first, net->edge_count, net->edge_count + 3};
    hr_half_edge sides[3];
    memcpy(sides, &net->edges[first], sizeof sides);
    net->edge_count += 6;
    for (int i = 0; i < 3; i++) {
        set_edge(net, parts[i], sides[i].from, sides[i].twin);
        set_edge(net, parts[i] + 1, sides[(i + 1) % 3].from, parts[(i + 1) % 3] + 2);
        set_edge(net, parts[i] + 2, vertex, parts[(i + 2) % 3] + 1);
        HR_PUSH(net->pending, parts[i]);
    }
}

hr_status hr_triangulation_insert(hr_triangulation *net, int32_t x, int32_t y, uint32_t *vertex,
                                  hr_error *error)
{
    hr_site place = {x, y, 0};
    uint32_t first = hr_triangulation_locate(net, x, y, *vertex) / 3 * 3;
    for (uint32_t edge = first; edge < first + 3; edge++) {
        *vertex = net->edges[edge].from;
        if (squared_distance(net->vertices[*vertex], place) == 0)
            return HR_OK;
    }
    if (net->vertex_count == net->capacity)
        HR_TRY(reserve(net, (size_t)net->capacity + net->capacity / 2, error));
    *vertex = net->vertex_count++;
    net->vertices[*vertex] = place;
    split_triangle(net, first, *vertex);
    restore_empty_circles(net, place);
    return HR_OK;
}

uint32_t hr_edge_between(const hr_triangulation *net, uint32_t from, uint32_t to)
{
    HR_EACH_SPOKE (spoke, net, from)
        if (hr_edge_end(net, spoke) == to)
            return spoke;
    return HR_NO_EDGE;
}

/* Lists the edges that cross the line from a vertex to another, each from its right to its left. */
static bool list_crossings(hr_triangulation *net, uint32_t from, uint32_t to)
{
    hr_site a = net->vertices[from], b = net->vertices[to];
    uint32_t edge = HR_NO_EDGE;
    net->pending.count = 0;
    HR_EACH_SPOKE (spoke, net, from)
        if (turn(a, b, start_of(net, hr_next_edge(spoke))) < 0 &&
            turn(a, b, start_of(net, hr_previous_edge(spoke))) > 0)
            edge = hr_next_edge(spoke);
    while (edge != HR_NO_EDGE) {
        HR_PUSH(net->pending, edge);
        uint32_t twin = net->edges[edge].twin, beyond = net->edges[hr_previous_edge(twin)].from;
        int64_t side = turn(a, b, net->vertices[beyond]);
        if (side == 0)
            return beyond == to;
        edge = side > 0 ? hr_next_edge(twin) : hr_previous_edge(twin);
    }
    return false;
}

static bool are_on_opposite_sides(hr_site a, hr_site b, hr_site p, hr_site q)
{
    return (wide)turn(a, b, p) * turn(a, b, q) < 0;
}

/* Flipping whichever crossing edges can be flipped, in turn, ends with none (Sloan, 1993). */
bool hr_triangulation_force(hr_triangulation *net, uint32_t from, uint32_t to)
{
    if (hr_edge_between(net, from, to) != HR_NO_EDGE)
        return true;
    if (!list_crossings(net, from, to))
        return false;
    /* Flips renumber edges, so the queue has their ends, the one that is not of the frame first. */
    size_t count = net->pending.count, head = 0, left = count;
    uint32_t(*queue)[2] = hr_alloc(count, sizeof *queue);
    for (size_t i = 0; i < count; i++) {
        queue[i][0] = net->edges[net->pending.items[i]].from;
        queue[i][1] = hr_edge_end(net, net->pending.items[i]);
    }
    for (; left > 0; head = (head + 1) % count) {
        uint32_t a = HR_MAX(queue[head][0], queue[head][1]);
        uint32_t b = HR_MIN(queue[head][0], queue[head][1]), edge = hr_edge_between(net, a, b);
        uint32_t p = net->edges[hr_previous_edge(edge)].from;
        uint32_t q = net->edges[hr_previous_edge(net->edges[edge].twin)].from;
        const hr_site *at = net->vertices;
        if (are_on_opposite_sides(at[p], at[q], at[a], at[b]) && HR_MAX(p, q) >= HR_FRAME_CORNERS) {
            flip(net, edge);
            a = p;
            b = q;
        }
        queue[(head + left) % count][0] = a;
        queue[(head + left) % count][1] = b;
        left -= !are_on_opposite_sides(at[from], at[to], at[a], at[b]);
    }
    free(queue);
    net->pending.count = 0;
    return true;
}
