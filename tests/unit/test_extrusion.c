/* Block models, and the distance from points to any mesh. */
#include <stdlib.h>

#include "lidar/building/polygon.h"
#include "tests/support/roofs.h"
#include "tests/support/testing.h"

static void free_mesh(hr_mesh *mesh)
{
    free(mesh->vertices.items);
    free(mesh->faces.items);
}

static hr_corner plan_of(const hr_mesh *mesh, size_t vertex)
{
    return (hr_corner){mesh->vertices.items[vertex].at[0], mesh->vertices.items[vertex].at[1]};
}

static size_t count_edges(const hr_mesh *mesh, uint32_t from, uint32_t to)
{
    size_t count = 0;
    for (const hr_face *face = mesh->faces.items; face < mesh->faces.items + mesh->faces.count;
         face++)
        for (int i = 0; i < 3; i++)
            count += face->vertices[i] == from && face->vertices[(i + 1) % 3] == to;
    return count;
}

/* It must be closed, with a handle for each courtyard, and every face of its roof must look up.
 * Returns the roof's area. */
static double extrude(scanned_roof *roof, hr_mesh *mesh)
{
    hr_error error;
    const hr_building *building = measure_roof(roof);
    assert_ok(hr_mesh_by_extrusion(&(hr_meshing){.points = &roof->points, .building = building},
                                   mesh, &error));
    assert_int_equal(2 * mesh->vertices.count + 4 * building->footprint.ring_ends.count,
                     mesh->faces.count + 8);
    double area = 0;
    for (size_t face = 0; face < mesh->faces.count; face++) {
        const uint32_t *at = mesh->faces.items[face].vertices;
        int on_top = 0;
        for (int i = 0; i < 3; i++) {
            assert_int_equal(count_edges(mesh, at[(i + 1) % 3], at[i]), 1);
            on_top += mesh->vertices.items[at[i]].at[2] > ROOF_GROUND;
        }
        hr_corner corners[3] = {plan_of(mesh, at[0]), plan_of(mesh, at[1]), plan_of(mesh, at[2])};
        double seen = hr_ring_area((hr_ring){corners, 0, 3});
        assert_true(on_top == 3 ? seen > 0 : on_top == 0 ? seen < 0 : seen == 0);
        area += on_top == 3 ? seen : 0;
    }
    return area;
}

/* Of `count` corners from `first` that make a ring. */
static size_t count_right_angles(const hr_mesh *mesh, size_t first, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        hr_corner corner = plan_of(mesh, 2 * (first + i));
        hr_corner ahead = hr_corner_minus(plan_of(mesh, 2 * (first + (i + 1) % count)), corner);
        hr_corner back =
            hr_corner_minus(plan_of(mesh, 2 * (first + (i + count - 1) % count)), corner);
        found += fabs(hr_corner_dot(hr_corner_unit(ahead), hr_corner_unit(back))) < 1e-4;
    }
    return found;
}

static double ell(double x, double y)
{
    return fabs(x) < 12 && fabs(y) < 9 && (x < -3 || y < 0) ? 6 : NAN;
}

static double skewed(double x, double y)
{
    return fabs(x - y / 3) < 9 && fabs(y) < 6 ? 6 : NAN;
}

static double tower(double x, double y)
{
    return hypot(x, y) < 12 ? 6 : NAN;
}

static void right_angles_are_where_the_building_has_them(void **state)
{
    (void)state;
    const struct {
        roof_shape *shape;
        size_t corners, right_angles;
        double area, height;
    } cases[] = {{gabled_house, 4, 4, 160, 7.5}, {ell, 6, 6, 297, 6}, {skewed, 4, 0, 216, 6}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        for (uint64_t seed = 0; seed < 8; seed++) {
            scanned_roof roof = {0};
            hr_mesh mesh = {0};
            scan_roof(&roof,
                      (roof_scan){cases[i].shape, 12, 12, 0.4 * (double)seed, SCATTERED, seed});
            assert_near(extrude(&roof, &mesh) / cases[i].area, 1, 0.02);
            assert_int_equal(mesh.vertices.count, 2 * cases[i].corners);
            assert_int_equal(count_right_angles(&mesh, 0, cases[i].corners), cases[i].right_angles);
            assert_near(mesh.vertices.items[0].at[2], ROOF_GROUND, 0);
            assert_near(mesh.vertices.items[1].at[2], ROOF_GROUND + cases[i].height, 0.06);
            free_mesh(&mesh);
            free_roof(&roof);
        }
    }
}

static void a_round_tower_stays_round(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    hr_mesh mesh = {0};
    scan_roof(&roof, (roof_scan){tower, 12, 15, 0, SCATTERED, 1});
    assert_near(extrude(&roof, &mesh) / (M_PI * 144), 1, 0.01);
    for (size_t i = 0; i < mesh.vertices.count; i++)
        assert_near(hr_corner_distance(plan_of(&mesh, i), (hr_corner){0, 0}), 12, 0.5);
    free_mesh(&mesh);
    free_roof(&roof);
}

