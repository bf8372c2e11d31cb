/* The kernels on points, each with its step's defaults and with building the index. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/points/between.h"
#include "kernels/points/curvature.h"
#include "kernels/points/features.h"
#include "kernels/points/index.h"
#include "kernels/points/neighbours.h"
#include "kernels/points/noise.h"
#include "kernels/points/radiometry.h"
#include "kernels/points/voxels.h"

enum { K = 20, RADIUS = 10, MEMBERS = 32 };

/* An input is all positions, then for some kernels all origins, intensities and returns. */
enum {
    POSITION = 3 * sizeof(double),
    NUMBERED = POSITION + sizeof(int64_t),
    RETURN = NUMBERED + 3
};

/* An airborne survey in scan order, at 25 points a square metre and to the centimetre: rolling
 * ground, with two points in five up in the trees on a third of it. */
static void make_survey(void *input, size_t items)
{
    double(*points)[3] = input;
    const size_t line = (size_t)ceil(sqrt((double)items));
    hr_random random = {1};
    for (size_t i = 0; i < items; i++) {
        size_t column = i % line, row = i / line;
        double x = 0.2 * ((double)column + hr_random_between(&random, -1, 1));
        double y = 0.2 * ((double)row + hr_random_between(&random, -1, 1));
        double z = 3 * sin(x / 40) + 2 * sin(y / 25) + hr_random_between(&random, 0, 0.04);
        if (sin(x / 5) * sin(y / 6) > 0.2 && hr_random_below(&random, 5) < 2)
            z += hr_random_between(&random, 4, 10);
        points[i][0] = 650000 + round(100 * x) / 100;
        points[i][1] = 6860000 + round(100 * y) / 100;
        points[i][2] = round(100 * z) / 100;
    }
}

static void make_numbered(void *input, size_t items)
{
    make_survey(input, items);
    int64_t *origins = (int64_t *)input + 3 * items;
    for (size_t i = 0; i < items; i++)
        origins[i] = (int64_t)i;
}

static void make_returns(void *input, size_t items)
{
    make_numbered(input, items);
    hr_random random = {2};
    for (size_t i = NUMBERED * items; i < RETURN * items; i++)
        ((uint8_t *)input)[i] = (uint8_t)hr_random_below(&random, 4);
}

static hr_status run_features(const hr_exec *exec, const void *input, void *output, size_t items,
                              hr_error *error)
{
    float *floats = output;
    hr_features_args args = {.positions = input,
                             .rows = items,
                             .wanted_rows = items,
                             .k = K,
                             .radius = RADIUS,
                             .out = {.eigenvalues = floats, .normal = floats + 3 * items}};
    for (size_t i = 0; i < HR_MEASURE_COUNT; i++)
        args.out.measures[i] = floats + (6 + i) * items;
    return hr_features(exec, &args, error);
}

const hr_kernel hr_kernel_features = {
    .name = "features",
    .items = "points",
    .input_bytes = POSITION,
    .output_bytes = (6 + HR_MEASURE_COUNT) * sizeof(float),
    .make_input = make_survey,
    .run = run_features,
};

typedef struct {
    const hr_exec *exec;
    hr_tree tree;
    const int64_t *origins;
    size_t items;
} indexed;

static hr_status run_indexed(const hr_exec *exec, const void *input, void *output, size_t items,
                             hr_status (*search)(const indexed *, void *, hr_error *),
                             hr_error *error)
{
    indexed points = {.exec = exec, .origins = (const int64_t *)input + 3 * items, .items = items};
    hr_status status = hr_index_build(exec, input, items, items, &points.tree, error);
    if (status == HR_OK)
        status = search(&points, output, error);
    hr_index_free(exec, &points.tree);
    return status;
}

static hr_status search_denoise(const indexed *points, void *output, hr_error *error)
{
    return hr_mark_noise(points->exec, &points->tree, &(hr_noise_options){K, 3, RADIUS, 10},
                         points->items, output, error);
}

static hr_status search_curvature(const indexed *points, void *output, hr_error *error)
{
    float *floats = output;
    hr_curvature_args args = {.k = K,
                              .radius = RADIUS,
                              .mean = floats,
                              .gaussian = floats + points->items,
                              .principal = floats + 2 * points->items};
    return hr_curvature(points->exec, &points->tree, &args, error);
}

