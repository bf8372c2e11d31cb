/* A rough outline runs between the covered vertices and the others. It crosses each triangle at
 * most once, so it is valid by construction. It is then cut into walls, and each is placed where
 * the points behind it say that the roof ends. */
#include "lidar/building/footprint.h"

#include <stdlib.h>
#include <string.h>

#include "lidar/building/region.h"
#include "lidar/building/walls.h"

/* A hole is a courtyard above both of these: square metres, and gaps squared. */
#define COURTYARD_AREA 6.0
#define COURTYARD_GAPS 25.0
#define FINEST_DETAIL 0.2
#define LEAST_MARGIN 0.05
#define FLUSH 0.1

typedef struct {
    const hr_plan_view *view;
    const hr_roof *roof;
    uint8_t *is_covered, *is_crossed; /* each vertex; each triangle */
    hr_polygon rough;
    hr_vertex_list owners; /* the covered vertex beside each rough corner */
} tracing;

static bool leads_out(const tracing *trace, uint32_t edge)
{
    const hr_triangulation *net = &trace->view->net;
    return trace->is_covered[net->edges[edge].from] && !trace->is_covered[hr_edge_end(net, edge)];
}

static void follow_ring(tracing *trace, uint32_t first)
{
    const hr_plan_view *view = trace->view;
    double margin = fmax(trace->roof->spacing / 2, LEAST_MARGIN);
    uint32_t edge = first;
    do {
        uint32_t owner = view->net.edges[edge].from;
        hr_corner in = hr_place_of(view, owner);
        hr_corner out = hr_place_of(view, hr_edge_end(&view->net, edge));
        double share = fmin(margin / hr_corner_distance(in, out), 0.45);
        HR_PUSH(trace->rough.corners, hr_corner_moved(in, hr_corner_minus(out, in), share));
        HR_PUSH(trace->owners, owner);
        trace->is_crossed[edge / 3] = true;
        uint32_t turned = view->net.edges[hr_previous_edge(edge)].twin;
        edge = turned != HR_NO_EDGE && leads_out(trace, turned)
                   ? turned
                   : view->net.edges[hr_next_edge(edge)].twin;
    } while (edge != first);
    HR_PUSH(trace->rough.ring_ends, trace->rough.corners.count);
}

/* An edge out of the westmost covered vertex that heads west, and so crosses the outer ring. */
static uint32_t outermost_edge(const tracing *trace)
{
    const hr_triangulation *net = &trace->view->net;
    uint32_t west = 2; /* the frame's north-east corner */
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < net->vertex_count; vertex++)
        if (trace->is_covered[vertex] && net->vertices[vertex].x < net->vertices[west].x)
            west = vertex;
    uint32_t edge = net->vertices[west].edge;
    while (net->vertices[hr_edge_end(net, edge)].x >= net->vertices[west].x)
        edge = net->edges[hr_previous_edge(edge)].twin;
    return edge;
}

static void follow_rings(tracing *trace)
{
    hr_polygon *rough = &trace->rough;
    double gap = trace->view->gap, least = fmax(COURTYARD_AREA, COURTYARD_GAPS * gap * gap);
    follow_ring(trace, outermost_edge(trace));
    for (uint32_t edge = 0; edge < trace->view->net.edge_count; edge++) {
        if (trace->is_crossed[edge / 3] || !leads_out(trace, edge))
            continue;
        follow_ring(trace, edge);
        hr_ring hole = hr_polygon_ring(rough, rough->ring_ends.count - 1);
        if (-hr_ring_area(hole) < least) {
            rough->ring_ends.count--;
            rough->corners.count = trace->owners.count = hole.first;
        }
    }
}

/* As seen from a wall's middle: x is along it, and y is the depth into the building. */
typedef HR_LIST(hr_corner) depth_list;

