#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/points/features.h"
#include "tests/kernels/check.h"
#include "tests/kernels/clouds.h"
#include "tests/kernels/features_reference.h"

enum { VALUES, NORMAL, VECTORS, MEASURES, FIELDS = MEASURES + HR_MEASURE_COUNT };
enum { ALL_FIELDS = (1 << FIELDS) - 1, REFERENCE_ROWS = 250 };

/* A few roundings to float32. */
static const double tolerance = 5e-7;

typedef struct {
    hr_status status;
    hr_error error;
    check_array fields[FIELDS];
} outcome;

static size_t width_of(int field)
{
    return field >= MEASURES ? 1 : field == VECTORS ? 9 : 3;
}

static const float *row_of(const outcome *got, int field, size_t row)
{
    return (const float *)got->fields[field].host + row * width_of(field);
}

/* `args` has host positions and no outputs; `fields` has a bit for each output to ask for. */
static outcome run_on(checker *check, const check_path *path, hr_features_args args, int fields)
{
    outcome got = {0};
    check_array positions = check_array_make(path, args.positions, args.rows * 3 * sizeof(double));
    for (int f = 0; f < FIELDS; f++)
        if (fields >> f & 1)
            got.fields[f] =
                check_array_make(path, NULL, args.wanted_rows * width_of(f) * sizeof(float));
    args.positions = positions.data;
    args.out.eigenvalues = got.fields[VALUES].data;
    args.out.normal = got.fields[NORMAL].data;
    args.out.eigenvectors = got.fields[VECTORS].data;
    for (int i = 0; i < HR_MEASURE_COUNT; i++)
        args.out.measures[i] = got.fields[MEASURES + i].data;
    got.status = hr_features(&path->exec, &args, &got.error);
    for (int f = 0; f < FIELDS; f++)
        if (fields >> f & 1)
            check_array_fetch(check, &got.fields[f]);
    check_array_free(&positions);
    return got;
}

static void free_outcome(outcome *got)
{
    for (int f = 0; f < FIELDS; f++)
        check_array_free(&got->fields[f]);
}

static bool is_canonical_nan(const float *values, size_t count)
{
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        all = all && bits == 0x7fc00000;
    }
    return all;
}

