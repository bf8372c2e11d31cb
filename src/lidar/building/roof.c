#include "lidar/building/roof.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_FACET_AREA 3.0
enum { LEAST_FACET_POINTS = 8, SEED_POINTS = 12, MOST_NEIGHBOURS = 48 };

static void list_around(const hr_plan_view *view, uint32_t vertex, double reach, size_t limit,
                        hr_vertex_list *around)
{
    around->count = 0;
    HR_PUSH(*around, vertex);
    hr_spread_within(view, (hr_window){hr_place_of(view, vertex), {1, 0}, reach, reach}, limit,
                     around);
}

typedef struct {
    int level, higher, lower; /* by more than a roof's slope explains */
} neighbour_counts;

static neighbour_counts count_neighbours(const hr_plan_view *view, uint32_t vertex)
{
    neighbour_counts counts = {0};
    HR_EACH_SPOKE (spoke, &view->net, vertex) {
        uint32_t other = hr_edge_end(&view->net, spoke);
        if (!hr_is_scanned(view, other))
            continue;
        if (view->z[other] > view->z[vertex])
            *(hr_height_over(view, other, vertex) > 0 ? &counts.higher : &counts.level) += 1;
        else
            *(hr_height_over(view, vertex, other) > 0 ? &counts.lower : &counts.level) += 1;
    }
    return counts;
}

enum { HAS_STEP = 1, IS_SUPPORTED = 2 };

/* A vertex is supported by two neighbours at its level, which aerials and twigs seldom have. */
static uint8_t look_at_neighbours(const hr_plan_view *view, uint32_t vertex)
{
    neighbour_counts counts = count_neighbours(view, vertex);
    if (counts.higher + counts.lower == 0)
        return IS_SUPPORTED;
    return counts.level >= 2 ? HAS_STEP | IS_SUPPORTED : HAS_STEP;
}

static bool is_overhung(const hr_plan_view *view, const uint8_t *traits, uint32_t vertex,
                        hr_vertex_list *around)
{
    list_around(view, vertex, fmax(view->gap, 0.15), MOST_NEIGHBOURS, around);
    for (size_t i = 1; i < around->count; i++)
        if (traits[around->items[i]] & IS_SUPPORTED &&
            hr_height_over(view, around->items[i], vertex) > 0)
            return true;
    return false;
}

static hr_status find_upper_surface(const hr_plan_view *view, hr_roof *roof, hr_error *error)
{
    uint8_t *traits = hr_alloc_data(view->first_post, 1, error);
    if (!traits)
        return HR_NO_MEMORY;
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++)
        traits[vertex] = look_at_neighbours(view, vertex);
    hr_vertex_list around = {0};
    bool any = false;
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++) {
        roof->is_upper[vertex] =
            traits[vertex] & IS_SUPPORTED &&
            !(traits[vertex] & HAS_STEP && is_overhung(view, traits, vertex, &around));
        any |= roof->is_upper[vertex];
    }
    if (!any)
        memset(roof->is_upper, 1, view->first_post);
    free(around.items);
    free(traits);
    return HR_OK;
}

/* There are two triangles for each vertex. */
static double measure_spacing(const hr_plan_view *view, const hr_roof *roof)
{
    double area = 0, triangles = 0;
    for (uint32_t edge = 0; edge < view->net.edge_count; edge += 3) {
        double part = hr_scanned_area(view, edge);
        const hr_half_edge *sides = &view->net.edges[edge];
        if (part > 0 && roof->is_upper[sides[0].from] && roof->is_upper[sides[1].from] &&
            roof->is_upper[sides[2].from]) {
            area += part;
            triangles++;
        }
    }
    return triangles > 0 ? sqrt(2 * area / triangles) : view->gap;
}

double hr_vertex_share(const hr_plan_view *view, uint32_t vertex)
{
    double area = 0;
    HR_EACH_SPOKE (spoke, &view->net, vertex)
        area += hr_scanned_area(view, spoke);
    return area / 3;
}

/* Sums over vertices, as seen from the first. */
typedef struct {
    uint32_t first;
    double count, x, y, z, xx, xy, yy, xz, yz;
} plane_sums;

static void add_vertex(const hr_plan_view *view, plane_sums *sums, uint32_t vertex)
{
    hr_corner at = hr_corner_minus(hr_place_of(view, vertex), hr_place_of(view, sums->first));
    double z = view->z[vertex] - view->z[sums->first];
    sums->count++;
    sums->x += at.x;
    sums->y += at.y;
    sums->z += z;
    sums->xx += at.x * at.x;
    sums->xy += at.x * at.y;
    sums->yy += at.y * at.y;
    sums->xz += at.x * z;
    sums->yz += at.y * z;
}

