#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "lidar/building/poisson.h"
#include "tests/support/sound_meshes.h"
#include "tests/support/testing.h"

/* A roof's height at a place, or NaN where there is none. */
typedef double (*roof_shape)(double x, double y);

typedef struct {
    HR_LIST(hr_vertex) scanned;
    float *terrain;
    hr_building_points points;
    hr_building building;
    hr_meshing meshing;
    hr_mesh mesh;
    hr_error error;
} site;

/* Sites are turned, so that no wall follows the grid. */
static hr_vertex turned(double x, double y, double z)
{
    return (hr_vertex){{0.8 * x - 0.6 * y, 0.6 * x + 0.8 * y, z}};
}

static void scan(site *s, roof_shape shape, double length, double width, double spacing)
{
    hr_random random = {7};
    for (int row = 0; row < (int)(width / spacing + 0.5); row++)
        for (int column = 0; column < (int)(length / spacing + 0.5); column++) {
            double x = (column + hr_random_between(&random, 0.2, 0.8)) * spacing;
            double y = (row + hr_random_between(&random, 0.2, 0.8)) * spacing;
            double z = shape(x, y) + hr_random_between(&random, -0.03, 0.03);
            if (!isnan(z))
                HR_PUSH(s->scanned, turned(x, y, z));
        }
}

