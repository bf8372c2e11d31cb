/* Against surfaces whose curvature is known, each turned at random and seen from outside. */
#include <math.h>

#include "kernels/points/curvature.h"
#include "tests/kernels/indexed_clouds.h"

enum { ROWS = 600, WANTED_ROWS = 150 };

/* A patch of width 1 around the origin, below z = 0 where it bulges. Sets k1 and k2. */
typedef void surface(double u, double v, double *z, double principal[2]);

static void plane(double u, double v, double *z, double principal[2])
{
    *z = 0.3 * u - v;
    principal[0] = principal[1] = 0;
}

static void sphere(double u, double v, double *z, double principal[2])
{
    *z = sqrt(1 - u * u - v * v) - 1;
    principal[0] = principal[1] = 1;
}

static void bowl(double u, double v, double *z, double principal[2])
{
    *z = 2 - sqrt(4 - u * u - v * v);
    principal[0] = principal[1] = -0.5;
}

static void cylinder(double u, double v, double *z, double principal[2])
{
    (void)v;
    *z = sqrt(1 - u * u) - 1;
    principal[0] = 1;
    principal[1] = 0;
}

static void saddle(double u, double v, double *z, double principal[2])
{
    *z = u * v;
    double stretch = 1 + u * u + v * v, mean = u * v / pow(stretch, 1.5);
    double spread = sqrt(mean * mean + 1 / (stretch * stretch));
    principal[0] = mean + spread;
    principal[1] = mean - spread;
}

static void put_in_world(const double local[3], double scale, const double angles[2], double *at)
{
    double y = local[1] * cos(angles[0]) - local[2] * sin(angles[0]);
    at[0] = 650000 + scale * (local[0] * cos(angles[1]) - y * sin(angles[1]));
    at[1] = 6860000 + scale * (local[0] * sin(angles[1]) + y * cos(angles[1]));
    at[2] = scale * (local[1] * sin(angles[0]) + local[2] * cos(angles[0]));
}

static hr_status fit(const hr_exec *exec, const test_cloud *cloud, const void *settings,
                     void *const *outputs, hr_error *error)
{
    hr_curvature_args args = *(const hr_curvature_args *)settings;
    args.mean = outputs[0];
    args.gaussian = outputs[1];
    args.principal = outputs[2];
    return hr_curvature(exec, &cloud->tree, &args, error);
}

static cloud_outputs fit_everywhere(checker *check, const test_cloud *cloud, hr_curvature_args args)
{
    size_t bytes = cloud->wanted_rows * sizeof(float);
    return run_on_every_path(check, cloud,
                             (cloud_kernel){fit, &args, {bytes, bytes, 2 * bytes}, false});
}

/* Wanted rows keep off the patch's edge. Without a viewpoint it stays upright. */
static void check_surface(checker *check, const char *name, surface *shape, double scale,
                          bool has_viewpoint)
{
    check_case(check, "%s of %g m%s", name, scale, has_viewpoint ? ", with a viewpoint" : "");
    hr_random *random = &check->random;
    const double angles[2] = {has_viewpoint ? hr_random_between(random, 0, 6.28) : 0,
                              hr_random_between(random, 0, 6.28)};
    double *positions = HR_NEW(double, 3 * (size_t)ROWS), expected[ROWS][2];
    for (size_t row = 0; row < ROWS; row++) {
        double half = row < WANTED_ROWS ? 0.2 : 0.3;
        double local[3] = {hr_random_between(random, -half, half),
                           hr_random_between(random, -half, half)};
        shape(local[0], local[1], &local[2], expected[row]);
        put_in_world(local, scale, angles, &positions[3 * row]);
    }
    hr_curvature_args args = {.k = 20, .radius = scale, .has_viewpoint = has_viewpoint};
    put_in_world((const double[]){0, 0, 100}, scale, angles, args.viewpoint);
    test_cloud cloud = make_test_cloud(positions, ROWS, WANTED_ROWS, false, random);
    cloud_outputs got = fit_everywhere(check, &cloud, args);
    const float *mean = got.arrays[0].host, *gaussian = got.arrays[1].host;
    const float(*principal)[2] = got.arrays[2].host;
    for (size_t row = 0; row < WANTED_ROWS; row++) {
        const double *k = expected[row], tolerance = 0.03;
        bool holds = check_is_near(scale * principal[row][0], k[0], tolerance) &&
                     check_is_near(scale * principal[row][1], k[1], tolerance) &&
                     check_is_near(scale * mean[row], (k[0] + k[1]) / 2, tolerance) &&
                     check_is_near(scale * scale * gaussian[row], k[0] * k[1], 2 * tolerance);
        if (!check_that(check, check->paths, holds, "row %zu has %g and %g, not %g and %g", row,
                        scale * principal[row][0], scale * principal[row][1], k[0], k[1]))
            break;
    }
    free_cloud_outputs(&got);
    free_test_cloud(&cloud);
}

static void check_undefined(checker *check, const char *name, size_t rows, size_t lines)
{
    check_case(check, "%s", name);
    double *positions = HR_NEW(double, 3 * rows);
    for (size_t row = 0; row < rows && lines > 0; row++) {
        positions[3 * row] = 0.01 * (double)(row * row % 97);
        positions[3 * row + 1] = 0.1 * (double)(row % lines);
    }
    test_cloud cloud = make_test_cloud(positions, rows, rows, false, &check->random);
    cloud_outputs got = fit_everywhere(check, &cloud, (hr_curvature_args){.k = 20, .radius = 10});
    for (size_t row = 0; row < rows; row++)
        check_that(check, check->paths, isnan(((const float *)got.arrays[0].host)[row]),
                   "row %zu is not NaN", row);
    free_cloud_outputs(&got);
    free_test_cloud(&cloud);
}

static void run(checker *check)
{
    static const struct {
        const char *name;
        surface *shape;
    } surfaces[] = {{"plane", plane},
                    {"sphere", sphere},
                    {"bowl", bowl},
                    {"cylinder", cylinder},
                    {"saddle", saddle}};
    for (size_t i = 0; i < HR_COUNT_OF(surfaces); i++) {
        check_surface(check, surfaces[i].name, surfaces[i].shape, 10, true);
        check_surface(check, surfaces[i].name, surfaces[i].shape, 300, false);
    }
    check_undefined(check, "five points", 5, 3);
    check_undefined(check, "one spot", 30, 0);
    check_undefined(check, "one line", 30, 1);
    check_undefined(check, "two lines", 30, 2);
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++) {
        check_case(check, "the same bits on %s", kind->name);
        test_cloud cloud =
            make_test_cloud(make_cloud(kind, 200, &check->random), 200, 100, true, &check->random);
        int k = 6 + (int)hr_random_below(&check->random, 50);
        cloud_outputs got =
            fit_everywhere(check, &cloud, (hr_curvature_args){.k = k, .radius = kind->radius});
        free_cloud_outputs(&got);
        free_test_cloud(&cloud);
    }
}

const kernel_check check_curvature = {
    .kernel = "curvature",
    .cuda_files = (const char *const[]){"points/curvature.cu", NULL},
    .run = run,
};
