#include "tests/kernels/indexed_clouds.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/points/hiding.h"
#include "kernels/points/index.h"

test_cloud make_test_cloud(double *positions, size_t rows, size_t wanted_rows, bool hides,
                           hr_random *random)
{
    test_cloud cloud = {.rows = rows,
                        .wanted_rows = wanted_rows,
                        .origins = HR_NEW(int64_t, rows),
                        .hidden = HR_NEW(uint8_t, rows),
                        .intensities = HR_NEW(uint16_t, rows),
                        .returns = HR_NEW(uint8_t, rows)};
    cloud.positions = positions;
    for (size_t row = 0; row < rows; row++) {
        size_t other = hr_random_below(random, row + 1);
        int64_t input = row % 3 ? 0 : row % 2 ? -1 : 1;
        cloud.origins[row] = cloud.origins[other];
        cloud.origins[other] = (int64_t)row + input * ((int64_t)1 << 40);
        cloud.hidden[row] = hides && hr_random_below(random, 10) == 0;
        cloud.intensities[row] = (uint16_t)hr_random_below(random, 1 << 16);
        cloud.returns[row] = (uint8_t)hr_random_below(random, 4);
    }
    return cloud;
}

void free_test_cloud(test_cloud *cloud)
{
    free(cloud->positions);
    free(cloud->origins);
    free(cloud->hidden);
    free(cloud->intensities);
    free(cloud->returns);
}

long long steps_of(const test_cloud *cloud, size_t row, int axis)
{
    return llrint(cloud->positions[3 * row + axis] * 1e5);
}

static long double squared_steps(const test_cloud *cloud, size_t first, size_t second)
{
    long double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        long double d = steps_of(cloud, first, axis) - steps_of(cloud, second, axis);
        sum += d * d;
    }
    return sum;
}

double metres_between(const test_cloud *cloud, size_t first, size_t second)
{
    return (double)(sqrtl(squared_steps(cloud, first, second)) / 1e5L);
}

static bool is_nearer(const test_cloud *cloud, size_t query, size_t a, size_t b)
{
    long double to_a = squared_steps(cloud, query, a), to_b = squared_steps(cloud, query, b);
    if (to_a != to_b)
        return to_a < to_b;
    for (int axis = 0; axis < 3; axis++)
        if (steps_of(cloud, a, axis) != steps_of(cloud, b, axis))
            return steps_of(cloud, a, axis) < steps_of(cloud, b, axis);
    return a == query || (b != query && cloud->origins[a] < cloud->origins[b]);
}

int nearest_by_brute_force(const test_cloud *cloud, size_t query, int k, double radius,
                           size_t *nearest)
{
    const long double reach = rint(radius * 1e5);
    int count = 0;
    for (size_t row = 0; row < cloud->rows; row++) {
        if (cloud->hidden[row] || squared_steps(cloud, query, row) > reach * reach)
            continue;
        int at = count;
        for (; at > 0 && is_nearer(cloud, query, row, nearest[at - 1]); at--)
            if (at < k)
                nearest[at] = nearest[at - 1];
        if (at < k)
            nearest[at] = row;
        count += count < k;
    }
    return count;
}

static hr_status run_indexed(const hr_exec *exec, test_cloud there, cloud_kernel kernel,
                             void *const *outputs, hr_error *error)
{
    hr_status status =
        hr_index_build(exec, there.positions, there.rows, there.wanted_rows, &there.tree, error);
    if (status == HR_OK)
        status = hr_tree_hide(exec, &there.tree, there.hidden, there.rows, error);
    if (status == HR_OK)
        status = kernel.run(exec, &there, kernel.settings, outputs, error);
    hr_index_free(exec, &there.tree);
    return status;
}

static cloud_outputs run_on(checker *check, const check_path *path, const test_cloud *cloud,
                            cloud_kernel kernel)
{
    size_t rows = cloud->rows;
    check_array inputs[] = {check_array_make(path, cloud->positions, rows * sizeof(double[3])),
                            check_array_make(path, cloud->origins, rows * sizeof(int64_t)),
                            check_array_make(path, cloud->hidden, rows),
                            check_array_make(path, cloud->intensities, rows * sizeof(uint16_t)),
                            check_array_make(path, cloud->returns, rows)};
    test_cloud there = {.rows = rows,
                        .wanted_rows = cloud->wanted_rows,
                        .positions = inputs[0].data,
                        .origins = inputs[1].data,
                        .hidden = inputs[2].data,
                        .intensities = inputs[3].data,
                        .returns = inputs[4].data};
    cloud_outputs got = {0};
    void *outputs[MOST_CLOUD_ARRAYS] = {0};
    for (int i = 0; i < MOST_CLOUD_ARRAYS && kernel.bytes[i] > 0; i++) {
        got.arrays[i] =
            check_array_make(kernel.outputs_on_host ? check->paths : path, NULL, kernel.bytes[i]);
        outputs[i] = got.arrays[i].data;
    }
    hr_error error = {""};
    hr_status status = run_indexed(&path->exec, there, kernel, outputs, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    for (int i = 0; i < MOST_CLOUD_ARRAYS && kernel.bytes[i] > 0; i++)
        check_array_fetch(check, &got.arrays[i]);
    for (size_t i = 0; i < HR_COUNT_OF(inputs); i++)
        check_array_free(&inputs[i]);
    return got;
}

cloud_outputs run_on_every_path(checker *check, const test_cloud *cloud, cloud_kernel kernel)
{
    cloud_outputs plain = run_on(check, check->paths, cloud, kernel);
    for (int p = 1; p < check->path_count; p++) {
        cloud_outputs got = run_on(check, &check->paths[p], cloud, kernel);
        for (int i = 0; i < MOST_CLOUD_ARRAYS && kernel.bytes[i] > 0; i++)
            check_that(check, &check->paths[p],
                       memcmp(got.arrays[i].host, plain.arrays[i].host, kernel.bytes[i]) == 0,
                       "output %d differs from plain C's", i);
        free_cloud_outputs(&got);
    }
    return plain;
}

void free_cloud_outputs(cloud_outputs *outputs)
{
    for (int i = 0; i < MOST_CLOUD_ARRAYS; i++)
        check_array_free(&outputs->arrays[i]);
}