/* Least squares in z. The damping makes a line of points level across. */
static hr_facet fit_plane(const hr_plan_view *view, const plane_sums *sums)
{
    const double damping = 1e-5, n = sums->count;
    double x = sums->x / n, y = sums->y / n, z = sums->z / n;
    double xx = sums->xx / n - x * x + damping, yy = sums->yy / n - y * y + damping;
    double xy = sums->xy / n - x * y, xz = sums->xz / n - x * z, yz = sums->yz / n - y * z;
    double determinant = xx * yy - xy * xy;
    return (hr_facet){
        .middle = hr_corner_moved(hr_place_of(view, sums->first), (hr_corner){x, y}, 1),
        .z = view->z[sums->first] + z,
        .rise = {(xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant}};
}

static double misfit(const hr_plan_view *view, const hr_facet *facet, uint32_t vertex)
{
    return fabs(view->z[vertex] - hr_facet_z(facet, hr_place_of(view, vertex)));
}

typedef struct {
    const hr_plan_view *view;
    hr_roof *roof;
    uint8_t *is_spent; /* it was in a facet that came out too small, and seeds no other */
    hr_vertex_list members;
} growing;

static bool is_free(const growing *grow, uint32_t vertex)
{
    return hr_is_scanned(grow->view, vertex) && grow->roof->is_upper[vertex] &&
           grow->roof->facet_of[vertex] == HR_NO_FACET;
}

/* A seed is a few free vertices around one that lie well within a plane. */
static bool sow(growing *grow, uint32_t vertex, double tolerance, plane_sums *sums)
{
    const hr_plan_view *view = grow->view;
    hr_vertex_list *seed = &grow->members;
    list_around(view, vertex, INFINITY, SEED_POINTS, seed);
    *sums = (plane_sums){.first = vertex};
    for (size_t i = 0; i < seed->count; i++) {
        if (!is_free(grow, seed->items[i]))
            return false;
        add_vertex(view, sums, seed->items[i]);
    }
    hr_facet facet = fit_plane(view, sums);
    for (size_t i = 0; i < seed->count; i++)
        if (misfit(view, &facet, seed->items[i]) > tolerance)
            return false;
    return true;
}

static void grow_facet(growing *grow, plane_sums *sums)
{
    const hr_plan_view *view = grow->view;
    hr_roof *roof = grow->roof;
    hr_vertex_list *members = &grow->members;
    for (size_t i = 0; i < members->count; i++)
        roof->facet_of[members->items[i]] = (uint32_t)roof->facets.count;
    double area = 0;
    for (size_t i = 0; i < members->count; i++) {
        hr_facet facet = fit_plane(view, sums);
        area += hr_vertex_share(view, members->items[i]);
        HR_EACH_SPOKE (spoke, &view->net, members->items[i]) {
            uint32_t other = hr_edge_end(&view->net, spoke);
            if (!is_free(grow, other) || misfit(view, &facet, other) > HR_ROUGHNESS)
                continue;
            roof->facet_of[other] = (uint32_t)roof->facets.count;
            add_vertex(view, sums, other);
            HR_PUSH(*members, other);
        }
    }
    if (area >= LEAST_FACET_AREA && members->count >= LEAST_FACET_POINTS) {
        hr_facet facet = fit_plane(view, sums);
        facet.area = area;
        facet.lowest = INFINITY;
        for (size_t i = 0; i < members->count; i++)
            facet.lowest =
                fmin(facet.lowest, hr_facet_z(&facet, hr_place_of(view, members->items[i])));
        HR_PUSH(roof->facets, facet);
        return;
    }
    for (size_t i = 0; i < members->count; i++) {
        roof->facet_of[members->items[i]] = HR_NO_FACET;
        grow->is_spent[members->items[i]] = true;
    }
}

/* The flattest seeds go first, so that few facets start astride a ridge. */
static hr_status find_facets(const hr_plan_view *view, hr_roof *roof, hr_error *error)
{
    growing grow = {view, roof, hr_alloc_data(view->first_post, 1, error), {0}};
    if (!grow.is_spent)
        return HR_NO_MEMORY;
    memset(grow.is_spent, 0, view->first_post);
    for (int strictness = 4; strictness > 0; strictness /= 2) {
        for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++) {
            plane_sums sums;
            if (is_free(&grow, vertex) && !grow.is_spent[vertex] &&
                sow(&grow, vertex, HR_ROUGHNESS / strictness, &sums))
                grow_facet(&grow, &sums);
        }
    }
    free(grow.is_spent);
    free(grow.members.items);
    return HR_OK;
}

/* Among a wall's many points, some have neighbours at their level by chance. They are on no facet,
 * and unlike a chimney's top they have others above them. */
static void drop_wall_points(const hr_plan_view *view, hr_roof *roof)
{
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++) {
        if (!roof->is_upper[vertex] || roof->facet_of[vertex] != HR_NO_FACET)
            continue;
        neighbour_counts counts = count_neighbours(view, vertex);
        roof->is_upper[vertex] = counts.higher == 0 || counts.higher + counts.lower < 2;
    }
}

hr_status hr_find_roof(const hr_plan_view *view, hr_roof *roof, hr_error *error)
{
    roof->is_upper = hr_alloc_data(view->first_post, 1, error);
    roof->facet_of = hr_alloc_data(view->first_post, sizeof *roof->facet_of, error);
    if (!roof->is_upper || !roof->facet_of)
        return HR_NO_MEMORY;
    for (uint32_t vertex = 0; vertex < view->first_post; vertex++)
        roof->facet_of[vertex] = HR_NO_FACET;
    HR_TRY(find_upper_surface(view, roof, error));
    HR_TRY(find_facets(view, roof, error));
    if (roof->facets.count > 0)
        drop_wall_points(view, roof);
    roof->spacing = measure_spacing(view, roof);
    return HR_OK;
}

void hr_roof_free(hr_roof *roof)
{
    free(roof->is_upper);
    free(roof->facet_of);
    free(roof->facets.items);
}