static int by_coordinates(const void *first, const void *second)
{
    const double *a = first, *b = second;
    int axis = a[0] != b[0] ? 0 : 1 + (a[1] == b[1]);
    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

static void measure(site *s)
{
    qsort(hr_must(s->scanned.items), s->scanned.count, sizeof(hr_vertex), by_coordinates);
    s->terrain = HR_NEW(float, s->scanned.count);
    s->points =
        (hr_building_points){s->scanned.count, (const double(*)[3])s->scanned.items, s->terrain};
    assert_int_equal(hr_measure_building(&s->points, &s->building, &s->error), HR_OK);
    s->meshing =
        (hr_meshing){&s->points, &s->building, {.isa = hr_best_isa()}, .memory = UINT64_MAX};
}

static void free_mesh(hr_mesh *mesh)
{
    free(mesh->vertices.items);
    free(mesh->faces.items);
    *mesh = (hr_mesh){0};
}

static void free_site(site *s)
{
    free_mesh(&s->mesh);
    hr_building_free(&s->building);
    free(s->scanned.items);
    free(s->terrain);
}

static void make_mesh(site *s, int depth)
{
    free_mesh(&s->mesh);
    s->meshing.depth = depth;
    assert_int_equal(hr_mesh_by_poisson(&s->meshing, &s->mesh, &s->error), HR_OK);
    assert_is_sound(&s->mesh);
}

/* Of the points that `counted` marks. */
static double distance_of(const site *s, const uint8_t *counted)
{
    hr_building building = s->building;
    building.is_roof = (uint8_t *)counted;
    hr_meshing meshing = s->meshing;
    meshing.building = &building;
    hr_error error;
    double rms = NAN;
    assert_int_equal(hr_mesh_distance(&meshing, &s->mesh, &rms, &error), HR_OK);
    return rms;
}

static long genus_of(const hr_mesh *mesh)
{
    return 1 - ((long)mesh->vertices.count - (long)mesh->faces.count / 2) / 2;
}

static double gable(double x, double y)
{
    (void)x;
    return 8 - 0.75 * fabs(y - 4);
}

static double flat(double x, double y)
{
    (void)x, (void)y;
    return 6;
}

static double tower_on_podium(double x, double y)
{
    return x > 4 && x < 9 && y > 2 && y < 6 ? 15 : 4;
}

static double courtyard(double x, double y)
{
    return x > 4 && x < 12 && y > 4 && y < 12 ? NAN : 6;
}

static double dumbbell(double x, double y)
{
    return x > 8 && x < 24 && fabs(y - 4) > 0.5 ? NAN : 6;
}

static double thicket(double x, double y)
{
    return 6 + 3 * sin(977 * x * y);
}

static void meshes_have_their_buildings_shapes(void **state)
{
    (void)state;
    static const struct {
        roof_shape shape;
        double length, width, spacing, volume, tolerance;
        long genus;
    } cases[] = {
        {gable, 12, 8, 0.2, 12 * 8 * 6.5, 0.03, 0},
        {tower_on_podium, 12, 8, 0.25, 12 * 8 * 4 + 5 * 4 * 11, 0.05, 0},
        {courtyard, 16, 16, 0.25, (16 * 16 - 8 * 8) * 6, 0.03, 1},
        {flat, 300, 1, 0.25, 300 * 6, 0.2, 0},
        {flat, 1, 1, 0.1, 6, 0.2, 0},
        {flat, 40, 30, 2, 40 * 30 * 6, 0.1, 0},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        site s = {0};
        scan(&s, cases[i].shape, cases[i].length, cases[i].width, cases[i].spacing);
        measure(&s);
        make_mesh(&s, 0);
        assert_true(fabs(volume_of(&s.mesh) / cases[i].volume - 1) < cases[i].tolerance);
        assert_true(distance_of(&s, s.building.is_roof) < 0.3 * s.mesh.cell);
        assert_int_equal(genus_of(&s.mesh), cases[i].genus);
        double lowest = INFINITY;
        for (size_t k = 0; k < s.mesh.vertices.count; k++)
            lowest = fmin(lowest, s.mesh.vertices.items[k].at[2]);
        assert_true(lowest == 0);
        free_site(&s);
    }
}

static void an_overhang_a_light_well_and_an_aerial_are_followed_unless_walls_are_plain(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, flat, 12, 8, 0.2);
    for (int layer = 1; layer < 10; layer++)
        for (int i = 4; i < 20; i++)
            HR_PUSH(s.scanned, turned(0.5 * i, 1.2, 0.5 * layer));
    for (int i = 0; i < 8; i++)
        HR_PUSH(s.scanned, turned(5 + 0.3 * i, 4.5, 2));
    HR_PUSH(s.scanned, turned(9, 5, 9));
    measure(&s);
    make_mesh(&s, 0);
    uint8_t *counted = HR_NEW(uint8_t, s.points.count);
    for (int above = 0; above < 2; above++) {
        for (size_t i = 0; i < s.points.count; i++)
            counted[i] = above ? s.points.xyz[i][2] > 7 : s.points.xyz[i][2] < 5;
        assert_true(distance_of(&s, counted) < (above ? 0.4 : 0.15));
    }
    s.meshing.has_plain_walls = true;
    make_mesh(&s, 0);
    for (size_t i = 0; i < s.points.count; i++)
        counted[i] = s.points.xyz[i][2] < 5;
    assert_true(distance_of(&s, counted) > 0.9);
    assert_true(fabs(volume_of(&s.mesh) / (12 * 8 * 6) - 1) < 0.03);
    assert_int_equal(genus_of(&s.mesh), 0);
    free(counted);
    free_site(&s);
}

static void depth_halves_the_cell_until_the_points_can_tell_no_more(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, gable, 12, 8, 0.25);
    measure(&s);
    for (int depth = 2; depth <= 6; depth++) {
        make_mesh(&s, depth);
        assert_true(fabs(s.mesh.cell * (1 << depth) - (0.8 * 12 + 0.6 * 8)) < 0.5);
    }
    make_mesh(&s, 7);
    size_t faces = s.mesh.faces.count;
    make_mesh(&s, 9);
    assert_true(s.mesh.faces.count > faces);
    assert_true(s.mesh.cell == 0.75 * s.building.spacing);
    free_site(&s);
}

static void a_neck_thinner_than_a_cell_loses_no_wing(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, dumbbell, 32, 8, 0.25);
    measure(&s);
    make_mesh(&s, 4);
    assert_true(volume_of(&s.mesh) > 0.8 * 2 * 8 * 8 * 6);
    free_site(&s);
}

static void a_tree_taken_for_a_building_gets_a_sound_mesh(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, thicket, 6, 6, 0.2);
    measure(&s);
    make_mesh(&s, 0);
    assert_true(distance_of(&s, s.building.is_roof) < 0.15);
    free_site(&s);
}

