#include <stdlib.h>

#include "lidar/building/eaves.h"
#include "lidar/building/footprint.h"

/* With no facet to go by, eave and ridge are the heights that these shares of the roof are below.
 */
#define ROUGH_EAVE_SHARE 0.1
#define ROUGH_RIDGE_SHARE 0.98
#define SAME_SURFACE 0.1
enum { MOST_SAMPLES = 1 << 16 };

typedef HR_LIST(double) samples;

static int compare_samples(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Releases the samples. NaN if there are none. */
static double quantile(samples *values, double share)
{
    double found = NAN;
    if (values->count > 0) {
        qsort(values->items, values->count, sizeof(double), compare_samples);
        found = values->items[(size_t)(share * (double)(values->count - 1) + 0.5)];
    }
    free(values->items);
    return found;
}

/* Releases the samples. NaN if there are none. */
static double mean_of_middle(samples *values)
{
    size_t outer = values->count / 5;
    double sum = 0;
    if (values->count > 0)
        qsort(values->items, values->count, sizeof(double), compare_samples);
    for (size_t i = outer; i < values->count - outer; i++)
        sum += values->items[i];
    free(values->items);
    return values->count > 0 ? sum / (double)(values->count - 2 * outer) : NAN;
}

/* Not the median: along a hillside the nearest ground is that of either side, and none between. */
static double ground_level(const hr_building_points *points)
{
    size_t known = 0, seen = 0;
    for (size_t i = 0; i < points->count; i++)
        known += !isnan(points->terrain[i]);
    size_t stride = known / MOST_SAMPLES + 1;
    samples levels = {0};
    for (size_t i = 0; i < points->count; i++)
        if (!isnan(points->terrain[i]) && seen++ % stride == 0)
            HR_PUSH(levels, points->terrain[i]);
    return mean_of_middle(&levels);
}

/* The arc tangent from basic arithmetic, which has the same bits on every machine. */
static double degrees_of(double rise)
{
    enum { HALVINGS = 4 };
    for (int i = 0; i < HALVINGS; i++)
        rise /= 1 + sqrt(1 + rise * rise);
    double square = rise * rise;
    return rise * (1 - square * (1.0 / 3 - square * (1.0 / 5 - square / 7))) * (1 << HALVINGS) *
           (180 / M_PI);
}

static double mean_slope(const hr_roof *roof)
{
    double sum = 0, area = 0;
    for (size_t i = 0; i < roof->facets.count; i++) {
        const hr_facet *facet = &roof->facets.items[i];
        sum += facet->area * degrees_of(sqrt(hr_corner_dot(facet->rise, facet->rise)));
        area += facet->area;
    }
    return area > 0 ? sum / area : NAN;
}

static double upper_quantile(const hr_plan_view *view, const hr_roof *roof, double share)
{
    samples heights = {0};
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++)
        if (roof->is_upper[vertex])
            HR_PUSH(heights, view->z[vertex]);
    return quantile(&heights, share);
}

/* The highest place where two facets cross between neighbouring points. Scan lines can run along
 * both sides of a ridge and never on it. */
static double highest_crease(const hr_plan_view *view, const hr_roof *roof)
{
    double top = -INFINITY;
    for (uint32_t edge = 0; edge < view->net.edge_count; edge++) {
        uint32_t from = view->net.edges[edge].from, to = hr_edge_end(&view->net, edge);
        if (from > to || !hr_is_scanned(view, from) || !hr_is_scanned(view, to))
            continue;
        uint32_t own = roof->facet_of[from], other = roof->facet_of[to];
        if (own == other || own == HR_NO_FACET || other == HR_NO_FACET)
            continue;
        const hr_facet *near = &roof->facets.items[own], *far = &roof->facets.items[other];
        hr_corner start = hr_place_of(view, from), end = hr_place_of(view, to);
        double before = hr_facet_z(far, start) - hr_facet_z(near, start);
        double after = hr_facet_z(near, end) - hr_facet_z(far, end);
        if (before > 0 && after > 0)
            top = fmax(top, hr_facet_z(near, hr_corner_moved(start, hr_corner_minus(end, start),
                                                             before / (before + after))));
    }
    return top;
}

/* Noise lifts a point above its facet, and a facet overshoots the ridge: the lower is right. */
static double ridge_level(const hr_plan_view *view, const hr_roof *roof)
{
    if (roof->facets.count == 0)
        return upper_quantile(view, roof, ROUGH_RIDGE_SHARE);
    double top = highest_crease(view, roof);
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++) {
        if (roof->facet_of[vertex] == HR_NO_FACET || view->z[vertex] <= top)
            continue;
        const hr_facet *facet = &roof->facets.items[roof->facet_of[vertex]];
        top = fmax(top, fmin(view->z[vertex], hr_facet_z(facet, hr_place_of(view, vertex))));
    }
    return top;
}

/* Each vertex counts for the area around it, so overlapping strips do not count twice. */
static double mean_level(const hr_plan_view *view, const hr_roof *roof)
{
    double sum = 0, area = 0;
    for (uint32_t vertex = HR_FRAME_CORNERS; vertex < view->first_post; vertex++) {
        double share = roof->is_upper[vertex] ? hr_vertex_share(view, vertex) : 0;
        sum += share * view->z[vertex];
        area += share;
    }
    return area > 0 ? sum / area : upper_quantile(view, roof, 0.5);
}

static hr_status mark_roof_points(const hr_building_points *points, const hr_plan_view *view,
                                  const hr_roof *roof, hr_building *building, hr_error *error)
{
    building->is_roof = hr_alloc_data(points->count, 1, error);
    if (!building->is_roof)
        return HR_NO_MEMORY;
    hr_polygon_mark_inside(&building->footprint, points, building->is_roof);
    for (size_t i = 0; i < points->count; i++) {
        uint32_t vertex = view->vertex_of[i];
        building->is_roof[i] &=
            roof->is_upper[vertex] && points->xyz[i][2] >= view->z[vertex] - SAME_SURFACE;
    }
    return HR_OK;
}

static hr_status measure(const hr_building_points *points, hr_plan_view *view, hr_roof *roof,
                         hr_building *building, hr_error *error)
{
    HR_TRY(hr_plan_view_make(points, view, error));
    HR_TRY(hr_find_roof(view, roof, error));
    HR_TRY(hr_trace_footprint(view, roof, &building->footprint, error));
    building->area = hr_polygon_centroid(&building->footprint, building->centroid);
    building->spacing = roof->spacing;
    building->slope = mean_slope(roof);
    building->ground = ground_level(points);
    double ridge = ridge_level(view, roof);
    double eave = roof->facets.count > 0
                      ? hr_eave_level(view, roof, hr_polygon_ring(&building->footprint, 0))
                      : upper_quantile(view, roof, ROUGH_EAVE_SHARE);
    building->ridge = ridge - building->ground;
    building->eave = fmin(eave, ridge) - building->ground;
    double height = mean_level(view, roof) - building->ground;
    building->volume = height < 0 ? 0 : building->area * height;
    return mark_roof_points(points, view, roof, building, error);
}

hr_status hr_measure_building(const hr_building_points *points, hr_building *building,
                              hr_error *error)
{
    hr_plan_view view = {0};
    hr_roof roof = {0};
    hr_status status = measure(points, &view, &roof, building, error);
    hr_roof_free(&roof);
    hr_plan_view_free(&view);
    return status;
}

void hr_building_free(hr_building *building)
{
    hr_polygon_free(&building->footprint);
    free(building->is_roof);
    *building = (hr_building){0};
}
