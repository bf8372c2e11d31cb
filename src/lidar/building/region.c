#include "lidar/building/region.h"

#include <stdlib.h>
#include <string.h>

/* A part apart is a speck below both of these: square metres, and gaps squared. */
#define SPECK_AREA 2.0
#define SPECK_GAPS 8.0

typedef struct {
    uint32_t part; /* towards the vertex that stands for its part, or for the nearest one */
    uint32_t back; /* the way to that part, from outside */
    float
        measure; /* a part's area, at the vertex that stands for it; later the length of that way */
} node;

typedef struct {
    float length;
    uint32_t edge;
} bridge;
typedef HR_LIST(bridge) bridge_list;

typedef struct {
    const hr_plan_view *view;
    const hr_triangulation *net;
    uint8_t *is_covered;
    node *nodes;
} region;

static uint32_t part_of(const region *all, uint32_t vertex)
{
    node *nodes = all->nodes;
    while (nodes[vertex].part != vertex)
        vertex = nodes[vertex].part = nodes[nodes[vertex].part].part;
    return vertex;
}

/* False if they were one already. */
static bool unite(const region *all, uint32_t a, uint32_t b)
{
    a = part_of(all, a);
    b = part_of(all, b);
    all->nodes[HR_MAX(a, b)].part = HR_MIN(a, b);
    return a != b;
}

/* Covers the corners of scanned triangles or, if the points are in a line, all of them. */
static void cover_triangles(const region *all)
{
    const hr_triangulation *net = all->net;
    bool any = false;
    memset(all->is_covered, 0, net->vertex_count);
    for (uint32_t edge = 0; edge < net->edge_count; edge += 3) {
        if (hr_scanned_area(all->view, edge) == 0)
            continue;
        for (uint32_t i = 0; i < 3; i++)
            all->is_covered[net->edges[edge + i].from] = any = true;
    }
    if (!any)
        memset(all->is_covered + HR_FRAME_CORNERS, 1, all->view->first_post - HR_FRAME_CORNERS);
}

/* Returns how many parts are left. */
static size_t drop_specks(const region *all)
{
    const hr_triangulation *net = all->net;
    for (uint32_t vertex = 0; vertex < net->vertex_count; vertex++)
        all->nodes[vertex] = (node){vertex, vertex, 0};
    for (uint32_t edge = 0; edge < net->edge_count; edge++) {
        uint32_t from = net->edges[edge].from, to = hr_edge_end(net, edge);
        if (from < to && all->is_covered[from] && all->is_covered[to])
            unite(all, from, to);
    }
    for (uint32_t edge = 0; edge < net->edge_count; edge += 3)
        all->nodes[part_of(all, net->edges[edge].from)].measure +=
            (float)hr_scanned_area(all->view, edge);
    double largest = 0, gap = all->view->gap;
    for (uint32_t vertex = 0; vertex < net->vertex_count; vertex++)
        largest = fmax(largest, all->nodes[vertex].measure);
    double least = fmin(largest, fmax(SPECK_AREA, SPECK_GAPS * gap * gap));
    size_t parts = 0;
    for (uint32_t vertex = 0; vertex < net->vertex_count; vertex++) {
        all->is_covered[vertex] &= all->nodes[part_of(all, vertex)].measure >= least;
        parts += all->is_covered[vertex] && all->nodes[vertex].part == vertex;
    }
    return parts;
}

/* Ways along points that were left out are preferred: the building has something there. */
static float toll(const region *all, uint32_t from, uint32_t to)
{
    double length = hr_corner_distance(hr_place_of(all->view, from), hr_place_of(all->view, to));
    return (float)(HR_MAX(from, to) < all->view->first_post ? length : 2 * length);
}

static void find_ways_back(const region *all)
{
    hr_vertex_list front = {0}, next = {0};
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < all->net->vertex_count; vertex++) {
        all->nodes[vertex].measure = all->is_covered[vertex] ? 0 : INFINITY;
        if (all->is_covered[vertex])
            HR_PUSH(front, vertex);
    }
    while (front.count > 0) {
        for (size_t i = 0; i < front.count; i++) {
            uint32_t from = front.items[i];
            HR_EACH_SPOKE (spoke, all->net, from) {
                uint32_t to = hr_edge_end(all->net, spoke);
                float length = all->nodes[from].measure + toll(all, from, to);
                if (to < HR_FRAME_CORNERS || length >= all->nodes[to].measure)
                    continue;
                all->nodes[to] = (node){part_of(all, from), from, length};
                HR_PUSH(next, to);
            }
        }
        hr_vertex_list done = {front.items, 0, front.capacity};
        front = next;
        next = done;
    }
    free(front.items);
    free(next.items);
}

static int compare_bridges(const void *first, const void *second)
{
    const bridge *a = first, *b = second;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return (a->edge > b->edge) - (a->edge < b->edge);
}

static void cover_way_back(const region *all, uint32_t vertex)
{
    for (; !all->is_covered[vertex]; vertex = all->nodes[vertex].back)
        all->is_covered[vertex] = true;
}

/* A minimum spanning tree of the parts. */
static void link_parts(const region *all)
{
    const hr_triangulation *net = all->net;
    bridge_list bridges = {0};
    find_ways_back(all);
    /* Rounding can leave a vertex with the part that its way back once led to. */
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < net->vertex_count; vertex++)
        if (!all->is_covered[vertex])
            all->nodes[vertex].part = all->nodes[vertex].back;
    for (uint32_t edge = 0; edge < net->edge_count; edge++) {
        uint32_t from = net->edges[edge].from, to = hr_edge_end(net, edge);
        if (from < HR_FRAME_CORNERS || from > to || part_of(all, from) == part_of(all, to))
            continue;
        float length = all->nodes[from].measure + toll(all, from, to) + all->nodes[to].measure;
        HR_PUSH(bridges, (bridge){length, edge});
    }
    if (bridges.count > 0)
        qsort(bridges.items, bridges.count, sizeof(bridge), compare_bridges);
    for (size_t i = 0; i < bridges.count; i++) {
        uint32_t edge = bridges.items[i].edge;
        if (!unite(all, net->edges[edge].from, hr_edge_end(net, edge)))
            continue;
        cover_way_back(all, net->edges[edge].from);
        cover_way_back(all, hr_edge_end(net, edge));
    }
    free(bridges.items);
}

hr_status hr_choose_region(const hr_plan_view *view, uint8_t *is_covered, hr_error *error)
{
    region all = {.view = view, .net = &view->net};
    all.is_covered = is_covered;
    all.nodes = hr_alloc_data(view->net.vertex_count, sizeof(node), error);
    if (!all.nodes)
        return HR_NO_MEMORY;
    cover_triangles(&all);
    if (drop_specks(&all) > 1)
        link_parts(&all);
    free(all.nodes);
    return HR_OK;
}
