/* What the checks of the kernels that search an index share. */
#pragma once

#include "kernels/points/tree.h"
#include "tests/kernels/check.h"
#include "tests/kernels/clouds.h"

enum { MOST_CLOUD_ARRAYS = 6 };

/* On the host, or as a kernel gets it: where a path runs, and with its index. */
typedef struct {
    size_t rows, wanted_rows;
    double *positions;
    int64_t *origins; /* shuffled, and a third of them in other inputs */
    uint8_t *hidden;
    uint16_t *intensities;
    uint8_t *returns;
    hr_tree tree;
} test_cloud;

/* Takes the positions. With `hides`, one row in ten is hidden. */
test_cloud make_test_cloud(double *positions, size_t rows, size_t wanted_rows, bool hides,
                           hr_random *random);
void free_test_cloud(test_cloud *cloud);

/* A point's coordinate on the lattice. */
long long steps_of(const test_cloud *cloud, size_t row, int axis);
double metres_between(const test_cloud *cloud, size_t first, size_t second);

/* By brute force: the rows of the query's k nearest that are not hidden, in full order. */
int nearest_by_brute_force(const test_cloud *cloud, size_t query, int k, double radius,
                           size_t *nearest);

typedef struct {
    hr_status (*run)(const hr_exec *exec, const test_cloud *cloud, const void *settings,
                     void *const *outputs, hr_error *error);
    const void *settings;
    size_t bytes[MOST_CLOUD_ARRAYS]; /* of each output, up to the first 0 */
    bool outputs_on_host;
} cloud_kernel;

typedef struct {
    check_array arrays[MOST_CLOUD_ARRAYS];
} cloud_outputs;

/* Holds each path to the plain one's bits, and returns that one's outputs. */
cloud_outputs run_on_every_path(checker *check, const test_cloud *cloud, cloud_kernel kernel);
void free_cloud_outputs(cloud_outputs *outputs);
