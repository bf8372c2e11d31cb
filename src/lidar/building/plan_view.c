#include "lidar/building/plan_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "base/random.h"

#define WIDEST_BUILDING 100e3
#define FRAME_MARGIN 100.0
#define STEEPEST_RISE 3.0 /* 72 degrees; what is steeper is wall */
#define LEAST_GAP 0.05
#define GREATEST_GAP 4.0
/* An empty circle takes a post if its radius is over this many gaps, and this many metres. Random
 * points leave one such circle among ten million. */
#define POST_GAPS 2.5
#define POST_METRES 0.6
enum { GAP_BINS = 2000, CURVE_BITS = 14, LAST_ROUND = 15 };

static hr_status find_bounds(const hr_building_points *points, hr_box *box, hr_error *error)
{
    if (points->count == 0 || points->count > UINT32_MAX)
        return HR_FAIL(error, HR_BAD_INPUT, "it has %zu points", points->count);
    *box = hr_box_empty();
    for (size_t i = 0; i < points->count; i++) {
        const double *at = points->xyz[i];
        if (!isfinite(at[0] + at[1] + at[2]))
            return HR_FAIL(error, HR_BAD_INPUT, "it has a point that is not finite");
        *box = hr_box_union(*box, (hr_box){{at[0], at[1]}, {at[0], at[1]}});
    }
    if (box->high[0] - box->low[0] > WIDEST_BUILDING ||
        box->high[1] - box->low[1] > WIDEST_BUILDING)
        return HR_FAIL(error, HR_BAD_INPUT, "it is over %g km across", WIDEST_BUILDING / 1000);
    return HR_OK;
}

static hr_site site_at(const hr_plan_view *view, hr_corner place)
{
    return (hr_site){.x = (int32_t)lrint((place.x - view->origin.x) / HR_PLAN_STEP),
                     .y = (int32_t)lrint((place.y - view->origin.y) / HR_PLAN_STEP)};
}