static void what_cannot_be_meshed_says_why(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, flat, 300, 1, 0.25);
    measure(&s);
    s.meshing.depth = 2;
    assert_int_equal(hr_mesh_by_poisson(&s.meshing, &s.mesh, &s.error), HR_BAD_INPUT);
    assert_contains(s.error.text, "too thin");
    free_mesh(&s.mesh);
    s.building.ground = 7;
    assert_int_equal(hr_mesh_by_poisson(&s.meshing, &s.mesh, &s.error), HR_BAD_INPUT);
    assert_contains(s.error.text, "above the ground");
    free_site(&s);
}

static void memory_and_threads_change_no_mesh(void **state)
{
    (void)state;
    site s = {0};
    scan(&s, tower_on_podium, 12, 8, 0.25);
    measure(&s);
    s.meshing.exec = (hr_exec){.isa = HR_ISA_PLAIN};
    make_mesh(&s, 0);
    s.meshing.exec = (hr_exec){.pool = hr_pool_create(2), .isa = hr_best_isa()};
    hr_mesh mesh = {0};
    hr_status status = HR_NO_MEMORY;
    for (s.meshing.memory = 1 << 17; status == HR_NO_MEMORY; s.meshing.memory *= 2) {
        free_mesh(&mesh);
        status = hr_mesh_by_poisson(&s.meshing, &mesh, &s.error);
    }
    assert_int_equal(status, HR_OK);
    assert_between(s.meshing.memory, 1 << 20, 1 << 24);
    assert_int_equal(mesh.faces.count, s.mesh.faces.count);
    assert_memory_equal(mesh.faces.items, s.mesh.faces.items, mesh.faces.count * sizeof(hr_face));
    assert_memory_equal(mesh.vertices.items, s.mesh.vertices.items,
                        mesh.vertices.count * sizeof(hr_vertex));
    hr_pool_destroy(s.meshing.exec.pool);
    free_mesh(&mesh);
    free_site(&s);
}

/* Noise has every case of a cube, zeros, cavities and loose parts, and a loose tolerance makes
 * collapses cross. */
static void any_function_gives_a_sound_mesh(void **state)
{
    (void)state;
    hr_random random = {1};
    float values[(HR_POISSON_SOLVED + 2) * HR_POISSON_NODES];
    hr_indicator solid = {{2, 1, 1}, (uint32_t[]){2, 3}, values, HR_POISSON_SOLVED + 2};
    for (int round = 0; round < 8; round++) {
        for (size_t i = 0; i < HR_COUNT_OF(values); i++) {
            double value = hr_random_between(&random, -1, 0.6 + 0.3 * round);
            values[i] = i < HR_POISSON_NODES ? -0.5F : (float)(round % 2 ? value : rint(2 * value));
        }
        hr_mesh mesh = {.cell = 1};
        hr_error error;
        assert_int_equal(hr_trace_surface(&solid, UINT64_MAX, &mesh, &error), HR_OK);
        assert_is_sound(&mesh);
        size_t faces = mesh.faces.count;
        assert_int_equal(hr_simplify(&mesh, 1, UINT64_MAX, &error), HR_OK);
        assert_is_sound(&mesh);
        assert_true(mesh.faces.count < faces);
        free_mesh(&mesh);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(meshes_have_their_buildings_shapes),
        cmocka_unit_test(
            an_overhang_a_light_well_and_an_aerial_are_followed_unless_walls_are_plain),
        cmocka_unit_test(depth_halves_the_cell_until_the_points_can_tell_no_more),
        cmocka_unit_test(a_neck_thinner_than_a_cell_loses_no_wing),
        cmocka_unit_test(a_tree_taken_for_a_building_gets_a_sound_mesh),
        cmocka_unit_test(what_cannot_be_meshed_says_why),
        cmocka_unit_test(memory_and_threads_change_no_mesh),
        cmocka_unit_test(any_function_gives_a_sound_mesh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
