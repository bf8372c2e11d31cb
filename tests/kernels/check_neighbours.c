/* The two kernels whose results depend on which duplicates are taken. */
#include "kernels/points/hiding.h"
#include "kernels/points/neighbours.h"
#include "kernels/points/radiometry.h"
#include "tests/kernels/indexed_clouds.h"

enum { ROWS = 330, WANTED_ROWS = 150 };

typedef struct {
    int k;
    double radius;
} search;

static void on_every_cloud(checker *check, void (*check_one)(checker *, const test_cloud *, search))
{
    static const int ks[] = {20, 1, 5, 48, 2, 21, HR_MOST_NEIGHBOURS};
    size_t turn = hr_random_below(&check->random, HR_COUNT_OF(ks));
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++) {
        search given = {ks[turn++ % HR_COUNT_OF(ks)], kind->radius};
        check_case(check, "%s, k = %d", kind->name, given.k);
        test_cloud cloud = make_test_cloud(make_cloud(kind, ROWS, &check->random), ROWS,
                                           WANTED_ROWS, true, &check->random);
        check_one(check, &cloud, given);
        free_test_cloud(&cloud);
    }
    for (int spots = 1; spots <= 4; spots += 3) {
        check_case(check, "all points on %d spots", spots);
        double *positions = HR_NEW(double, 3 * (size_t)ROWS);
        for (size_t row = 0; row < ROWS; row++)
            positions[3 * row] = (double)hr_random_below(&check->random, (size_t)spots);
        test_cloud cloud = make_test_cloud(positions, ROWS, WANTED_ROWS, true, &check->random);
        check_one(check, &cloud, (search){spots == 1 ? 7 : 100, 10});
        free_test_cloud(&cloud);
    }
}

static hr_status list(const hr_exec *exec, const test_cloud *cloud, const void *settings,
                      void *const *outputs, hr_error *error)
{
    const search *given = settings;
    hr_neighbours_args args = {given->k,   given->radius, cloud->origins, outputs[0],
                               outputs[1], outputs[2],    false};
    HR_TRY(hr_list_neighbours(exec, &cloud->tree, &args, error));
    hr_flagged_fill fill = {cloud->hidden, cloud->wanted_rows, args.rows, (uint32_t)args.k,
                            (uint32_t)HR_NO_POINT};
    return hr_fill_flagged(exec, &fill, error);
}

static bool is_listed(const test_cloud *cloud, const cloud_outputs *got, size_t query, search given)
{
    size_t nearest[HR_MOST_NEIGHBOURS], first = query * (size_t)given.k;
    const int32_t *rows = (const int32_t *)got->arrays[0].host + first;
    const float *distances = (const float *)got->arrays[1].host + first;
    const float(*offsets)[3] = (const float(*)[3])got->arrays[2].host + first;
    bool is_hidden = cloud->hidden[query], holds = true;
    int count =
        is_hidden ? 0 : nearest_by_brute_force(cloud, query, given.k, given.radius, nearest);
    for (int i = 0; i < count; i++) {
        int64_t origin = cloud->origins[nearest[i]];
        double distance = metres_between(cloud, query, nearest[i]);
        holds &= rows[i] == (origin >= 0 && origin < ROWS ? origin : -2) &&
                 check_is_near(distances[i], distance, 1e-7 * distance);
        for (int axis = 0; axis < 3; axis++)
            holds &= check_is_near(
                offsets[i][axis],
                (double)(steps_of(cloud, nearest[i], axis) - steps_of(cloud, query, axis)) / 1e5,
                1e-7 * distance);
    }
    for (int i = count; i < given.k; i++)
        holds &= rows[i] == -1 && (is_hidden || (isnan(distances[i]) && isnan(offsets[i][2])));
    return holds;
}

static void check_lists(checker *check, const test_cloud *cloud, search given)
{
    size_t bytes = cloud->wanted_rows * (size_t)given.k * sizeof(float);
    cloud_outputs got = run_on_every_path(
        check, cloud, (cloud_kernel){list, &given, {bytes, bytes, 3 * bytes}, false});
    for (size_t row = 0; row < cloud->wanted_rows; row++)
        if (!check_that(check, check->paths, is_listed(cloud, &got, row, given),
                        "row %zu has the wrong neighbours", row))
            break;
    free_cloud_outputs(&got);
}

static hr_status describe(const hr_exec *exec, const test_cloud *cloud, const void *settings,
                          void *const *outputs, hr_error *error)
{
    const search *given = settings;
    hr_radiometry_args args = {given->k,   given->radius, cloud->intensities, cloud->returns,
                               outputs[0], outputs[1],    outputs[2]};
    return hr_radiometry(exec, &cloud->tree, &args, error);
}

static bool is_described(const test_cloud *cloud, const cloud_outputs *got, size_t query,
                         search given)
{
    size_t nearest[HR_MOST_NEIGHBOURS];
    int count = nearest_by_brute_force(cloud, query, given.k, given.radius, nearest);
    double expected[3] = {0};
    for (int i = 0; i < count; i++) {
        expected[0] += (double)cloud->intensities[nearest[i]] / count;
        expected[2] += (double)(cloud->returns[nearest[i]] >= 2) / count;
    }
    for (int i = 0; i < count; i++)
        expected[1] += pow(cloud->intensities[nearest[i]] - expected[0], 2) / count;
    expected[1] = sqrt(expected[1]);
    bool holds = true;
    for (int i = 0; i < 3; i++)
        holds &= check_is_near(((const float *)got->arrays[i].host)[query], expected[i],
                               1e-7 * expected[i] + 1e-9);
    return holds;
}

static void check_descriptions(checker *check, const test_cloud *cloud, search given)
{
    /* The brute force ranks duplicates by origin, and the kernel must do so by their values. */
    int64_t echoes[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        echoes[row] = cloud->intensities[row] * 1000 + cloud->returns[row];
    test_cloud by_echo = *cloud;
    by_echo.origins = echoes;
    size_t bytes = cloud->wanted_rows * sizeof(float);
    cloud_outputs got = run_on_every_path(
        check, cloud, (cloud_kernel){describe, &given, {bytes, bytes, bytes}, false});
    for (size_t row = 0; row < cloud->wanted_rows; row++)
        if (!check_that(check, check->paths,
                        cloud->hidden[row] || is_described(&by_echo, &got, row, given),
                        "row %zu has the wrong values", row))
            break;
    free_cloud_outputs(&got);
}

static void run_neighbors(checker *check)
{
    on_every_cloud(check, check_lists);
}

static void run_radiometry(checker *check)
{
    on_every_cloud(check, check_descriptions);
}

const kernel_check check_neighbors = {
    .kernel = "neighbors",
    .cuda_files = (const char *const[]){"points/neighbours.cu", "points/duplicates.cu",
                                        "points/hiding.cu", NULL},
    .run = run_neighbors,
};

const kernel_check check_radiometry = {
    .kernel = "radiometry",
    .cuda_files = (const char *const[]){"points/radiometry.cu", NULL},
    .run = run_radiometry,
};