static uint64_t spread_bits(uint64_t bits)
{
    bits = (bits | bits << 8) & 0x00ff00ffU;
    bits = (bits | bits << 4) & 0x0f0f0f0fU;
    bits = (bits | bits << 2) & 0x33333333U;
    return (bits | bits << 1) & 0x55555555U;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Random rounds, each eight times the last, keep the flips few; a Z curve through each keeps the
 * walks short. The low half of a key is its point. */
static void order_points(const hr_plan_view *view, const hr_building_points *points, int32_t side,
                         uint64_t *keys)
{
    int shift = 0;
    while (side >> shift >> CURVE_BITS)
        shift++;
    hr_random random = {0};
    for (size_t i = 0; i < points->count; i++) {
        hr_site site = site_at(view, (hr_corner){points->xyz[i][0], points->xyz[i][1]});
        int rarity = __builtin_ctzll(hr_random_bits(&random) | 1ULL << 3 * LAST_ROUND) / 3;
        uint64_t curve =
            spread_bits((uint64_t)site.x >> shift) << 1 | spread_bits((uint64_t)site.y >> shift);
        keys[i] = ((uint64_t)(LAST_ROUND - rarity) << 2 * CURVE_BITS | curve) << 32 | i;
    }
    qsort(keys, points->count, sizeof *keys, compare_keys);
}

static hr_status insert_points(hr_plan_view *view, const hr_building_points *points, int32_t side,
                               hr_error *error)
{
    uint64_t *keys = hr_alloc_data(points->count, sizeof *keys, error);
    if (!keys)
        return HR_NO_MEMORY;
    order_points(view, points, side, keys);
    hr_status status = HR_OK;
    uint32_t vertex = 0;
    for (size_t i = 0; i < points->count && status == HR_OK; i++) {
        uint32_t point = (uint32_t)keys[i], unused = view->net.vertex_count;
        const double *at = points->xyz[point];
        hr_site site = site_at(view, (hr_corner){at[0], at[1]});
        status = hr_triangulation_insert(&view->net, site.x, site.y, &vertex, error);
        view->vertex_of[point] = vertex;
        view->z[vertex] = vertex == unused ? at[2] : HR_MAX(at[2], view->z[vertex]);
    }
    view->first_post = view->net.vertex_count;
    free(keys);
    return status;
}

/* The two sides that leave an edge's start, in the triangle to its left. */
static void sides_at(const hr_plan_view *view, uint32_t edge, hr_corner sides[2])
{
    const hr_triangulation *net = &view->net;
    hr_site start = net->vertices[net->edges[edge].from];
    for (int i = 0; i < 2; i++) {
        edge = hr_next_edge(edge);
        hr_site end = net->vertices[net->edges[edge].from];
        sides[i] = (hr_corner){(end.x - start.x) * HR_PLAN_STEP, (end.y - start.y) * HR_PLAN_STEP};
    }
}

double hr_scanned_area(const hr_plan_view *view, uint32_t edge)
{
    for (uint32_t side = edge / 3 * 3; side < edge / 3 * 3 + 3; side++)
        if (!hr_is_scanned(view, view->net.edges[side].from))
            return 0;
    hr_corner sides[2];
    sides_at(view, edge, sides);
    return hr_corner_cross(sides[0], sides[1]) / 2;
}

/* From an edge's start to the centre of the circle around the triangle to its left. */
static hr_corner way_to_centre(const hr_plan_view *view, uint32_t edge)
{
    hr_corner sides[2];
    sides_at(view, edge, sides);
    double first = hr_corner_dot(sides[0], sides[0]), second = hr_corner_dot(sides[1], sides[1]);
    double scale = 2 * hr_corner_cross(sides[0], sides[1]);
    return (hr_corner){(sides[1].y * first - sides[0].y * second) / scale,
                       (sides[0].x * second - sides[1].x * first) / scale};
}

double hr_height_over(const hr_plan_view *view, uint32_t other, uint32_t vertex)
{
    double apart = hr_corner_distance(hr_place_of(view, other), hr_place_of(view, vertex));
    return view->z[other] - view->z[vertex] - STEEPEST_RISE * apart - HR_ROUGHNESS;
}

static bool is_on_roof(const hr_plan_view *view, uint32_t first_edge)
{
    for (uint32_t edge = first_edge; edge < first_edge + 3; edge++) {
        uint32_t a = view->net.edges[edge].from, b = hr_edge_end(&view->net, edge);
        if ((view->z[a] > view->z[b] ? hr_height_over(view, a, b) : hr_height_over(view, b, a)) > 0)
            return false;
    }
    return true;
}

/* A sliver counts as its longest side, since its circle lies beside the points and says nothing of
 * them. */
static double radius_of(const hr_plan_view *view, uint32_t edge)
{
    hr_corner sides[2], way = way_to_centre(view, edge);
    sides_at(view, edge, sides);
    hr_corner third = hr_corner_minus(sides[0], sides[1]);
    double longest = fmax(hr_corner_dot(sides[0], sides[0]), hr_corner_dot(sides[1], sides[1]));
    return sqrt(fmin(hr_corner_dot(way, way), fmax(longest, hr_corner_dot(third, third))));
}

/* How many of the first `count` bins hold four fifths of what is in them. */
static double most_within(const double *bins, size_t count)
{
    double total = 0, within = 0;
    for (size_t i = 0; i < count; i++)
        total += bins[i];
    size_t taken = 0;
    while (within < 0.8 * total)
        within += bins[taken++];
    return (double)taken;
}

/* The radius that most triangles are within. Where strips overlap they are mostly of the dense
 * part, so it is raised to what most of their area is within; that leaves out the much wider ones,
 * which span bays and courtyards. On evenly scattered points the two agree. */
static double measure_gap(const hr_plan_view *view)
{
    const double much_wider = 3.5, agreement = 0.84, bin_width = GREATEST_GAP / GAP_BINS;
    double *counts = HR_NEW(double, GAP_BINS), *areas = HR_NEW(double, GAP_BINS);
    for (uint32_t edge = 0; edge < view->net.edge_count; edge += 3) {
        double area = hr_scanned_area(view, edge);
        if (area == 0 || !is_on_roof(view, edge))
            continue;
        size_t bin = (size_t)fmin(radius_of(view, edge) / bin_width, GAP_BINS - 1);
        counts[bin]++;
        areas[bin] += area;
    }
    double by_count = most_within(counts, GAP_BINS);
    double by_area = most_within(areas, (size_t)fmin(much_wider * by_count, GAP_BINS));
    free(counts);
    free(areas);
    return fmax(fmax(by_count, agreement * by_area) * bin_width, LEAST_GAP);
}

/* A post stands `radius` from its vertex, within a wider empty circle. So none is closer than that
 * to any vertex, and they soon run out of room. */
static hr_status fence_vertex(hr_plan_view *view, uint32_t vertex, double radius, hr_error *error)
{
    for (uint32_t spoke = view->net.vertices[vertex].edge; spoke != HR_NO_EDGE;) {
        hr_corner way = way_to_centre(view, spoke);
        if (hr_corner_dot(way, way) <= radius * radius) {
            spoke = hr_edge_after(&view->net, vertex, spoke);
            continue;
        }
        hr_site post =
            site_at(view, hr_corner_moved(hr_place_of(view, vertex), hr_corner_unit(way), radius));
        uint32_t near = vertex;
        HR_TRY(hr_triangulation_insert(&view->net, post.x, post.y, &near, error));
        spoke = view->net.vertices[vertex].edge;
    }
    return HR_OK;
}

hr_status hr_plan_view_make(const hr_building_points *points, hr_plan_view *view, hr_error *error)
{
    hr_box box;
    HR_TRY(find_bounds(points, &box, error));
    box = hr_box_grown(box, FRAME_MARGIN);
    view->origin = (hr_corner){box.low[0], box.low[1]};
    int32_t side =
        (int32_t)(fmax(box.high[0] - box.low[0], box.high[1] - box.low[1]) / HR_PLAN_STEP);
    HR_TRY(hr_triangulation_start(&view->net, side, points->count + points->count / 8, error));
    view->vertex_of = hr_alloc_data(points->count, sizeof *view->vertex_of, error);
    view->z = hr_alloc_data(points->count + HR_FRAME_CORNERS, sizeof *view->z, error);
    view->is_listed = hr_alloc_data(points->count + HR_FRAME_CORNERS, 1, error);
    if (!view->vertex_of || !view->z || !view->is_listed)
        return HR_NO_MEMORY;
    memset(view->is_listed, 0, points->count + HR_FRAME_CORNERS);
    HR_TRY(insert_points(view, points, side, error));
    view->gap = measure_gap(view);
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++)
        HR_TRY(fence_vertex(view, vertex, fmax(POST_GAPS * view->gap, POST_METRES), error));
    return HR_OK;
}

