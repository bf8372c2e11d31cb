#include "tests/support/roofs.h"

#include <stdlib.h>

#include "lidar/building/polygon.h"
#include "tests/support/testing.h"

double gabled_house(double x, double y)
{
    return fabs(x) < 8 && fabs(y) < 5 ? 9 - 0.6 * fabs(y) : NAN;
}

double cloister(double x, double y)
{
    return fabs(x) < 15 && fabs(y) < 15 && !(fabs(x) < 6 && fabs(y) < 5) ? 8 : NAN;
}

void add_roof_point(scanned_roof *roof, double x, double y, double height)
{
    HR_PUSH(roof->cloud, (hr_vertex){{x, y, ROOF_GROUND + height}});
}

void scatter_roof_points(scanned_roof *roof, size_t count, hr_vertex low, hr_vertex high)
{
    hr_random random = {roof->cloud.count};
    for (size_t i = 0; i < count; i++) {
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = hr_random_between(&random, low.at[axis], high.at[axis]);
        add_roof_point(roof, at[0], at[1], at[2]);
    }
}

void scan_roof(scanned_roof *roof, roof_scan scan)
{
    hr_random random = {scan.seed};
    double spacing = 1 / sqrt(scan.density), cosine = cos(scan.turn), sine = sin(scan.turn);
    int half = (int)(1.5 * scan.reach / spacing) + 1;
    for (int row = -half; row < half; row++) {
        for (int column = -half; column < half; column++) {
            double x = (column + 0.5) * spacing, y = (row + 0.5) * spacing;
            if (scan.pattern == SCATTERED) {
                x = hr_random_between(&random, -half, half) * spacing;
                y = hr_random_between(&random, -half, half) * spacing;
            }
            double height = scan.shape(x * cosine + y * sine, y * cosine - x * sine);
            if (!isnan(height))
                add_roof_point(roof, x, y, height + hr_random_between(&random, -0.03, 0.03));
        }
    }
}

void scan_jumble(scanned_roof *roof, uint64_t seed)
{
    hr_random random = {seed};
    double density = hr_random_between(&random, 0.5, 12);
    for (uint64_t boxes = 2 + hr_random_below(&random, 20); boxes > 0; boxes--) {
        hr_vertex low, high;
        for (int axis = 0; axis < 2; axis++) {
            low.at[axis] = hr_random_between(&random, 0, 25);
            high.at[axis] = low.at[axis] + hr_random_between(&random, 0.1, 8);
        }
        low.at[2] = high.at[2] = hr_random_between(&random, 3, 12);
        double area = (high.at[0] - low.at[0]) * (high.at[1] - low.at[1]);
        scatter_roof_points(roof, (size_t)(area * density), low, high);
    }
    scatter_roof_points(roof, 1 + hr_random_below(&random, 200), (hr_vertex){{0, 0, 2}},
                        (hr_vertex){{30, 30, 20}});
}

static int compare_points(const void *first, const void *second)
{
    const double *a = first, *b = second;
    int axis = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;
    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

static double side_of(hr_corner a, hr_corner b, hr_corner place)
{
    return (b.x - a.x) * (place.y - a.y) - (b.y - a.y) * (place.x - a.x);
}

static void assert_apart(hr_ring ring, hr_ring other)
{
    for (size_t i = 0; i < ring.count; i++) {
        hr_corner a = ring.corners[i], b = hr_ring_corner(ring, i + 1);
        for (size_t j = 0; j < other.count; j++) {
            hr_corner p = other.corners[j], q = hr_ring_corner(other, j + 1);
            assert_false(side_of(a, b, p) * side_of(a, b, q) < 0 &&
                         side_of(p, q, a) * side_of(p, q, b) < 0);
            assert_true(ring.first + i == other.first + j || hr_corner_distance(a, p) > 0);
        }
    }
}

static void assert_valid(const hr_polygon *polygon)
{
    assert_true(polygon->ring_ends.count > 0);
    for (size_t i = 0; i < polygon->ring_ends.count; i++) {
        hr_ring ring = hr_polygon_ring(polygon, i);
        assert_true(i == 0 ? hr_ring_area(ring) > 0 : hr_ring_area(ring) < 0);
        for (size_t j = 0; j <= i; j++) {
            hr_ring other = hr_polygon_ring(polygon, j);
            assert_apart(ring, other);
            assert_true(j == i || hr_ring_contains(other, ring.corners[0]) == (j == 0));
        }
    }
}

const hr_building *measure_roof(scanned_roof *roof)
{
    hr_error error;
    size_t count = roof->cloud.count;
    qsort(roof->cloud.items, count, sizeof(hr_vertex), compare_points);
    roof->terrain = HR_NEW(float, count);
    for (size_t i = 0; i < count; i++)
        roof->terrain[i] = ROOF_GROUND;
    roof->points =
        (hr_building_points){count, (const double(*)[3])roof->cloud.items, roof->terrain};
    assert_ok(hr_measure_building(&roof->points, &roof->building, &error));
    assert_valid(&roof->building.footprint);
    return &roof->building;
}

void free_roof(scanned_roof *roof)
{
    hr_building_free(&roof->building);
    free(roof->cloud.items);
    free(roof->terrain);
    *roof = (scanned_roof){0};
}