static hr_status search_radiometry(const indexed *points, void *output, hr_error *error)
{
    float *floats = output;
    const uint16_t *intensities = (const uint16_t *)(points->origins + points->items);
    hr_radiometry_args args = {K,
                               RADIUS,
                               intensities,
                               (const uint8_t *)(intensities + points->items),
                               floats,
                               floats + points->items,
                               floats + 2 * points->items};
    return hr_radiometry(points->exec, &points->tree, &args, error);
}

static hr_status search_neighbors(const indexed *points, void *output, hr_error *error)
{
    hr_neighbours_args args = {
        K, RADIUS, points->origins, output, (float *)output + K * points->items, NULL, false};
    return hr_list_neighbours(points->exec, &points->tree, &args, error);
}

/* The table goes to the host, wherever it is made. */
static hr_status describe_voxels(const indexed *points, const hr_voxel_args *args,
                                 const hr_voxel_list *list, hr_error *error)
{
    int64_t *cells =
        hr_alloc_data(list->count, 6 * sizeof *cells + (1 + MEMBERS) * sizeof(int32_t), error);
    if (!cells)
        return HR_NO_MEMORY;
    int32_t *counts = (int32_t *)(cells + 6 * list->count);
    hr_voxel_fields out = {cells, (double *)(cells + 3 * list->count), counts, counts + list->count,
                           NULL};
    hr_status status = hr_describe_voxels(points->exec, &points->tree, args, list, &out, error);
    free(cells);
    return status;
}

static hr_status search_voxelize(const indexed *points, void *output, hr_error *error)
{
    (void)output;
    hr_voxel_args args = {1, MEMBERS, points->origins, {1, 1, 1}};
    hr_voxel_list list;
    hr_status status = hr_find_voxels(points->exec, &points->tree, &args, &list, error);
    if (status == HR_OK)
        status = describe_voxels(points, &args, &list, error);
    hr_voxel_list_free(points->exec, &list);
    return status;
}

static hr_status run_denoise(const hr_exec *exec, const void *input, void *output, size_t items,
                             hr_error *error)
{
    return run_indexed(exec, input, output, items, search_denoise, error);
}

const hr_kernel hr_kernel_denoise = {"denoise", "points", POSITION, 1, make_survey, run_denoise};

static hr_status run_curvature(const hr_exec *exec, const void *input, void *output, size_t items,
                               hr_error *error)
{
    return run_indexed(exec, input, output, items, search_curvature, error);
}

const hr_kernel hr_kernel_curvature = {"curvature",       "points",    POSITION,
                                       4 * sizeof(float), make_survey, run_curvature};

static hr_status run_radiometry(const hr_exec *exec, const void *input, void *output, size_t items,
                                hr_error *error)
{
    return run_indexed(exec, input, output, items, search_radiometry, error);
}

const hr_kernel hr_kernel_radiometry = {"radiometry",      "points",     RETURN,
                                        3 * sizeof(float), make_returns, run_radiometry};

static hr_status run_neighbors(const hr_exec *exec, const void *input, void *output, size_t items,
                               hr_error *error)
{
    return run_indexed(exec, input, output, items, search_neighbors, error);
}

const hr_kernel hr_kernel_neighbors = {"neighbors",   "points",
                                       NUMBERED,      K *(sizeof(int32_t) + sizeof(float)),
                                       make_numbered, run_neighbors};

/* The survey, and then the same half a metre off. */
static void make_two_surveys(void *input, size_t items)
{
    make_survey(input, items);
    double *coordinates = input;
    for (size_t i = 0; i < 3 * items; i++)
        coordinates[3 * items + i] = coordinates[i] + 0.29;
}

static hr_status run_nearest(const hr_exec *exec, const void *input, void *output, size_t items,
                             hr_error *error)
{
    const double *points = input;
    hr_between_args args = {points, points + 3 * items, items,  items,
                            1,      INFINITY,           output, (float *)output + items};
    return hr_nearest_between(exec, &args, error);
}

const hr_kernel hr_kernel_nearest = {
    "nearest",        "points",   2 * (size_t)POSITION, sizeof(int32_t) + sizeof(float),
    make_two_surveys, run_nearest};

static hr_status run_voxelize(const hr_exec *exec, const void *input, void *output, size_t items,
                              hr_error *error)
{
    return run_indexed(exec, input, output, items, search_voxelize, error);
}

const hr_kernel hr_kernel_voxelize = {"voxelize",      "points",      NUMBERED,
                                      sizeof(int32_t), make_numbered, run_voxelize};