static int compare_depths(const void *first, const void *second)
{
    const hr_corner *a = first, *b = second;
    return a->y != b->y ? (a->y > b->y) - (a->y < b->y) : (a->x > b->x) - (a->x < b->x);
}

/* The points along a wall, outermost first. */
typedef struct {
    depth_list upper, lower;
    double spacing; /* of the upper ones there */
} strip;

/* 0 unless all its neighbours are on the upper surface. */
static double inner_share(const tracing *trace, uint32_t vertex)
{
    const hr_plan_view *view = trace->view;
    HR_EACH_SPOKE (spoke, &view->net, vertex) {
        uint32_t other = hr_edge_end(&view->net, spoke);
        if (!hr_is_scanned(view, other) || !trace->roof->is_upper[other])
            return 0;
    }
    return hr_vertex_share(view, vertex);
}

/* The whole roof's spacing is better known, and stands unless this part clearly differs. */
static double local_spacing(const tracing *trace, const hr_vertex_list *vertices)
{
    double area = 0, count = 0, usual = trace->roof->spacing;
    for (size_t i = 0; i < vertices->count; i++) {
        double share = inner_share(trace, vertices->items[i]);
        area += share;
        count += share > 0;
    }
    double local = count > 0 ? sqrt(area / count) : usual;
    return fabs(local - usual) * sqrt(count) > 1.5 * usual ? local : usual;
}

static void sort_depths(depth_list *depths)
{
    if (depths->count > 0)
        qsort(depths->items, depths->count, sizeof(hr_corner), compare_depths);
}

static void list_strip(const tracing *trace, const hr_wall *wall, double half_length, strip *points)
{
    const hr_plan_view *view = trace->view;
    hr_ring ring = hr_polygon_ring(&trace->rough, wall->ring);
    hr_window window = {wall->middle, wall->along, half_length,
                        4 * fmax(view->gap, trace->roof->spacing)};
    hr_vertex_list found = {0};
    for (size_t i = wall->first; i <= wall->last; i++)
        if (hr_is_scanned(view, trace->owners.items[ring.first + i % ring.count]))
            HR_PUSH(found, trace->owners.items[ring.first + i % ring.count]);
    hr_spread_within(view, window, SIZE_MAX, &found);
    points->upper.count = points->lower.count = 0;
    for (size_t i = 0; i < found.count; i++) {
        hr_corner way = hr_corner_minus(hr_place_of(view, found.items[i]), wall->middle);
        hr_corner seen = {hr_corner_dot(wall->along, way), hr_corner_cross(wall->along, way)};
        depth_list *list = trace->roof->is_upper[found.items[i]] ? &points->upper : &points->lower;
        if (fabs(seen.x) <= half_length)
            HR_PUSH(*list, seen);
    }
    sort_depths(&points->upper);
    sort_depths(&points->lower);
    points->spacing = local_spacing(trace, &found);
    free(found.items);
}

/* The line that has all the points behind it and is deepest at the wall's middle: its depth there,
 * and its slope. It rests on a point on either side. */
static bool find_tangent(const depth_list *depths, double *depth, double *slope)
{
    hr_corner pivot = depths->items[0];
    for (int turn = 0; turn < 8; turn++) {
        hr_corner rest = pivot;
        double lowest = INFINITY;
        for (size_t i = 0; i < depths->count; i++) {
            hr_corner way = hr_corner_minus(depths->items[i], pivot);
            if ((depths->items[i].x < 0) != (pivot.x < 0) && way.y / fabs(way.x) < lowest) {
                lowest = way.y / fabs(way.x);
                rest = depths->items[i];
            }
        }
        if (lowest == INFINITY)
            return false;
        *slope = pivot.x < 0 ? lowest : -lowest;
        *depth = pivot.y - *slope * pivot.x;
        pivot = rest;
    }
    return true;
}