static void a_courtyard_stays_open(void **state)
{
    (void)state;
    scanned_roof roof = {0};
    hr_mesh mesh = {0};
    scan_roof(&roof, (roof_scan){cloister, 15, 8, 0.3, SCATTERED, 2});
    assert_near(extrude(&roof, &mesh), 780, 8);
    assert_int_equal(mesh.vertices.count, 16);
    assert_int_equal(count_right_angles(&mesh, 0, 4) + count_right_angles(&mesh, 4, 4), 8);
    free_mesh(&mesh);
    free_roof(&roof);
}

static void any_jumble_gives_a_closed_block(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        scanned_roof roof = {0};
        hr_mesh mesh = {0};
        scan_jumble(&roof, seed);
        double area = extrude(&roof, &mesh);
        assert_near(area, roof.building.area, 5 + 0.1 * area);
        free_mesh(&mesh);
        free_roof(&roof);
    }
}

static void a_roof_below_the_ground_is_refused(void **state)
{
    (void)state;
    hr_error error;
    scanned_roof roof = {0};
    hr_mesh mesh = {0};
    scatter_roof_points(&roof, 200, (hr_vertex){{0, 0, -1}}, (hr_vertex){{5, 5, -1}});
    hr_meshing meshing = {.points = &roof.points, .building = measure_roof(&roof)};
    assert_fails(hr_mesh_by_extrusion(&meshing, &mesh, &error), HR_BAD_INPUT, "above the ground");
    free_mesh(&mesh);
    free_roof(&roof);
}

/* Its side is 10 m, and each of its faces is cut into many triangles. */
static hr_mesh make_cube(uint32_t cuts)
{
    hr_mesh mesh = {0};
    for (int side = 0; side < 6; side++) {
        for (uint32_t i = 0; i < (cuts + 1) * (cuts + 1); i++) {
            uint32_t row = i / (cuts + 1), column = i % (cuts + 1);
            uint32_t own = (uint32_t)mesh.vertices.count;
            hr_vertex vertex;
            vertex.at[side % 3] = side < 3 ? 0 : 10;
            vertex.at[(side + 1) % 3] = 10.0 * row / cuts;
            vertex.at[(side + 2) % 3] = 10.0 * column / cuts;
            HR_PUSH(mesh.vertices, vertex);
            if (row == cuts || column == cuts)
                continue;
            HR_PUSH(mesh.faces, (hr_face){{own, own + 1, own + cuts + 1}});
            HR_PUSH(mesh.faces, (hr_face){{own + 1, own + cuts + 2, own + cuts + 1}});
        }
    }
    HR_PUSH(mesh.faces, (hr_face){{0, 1, 1}});
    return mesh;
}

static double squared_to_cube(const double at[3])
{
    double outside = 0, nearest = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        double beyond = fabs(at[axis] - 5) - 5;
        outside += beyond > 0 ? beyond * beyond : 0;
        nearest = fmin(nearest, beyond * beyond);
    }
    return outside > 0 ? outside : nearest;
}

static void distances_are_exact_on_any_threads(void **state)
{
    (void)state;
    enum { POINTS = 10000 };
    static double xyz[POINTS][3];
    static uint8_t is_roof[POINTS];
    hr_random random = {5};
    double sum = 0, count = 0;
    for (int i = 0; i < POINTS; i++) {
        for (int axis = 0; axis < 3; axis++)
            xyz[i][axis] = hr_random_between(&random, -4, 14);
        is_roof[i] = i % 3 > 0;
        sum += is_roof[i] * squared_to_cube(xyz[i]);
        count += is_roof[i];
    }
    hr_building_points points = {.count = POINTS, .xyz = (const double(*)[3])xyz};
    hr_meshing meshing = {.points = &points, .building = &(hr_building){.is_roof = is_roof}};
    hr_pool *pool = hr_pool_create(2);
    for (uint32_t cuts = 1; cuts < 40; cuts *= 5) {
        hr_error error;
        hr_mesh cube = make_cube(cuts);
        double alone, pooled;
        meshing.exec.pool = NULL;
        assert_ok(hr_mesh_distance(&meshing, &cube, &alone, &error));
        meshing.exec.pool = pool;
        assert_ok(hr_mesh_distance(&meshing, &cube, &pooled, &error));
        assert_near(alone, sqrt(sum / count), 1e-12);
        assert_true(alone == pooled);
        free_mesh(&cube);
    }
    hr_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_angles_are_where_the_building_has_them),
        cmocka_unit_test(a_round_tower_stays_round),
        cmocka_unit_test(a_courtyard_stays_open),
        cmocka_unit_test(any_jumble_gives_a_closed_block),
        cmocka_unit_test(a_roof_below_the_ground_is_refused),
        cmocka_unit_test(distances_are_exact_on_any_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