static double dot(const float *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static bool faces_up(const float *v)
{
    return v[2] != 0 ? v[2] > 0 : v[1] != 0 ? v[1] > 0 : v[0] > 0;
}

/* Each of these returns what is wrong, or NULL. */

static const char *judge_undefined(const outcome *got, size_t row, int count)
{
    const float *values = row_of(got, VALUES, row);
    if (count >= 3 && !(values[0] == 0 && values[1] == 0 && values[2] == 0))
        return "coinciding points have eigenvalues other than 0";
    for (int f = count < 3 ? VALUES : NORMAL; f < FIELDS; f++)
        if (!is_canonical_nan(row_of(got, f, row), width_of(f)))
            return "a value that cannot be computed is not the one NaN";
    return NULL;
}

static const char *judge_values(const outcome *got, size_t row, const reference_shape *expected)
{
    const double *l = expected->values;
    const float *values = row_of(got, VALUES, row);
    for (int i = 0; i < 3; i++)
        if (!check_is_near(values[i], l[i], tolerance * fabs(l[i]) + 1e-13 * l[0]))
            return "an eigenvalue is wrong";
    if (values[0] < values[1] || values[1] < values[2] || signbit(values[2]))
        return "the eigenvalues are negative or out of order";
    const double measures[HR_MEASURE_COUNT] = {
        [HR_LINEARITY] = (l[0] - l[1]) / l[0],
        [HR_PLANARITY] = (l[1] - l[2]) / l[0],
        [HR_SPHERICITY] = l[2] / l[0],
        [HR_ANISOTROPY] = (l[0] - l[2]) / l[0],
        [HR_SURFACE_VARIATION] = l[2] / (l[0] + l[1] + l[2]),
        [HR_VERTICALITY] = 1 - fabsf(row_of(got, NORMAL, row)[2]),
    };
    for (int i = 0; i < HR_MEASURE_COUNT; i++) {
        float measure = *row_of(got, MEASURES + i, row);
        if (!check_is_near(measure, measures[i], tolerance) || signbit(measure) || measure > 1)
            return "a measure is wrong";
    }
    return NULL;
}

/* Equal eigenvalues leave a choice of vectors, so each is judged by what the matrix does to it. */
static const char *judge_frame(const float *frame, const reference_shape *expected)
{
    const double *l = expected->values;
    for (int i = 0; i < 3; i++) {
        const float *v = frame + 3 * i, *a = frame + 3 * ((i + 1) % 3),
                    *b = frame + 3 * ((i + 2) % 3);
        if (!check_is_near(dot(v, (double[]){v[0], v[1], v[2]}), 1, tolerance))
            return "an eigenvector is not of unit length";
        for (int j = 0; j < 3; j++) {
            int p = (j + 1) % 3, q = (j + 2) % 3;
            if (!check_is_near(dot(v, expected->covariance[j]), l[i] * v[j], tolerance * l[0]))
                return "an eigenvector does not belong to its eigenvalue";
            if (!check_is_near(v[j], (double)a[p] * b[q] - (double)a[q] * b[p], tolerance))
                return "the eigenvectors are no right-handed frame";
        }
    }
    return faces_up(frame) ? NULL : "the first eigenvector faces down";
}

static const char *judge_normal(const outcome *got, const hr_features_args *args, size_t row,
                                const reference_shape *expected)
{
    const double *l = expected->values;
    const float *normal = row_of(got, NORMAL, row);
    double sign = dot(normal, expected->normal) < 0 ? -1 : 1, sight[3];
    for (int i = 0; i < 3; i++) {
        if (normal[i] != row_of(got, VECTORS, row)[6 + i])
            return "the normal is not the last eigenvector";
        if (!check_is_near(normal[i], sign * expected->normal[i],
                           tolerance + 1e-13 * l[0] / (l[1] - l[2])))
            return "the normal is wrong";
        sight[i] = args->viewpoint[i] - args->positions[3 * row + i];
    }
    if (!args->has_viewpoint)
        return faces_up(normal) ? NULL : "the normal faces down";
    double slack = 2e-5 + tolerance * (fabs(sight[0]) + fabs(sight[1]) + fabs(sight[2]));
    return dot(normal, sight) >= -slack ? NULL : "the normal faces away from the viewpoint";
}

static const char *judge_row(const outcome *got, const hr_features_args *args, size_t row)
{
    reference_shape expected =
        reference_shape_of(args->positions, args->rows, row, args->k, args->radius);
    if (expected.count < 3 || expected.values[0] == 0)
        return judge_undefined(got, row, expected.count);
    const char *fault = judge_values(got, row, &expected);
    fault = fault ? fault : judge_frame(row_of(got, VECTORS, row), &expected);
    return fault ? fault : judge_normal(got, args, row, &expected);
}

/* Runs with every output. Clouds are shuffled, so the first rows are a fair sample. */
static outcome run_against_reference(checker *check, const check_path *path,
                                     const hr_features_args *args)
{
    outcome got = run_on(check, path, *args, ALL_FIELDS);
    if (!check_that(check, path, got.status == HR_OK, "%s", got.error.text))
        return got;
    for (size_t row = 0; row < HR_MIN(args->wanted_rows, REFERENCE_ROWS); row++) {
        const char *fault = judge_row(&got, args, row);
        if (!check_that(check, path, !fault, "row %zu: %s", row, fault ? fault : ""))
            break;
    }
    return got;
}

/* Compares the rows and fields that `args` and `fields` ask for. */
static void expect_same_bits(checker *check, const check_path *path, const hr_features_args *args,
                             int fields, const outcome *plain)
{
    outcome got = run_on(check, path, *args, fields);
    if (check_that(check, path, got.status == HR_OK, "%s", got.error.text))
        for (int f = 0; f < FIELDS; f++)
            if (fields >> f & 1)
                check_that(check, path,
                           !memcmp(got.fields[f].host, plain->fields[f].host, got.fields[f].bytes),
                           "field %d differs from the plain path's", f);
    free_outcome(&got);
}

static void check_every_path(checker *check, const hr_features_args *args)
{
    outcome plain = run_against_reference(check, &check->paths[0], args);
    for (int p = 1; p < check->path_count; p++)
        expect_same_bits(check, &check->paths[p], args, ALL_FIELDS, &plain);
    free_outcome(&plain);
}

/* Free its positions. */
static hr_features_args start_case(checker *check, const cloud_kind *kind, size_t rows, int k)
{
    check_case(check, "%s, %zu points, k = %d", kind->name, rows, k);
    hr_features_args args = {.positions = make_cloud(kind, rows, &check->random),
                             .rows = rows,
                             .wanted_rows = rows,
                             .k = k,
                             .radius = kind->radius,
                             .has_viewpoint = rows > 0 && hr_random_below(&check->random, 3) == 0};
    for (int axis = 0; axis < 3 && args.has_viewpoint; axis++)
        args.viewpoint[axis] = args.positions[axis] + hr_random_between(&check->random, -3, 3);
    return args;
}

static void check_cloud(checker *check, const cloud_kind *kind, size_t rows, int k)
{
    hr_features_args args = start_case(check, kind, rows, k);
    check_every_path(check, &args);
    free((void *)args.positions);
}

static int between(checker *check, int least, int most)
{
    return least + (int)hr_random_below(&check->random, (uint64_t)most - least + 1);
}

static void check_shapes_and_sizes(checker *check)
{
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++) {
        check_cloud(check, kind, between(check, 500, 900), 20);
        check_cloud(check, kind, between(check, 200, 500), between(check, 3, 19));
        check_cloud(check, kind, between(check, 130, 260), between(check, 21, HR_MOST_NEIGHBOURS));
    }
    static const size_t sizes[] = {0, 1, 2, 3, 15, 16, 17, 31, 32, 33, 63, 65, 129, 20011};
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++)
        check_cloud(check, cloud_kinds, sizes[i], sizes[i] < 1000 ? 20 : 6);
    /* Either side of each change in the length of a list. */
    static const int ks[] = {3, 6, 7, 12, 13, 21, 22, 23, 32, 33, 64, 65, 126, 127, 128};
    for (size_t i = 0; i < HR_COUNT_OF(ks); i++)
        check_cloud(check, &cloud_kinds[i % 3], 150, ks[i]);
}