/* Whether most of the outermost row lies on the tangent, as when a scan line runs along a wall. */
static bool is_lined_up(const depth_list *depths, size_t row, double tangent, double slope,
                        double spacing)
{
    size_t on_it = 0;
    for (size_t i = 0; i < row; i++)
        on_it += depths->items[i].y - tangent - slope * depths->items[i].x < spacing / 8;
    return on_it * 3 > row * 2;
}

/* The outermost row of points fills a strip one spacing wide, so the edge is half a spacing beyond
 * their mean, whether they are scattered or in lines. Where a sharp edge cuts scattered points,
 * their tangent is better: it misses two points' worth of area on average. It is taken wherever
 * chance could explain the difference. */
static double find_edge(const strip *points, double length, size_t row, double *slope)
{
    double spacing = points->spacing, width_per_point = spacing * spacing / length;
    double depth = -(double)row * width_per_point / 2, tangent;
    for (size_t i = 0; i < row; i++)
        depth += points->upper.items[i].y / (double)row;
    if (find_tangent(&points->upper, &tangent, slope) && fabs(*slope) * length < 2 * spacing &&
        !is_lined_up(&points->upper, row, tangent, *slope, spacing) &&
        fabs(tangent - 2 * width_per_point - depth) < spacing / sqrt((double)row))
        return tangent - 2 * width_per_point;
    *slope = 0;
    return depth;
}

/* Where a facade was scanned and no eave overhangs it, its top passes for roof and crowds the edge,
 * which is then the facade itself. NaN elsewhere. */
static double find_facade(const strip *points, size_t row)
{
    if (points->lower.count / 2 < row)
        return NAN;
    double depth = points->lower.items[points->lower.count / 2].y;
    return fabs(depth - points->upper.items[row / 6].y) < FLUSH ? depth : NAN;
}

static void place_wall(const tracing *trace, hr_wall *wall, strip *points)
{
    double length = wall->length - trace->roof->spacing, slope = 0;
    if (wall->stays_rough || length < 2 * trace->roof->spacing)
        return;
    list_strip(trace, wall, length / 2, points);
    size_t row = (size_t)(length / points->spacing + 0.5);
    if (row < 2 || points->upper.count / 2 < row)
        return;
    double depth = find_facade(points, row);
    if (isnan(depth))
        depth = find_edge(points, length, row, &slope);
    hr_corner inwards = {-wall->along.y, wall->along.x};
    wall->along = hr_corner_unit(hr_corner_moved(wall->along, inwards, slope));
    wall->middle = hr_corner_moved(wall->middle, inwards, depth);
}

static void straighten(const tracing *trace, hr_polygon *footprint)
{
    double scale = fmax(fmax(trace->view->gap, trace->roof->spacing), FINEST_DETAIL);
    hr_walls walls = {0};
    strip points = {0};
    hr_find_walls(&trace->rough, scale, &walls);
    for (size_t i = 0; i < walls.count; i++)
        place_wall(trace, &walls.items[i], &points);
    hr_join_walls(&trace->rough, scale, &walls, footprint);
    free(points.upper.items);
    free(points.lower.items);
    free(walls.items);
}

hr_status hr_trace_footprint(const hr_plan_view *view, const hr_roof *roof, hr_polygon *footprint,
                             hr_error *error)
{
    tracing trace = {.view = view,
                     .roof = roof,
                     .is_covered = hr_alloc_data(view->net.vertex_count, 1, error),
                     .is_crossed = hr_alloc_data(view->net.edge_count / 3, 1, error)};
    hr_status status = trace.is_covered && trace.is_crossed
                           ? hr_choose_region(view, trace.is_covered, error)
                           : HR_NO_MEMORY;
    if (status == HR_OK) {
        memset(trace.is_crossed, 0, view->net.edge_count / 3);
        follow_rings(&trace);
        straighten(&trace, footprint);
    }
    free(trace.is_covered);
    free(trace.is_crossed);
    free(trace.owners.items);
    hr_polygon_free(&trace.rough);
    return status;
}
