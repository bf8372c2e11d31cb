/* Facets that meet without a step make one roof, whose eave is the foot of its lower facets. The
 * building's is the median of its roofs', by area, so porches and annexes do not decide it. */
#include "lidar/building/eaves.h"

#include <stdlib.h>

/* A roof's eave is the foot that this share of its area reaches down to. */
#define LOWER_SHARE 0.2
enum { MOST_NEIGHBOURS = 40 };

typedef struct {
    uint32_t roof; /* towards the facet that stands for it */
    double z, area;
    double edge_sum, edge_samples; /* of z, where the outline runs along it */
} foot;

static uint32_t nearest_facet(const hr_plan_view *view, const hr_roof *roof, hr_corner place,
                              uint32_t near)
{
    hr_vertex_list around = {0};
    if (hr_is_scanned(view, near))
        HR_PUSH(around, near);
    hr_spread_within(view, (hr_window){place, {1, 0}, INFINITY, INFINITY}, MOST_NEIGHBOURS,
                     &around);
    uint32_t facet = HR_NO_FACET;
    double nearest = INFINITY;
    for (size_t i = 0; i < around.count; i++) {
        double apart = hr_corner_distance(place, hr_place_of(view, around.items[i]));
        if (roof->facet_of[around.items[i]] != HR_NO_FACET && apart < nearest) {
            nearest = apart;
            facet = roof->facet_of[around.items[i]];
        }
    }
    free(around.items);
    return facet;
}

static void sample_edge(const hr_roof *roof, uint32_t index, hr_corner place, foot *feet)
{
    const hr_facet *facet = &roof->facets.items[index];
    double z = hr_facet_z(facet, place);
    double leeway = roof->spacing * sqrt(hr_corner_dot(facet->rise, facet->rise));
    if (z > facet->lowest - leeway && z < facet->lowest + leeway / 2) {
        feet[index].edge_sum += z;
        feet[index].edge_samples++;
    }
}

/* A facet's lowest point is a little above its foot, so it is carried out to the outline. */
static void follow_outline(const hr_plan_view *view, const hr_roof *roof, hr_ring outline,
                           foot *feet)
{
    double stride = fmax(roof->spacing, 0.25), ahead = 0;
    uint32_t near = HR_FRAME_CORNERS;
    for (size_t i = 0; i < outline.count; i++) {
        hr_corner from = outline.corners[i], to = hr_ring_corner(outline, i + 1);
        double length = hr_corner_distance(from, to);
        while (ahead < length) {
            hr_corner place = hr_corner_moved(from, hr_corner_minus(to, from), ahead / length);
            near = hr_vertex_near(view, place, near);
            uint32_t facet = nearest_facet(view, roof, place, near);
            if (facet != HR_NO_FACET)
                sample_edge(roof, facet, place, feet);
            ahead += stride;
        }
        ahead -= length;
    }
}

static uint32_t roof_of(foot *feet, uint32_t facet)
{
    while (feet[facet].roof != facet)
        facet = feet[facet].roof = feet[feet[facet].roof].roof;
    return facet;
}

static void join_facets(const hr_plan_view *view, const hr_roof *roof, foot *feet)
{
    for (uint32_t edge = 0; edge < view->net.edge_count; edge++) {
        uint32_t from = view->net.edges[edge].from, to = hr_edge_end(&view->net, edge);
        if (!hr_is_scanned(view, from) || !hr_is_scanned(view, to))
            continue;
        uint32_t own = roof->facet_of[from], other = roof->facet_of[to];
        if (own == other || own == HR_NO_FACET || other == HR_NO_FACET ||
            fabs(hr_facet_z(&roof->facets.items[own], hr_place_of(view, to)) - view->z[to]) >
                2 * HR_ROUGHNESS)
            continue;
        own = roof_of(feet, own);
        feet[own].roof = roof_of(feet, other);
    }
}

static int compare_feet(const void *first, const void *second)
{
    const foot *a = first, *b = second;
    if (a->roof != b->roof)
        return a->roof < b->roof ? -1 : 1;
    return a->z != b->z ? (a->z > b->z) - (a->z < b->z) : (a->area > b->area) - (a->area < b->area);
}

/* The feet are sorted. The result has their whole area. */
static foot foot_at_share(const foot *feet, size_t count, double share)
{
    double area = 0, below = 0;
    for (size_t i = 0; i < count; i++)
        area += feet[i].area;
    size_t at = 0;
    for (; at + 1 < count && below + feet[at].area < share * area; at++)
        below += feet[at].area;
    return (foot){.z = feet[at].z, .area = area};
}

double hr_eave_level(const hr_plan_view *view, const hr_roof *roof, hr_ring outline)
{
    size_t count = roof->facets.count, roofs = 0;
    foot *feet = HR_NEW(foot, count);
    for (uint32_t i = 0; i < count; i++)
        feet[i] = (foot){i, roof->facets.items[i].lowest, roof->facets.items[i].area, 0, 0};
    follow_outline(view, roof, outline, feet);
    join_facets(view, roof, feet);
    for (uint32_t i = 0; i < count; i++) {
        feet[i].roof = roof_of(feet, i);
        if (feet[i].edge_samples > 0)
            feet[i].z = feet[i].edge_sum / feet[i].edge_samples;
    }
    qsort(feet, count, sizeof *feet, compare_feet);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && feet[end].roof == feet[first].roof)
            end++;
        feet[roofs++] = foot_at_share(feet + first, end - first, LOWER_SHARE);
    }
    qsort(feet, roofs, sizeof *feet, compare_feet);
    double level = foot_at_share(feet, roofs, 0.5).z;
    free(feet);
    return level;
}