/* Neither a halo, its order, the block's corner nor the choice of outputs may show in a result. */
static void check_cuts(checker *check, const cloud_kind *kind)
{
    hr_features_args args = start_case(check, kind, 400, 20);
    double *positions = (double *)args.positions;
    args.rows = args.wanted_rows = 399;
    outcome whole = run_against_reference(check, &check->paths[0], &args);

    args.rows = 400;
    args.wanted_rows = between(check, 1, 150);
    for (int axis = 0; axis < 3; axis++) {
        positions[3 * 399 + axis] = positions[3 * 200 + axis];
        positions[3 * 200 + axis] -= hr_random_between(&check->random, 5000, 9000);
    }
    for (int p = 0; p < check->path_count; p++)
        expect_same_bits(check, &check->paths[p], &args, between(check, 1, ALL_FIELDS), &whole);
    free_outcome(&whole);
    free(positions);
}

/* Queries 2 km apart, each at the centre of a sphere of `each` points. */
static void check_spheres(checker *check, size_t queries, size_t each, double distance, int k,
                          double radius)
{
    check_case(check, "spheres of %zu points, radius %.5f", each, radius);
    const size_t rows = queries * (1 + each);
    double(*positions)[3] = hr_alloc(rows, sizeof *positions);
    for (size_t row = 0; row < rows; row++) {
        size_t query = row % queries, cell[3] = {query % 8, query / 8 % 8, query / 64};
        double z = hr_random_between(&check->random, -1, 1), angle = (double)row;
        double unit[3] = {sqrt(1 - z * z) * cos(angle), sqrt(1 - z * z) * sin(angle), z};
        for (int axis = 0; axis < 3; axis++)
            positions[row][axis] =
                2000 * (double)cell[axis] + (row < queries ? 0 : distance * unit[axis]);
    }
    hr_features_args args = {
        .positions = *positions, .rows = rows, .wanted_rows = queries, .k = k, .radius = radius};
    check_every_path(check, &args);
    free(positions);
}

static void check_limits_of_keys(checker *check)
{
    /* More points at one distance than a list holds, then the k-th just either side of the radius.
     */
    check_spheres(check, 1, 2000, 9, 20, 10);
    check_spheres(check, REFERENCE_ROWS, 3, 9, 4, 9);

    /* Its square is where one level of keys ends, so rounding puts points on the wrong side. */
    const double edge = 0x1p26 * 1e-5 * sqrt(1.75);
    check_spheres(check, REFERENCE_ROWS, 3, edge, 3, 1000);
    check_spheres(check, REFERENCE_ROWS, 5, edge, 4, edge);
}