void hr_plan_view_free(hr_plan_view *view)
{
    hr_triangulation_free(&view->net);
    free(view->vertex_of);
    free(view->z);
    free(view->is_listed);
}

static bool is_in_window(hr_window window, hr_corner place)
{
    hr_corner way = hr_corner_minus(place, window.middle);
    return fabs(hr_corner_dot(window.along, way)) <= window.half_length &&
           fabs(hr_corner_cross(window.along, way)) <= window.half_width;
}

void hr_spread_within(const hr_plan_view *view, hr_window window, size_t limit,
                      hr_vertex_list *found)
{
    size_t given = found->count;
    found->count = 0;
    for (size_t i = 0; i < given; i++) {
        if (!view->is_listed[found->items[i]])
            found->items[found->count++] = found->items[i];
        view->is_listed[found->items[i]] = true;
    }
    for (size_t i = 0; i < found->count && found->count < limit; i++) {
        HR_EACH_SPOKE (spoke, &view->net, found->items[i]) {
            uint32_t other = hr_edge_end(&view->net, spoke);
            if (!hr_is_scanned(view, other) || view->is_listed[other] ||
                !is_in_window(window, hr_place_of(view, other)))
                continue;
            view->is_listed[other] = true;
            HR_PUSH(*found, other);
        }
    }
    for (size_t i = 0; i < found->count; i++)
        view->is_listed[found->items[i]] = false;
}

uint32_t hr_vertex_near(const hr_plan_view *view, hr_corner place, uint32_t from)
{
    hr_site site = site_at(view, place), limit = view->net.vertices[2];
    uint32_t edge = hr_triangulation_locate(&view->net, HR_MAX(1, HR_MIN(site.x, limit.x - 1)),
                                            HR_MAX(1, HR_MIN(site.y, limit.y - 1)), from);
    for (int i = 0; i < 2 && !hr_is_scanned(view, view->net.edges[edge].from); i++)
        edge = hr_next_edge(edge);
    return view->net.edges[edge].from;
}