/* The query is indexed at the far end of a line, so every point met is nearer than the last. */
static void check_running_out_of_slots(checker *check)
{
    enum { ROWS = 20000 };
    check_case(check, "a line that leads towards the query");
    double(*positions)[3] = hr_alloc(ROWS, sizeof *positions);
    positions[0][1] = 300;
    for (size_t row = 1; row < ROWS; row++) {
        positions[row][0] = 100.0 * (double)row / ROWS;
        positions[row][1] = 0.8 * positions[row][0];
        positions[row][2] = hr_random_between(&check->random, 0, 0.01);
    }
    hr_features_args args = {
        .positions = *positions, .rows = ROWS, .wanted_rows = 1, .k = 30, .radius = 1000};
    check_every_path(check, &args);
    free(positions);
}

static void expect_refusal(checker *check, const check_path *path, const hr_features_args *args,
                           hr_status status, const char *words)
{
    outcome got = run_on(check, path, *args, ALL_FIELDS);
    check_that(check, path, got.status == status && strstr(got.error.text, words),
               "expected a refusal about '%s', but got status %d", words, got.status);
    free_outcome(&got);
}

static void check_library_solver(checker *check, const cloud_kind *kind, size_t rows)
{
    hr_features_args args = start_case(check, kind, rows, 10);
    args.solver = HR_SOLVER_LIBRARY;
    args.wanted_rows = 77;
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        if (path->exec.stream || hr_has_lapack()) {
            outcome got = run_against_reference(check, path, &args);
            free_outcome(&got);
        } else {
            expect_refusal(check, path, &args, HR_BAD_USAGE, "needs LAPACK");
        }
    }
    free((void *)args.positions);
}

static void check_refusals(checker *check, const check_path *path)
{
    hr_features_args good = start_case(check, cloud_kinds, 70, 20), bad = good;
    double *value = (double *)good.positions + between(check, 0, 3 * 70 - 1), kept = *value;
    const double unusable[] = {NAN, INFINITY, -INFINITY, -1e300};
    for (size_t i = 0; i < HR_COUNT_OF(unusable); i++) {
        *value = unusable[i];
        expect_refusal(check, path, &good, HR_BAD_INPUT, "not a number");
    }
    *value = kept + HR_WIDEST_BLOCK + 20;
    expect_refusal(check, path, &good, HR_BAD_INPUT, "span");
    *value = kept;

    bad.k = HR_MOST_NEIGHBOURS + 1;
    expect_refusal(check, path, &bad, HR_BAD_USAGE, "k is");
    bad = good;
    bad.radius = NAN;
    expect_refusal(check, path, &bad, HR_BAD_USAGE, "radius");
    free((void *)good.positions);
}

/* Queries in the corners of the widest block, one of them as near as can be to the padding. */
static void check_widest_block(checker *check)
{
    enum { ROWS = 45 };
    check_case(check, "the widest block");
    double positions[ROWS][3];
    for (size_t row = 0; row < ROWS; row++)
        for (int axis = 0; axis < 3; axis++)
            positions[row][axis] =
                fabs((row % 2 ? HR_WIDEST_BLOCK : 0) - (row < 2 ? 0 : between(check, 0, 600)));
    check_every_path(check, &(hr_features_args){.positions = *positions,
                                                .rows = ROWS,
                                                .wanted_rows = ROWS,
                                                .k = 40,
                                                .radius = HR_WIDEST_RADIUS});
}

static void run(checker *check)
{
    check_shapes_and_sizes(check);
    check_limits_of_keys(check);
    check_running_out_of_slots(check);
    check_widest_block(check);
    for (int i = 0; i < 4; i++)
        check_cuts(check, &cloud_kinds[i]);
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++)
        check_library_solver(check, kind, 100);
    /* More than the device hands to its library at once. */
    check_library_solver(check, cloud_kinds, 150001);
    for (int p = 0; p < check->path_count; p++)
        check_refusals(check, &check->paths[p]);
}

const kernel_check check_features = {
    .kernel = "features",
    .cuda_files = (const char *const[]){"points/index.cu", "points/features.cu", NULL},
    .run = run,
};
