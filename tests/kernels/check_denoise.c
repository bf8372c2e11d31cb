#include <math.h>
#include <stdlib.h>

#include "kernels/points/noise.h"
#include "tests/kernels/indexed_clouds.h"

enum { ROWS = 400 };

/* A spacing this near to its threshold, as a share of the radius, may fall on either side. */
static const double TOO_CLOSE_TO_CALL = 1e-4;

typedef struct {
    hr_noise_options options;
    const double *host_positions;
} settings;

typedef struct {
    double spacing;
    bool is_isolated;
} reference_point;

static reference_point measure(const test_cloud *cloud, size_t row, int k, double radius)
{
    size_t nearest[HR_MOST_NEIGHBOURS];
    int count = nearest_by_brute_force(cloud, row, k, radius, nearest);
    double sum = (k - count) * radius;
    for (int i = 0; i < count; i++)
        sum += metres_between(cloud, row, nearest[i]);
    bool is_island = metres_between(cloud, row, nearest[count - 1]) <= radius / 2;
    return (reference_point){sum / k, count < k && (count <= k / 4.0 || is_island)};
}

typedef struct {
    double count, sum, squares;
} moments;

static double threshold_of(moments m, double std_ratio)
{
    double mean = m.sum / m.count;
    return mean + std_ratio * fmax(sqrt(fmax(m.squares / m.count - mean * mean, 0)), mean / 2);
}

static double local_threshold(const test_cloud *cloud, const reference_point *points, size_t query,
                              hr_noise_options options)
{
    const long long side = llrint(options.cell * 1e5), half = side / 2;
    moments cells[5] = {0};
    for (size_t row = 0; row < cloud->rows; row++) {
        long double place[2];
        for (int axis = 0; axis < 2; axis++)
            place[axis] = floorl((long double)steps_of(cloud, row, axis) / side) -
                          floorl((long double)(steps_of(cloud, query, axis) - half) / side);
        if (place[0] < 0 || place[0] > 1 || place[1] < 0 || place[1] > 1)
            continue;
        const int counted_in[2] = {(int)(2 * place[0] + place[1]), 4};
        for (int i = 0; i < 2; i++) {
            moments *m = &cells[counted_in[i]];
            *m = (moments){m->count + 1, m->sum + points[row].spacing,
                           m->squares + pow(points[row].spacing, 2)};
        }
    }
    double threshold = threshold_of(cells[4], options.std_ratio);
    for (int i = 0; i < 4; i++)
        if (cells[i].count >= options.k)
            threshold = fmax(threshold, threshold_of(cells[i], options.std_ratio));
    return threshold;
}

static double whole_threshold(const reference_point *points, size_t rows, double std_ratio)
{
    double mean = 0, squares = 0;
    for (size_t row = 0; row < rows; row++)
        mean += points[row].spacing / (double)rows;
    for (size_t row = 0; row < rows; row++)
        squares += points[row].spacing > 0 ? pow(points[row].spacing - mean, 2) : 0;
    return mean + std_ratio * sqrt(squares / (double)(rows - 1));
}

static hr_status mark(const hr_exec *exec, const test_cloud *cloud, const void *given,
                      void *const *outputs, hr_error *error)
{
    const settings *s = given;
    if (s->options.cell == 0)
        return hr_mark_noise_of_whole(exec, cloud->positions, s->host_positions, cloud->rows,
                                      &s->options, outputs[0], error);
    hr_tree tree = cloud->tree;
    tree.wanted_rows = tree.count;
    return hr_mark_noise(exec, &tree, &s->options, cloud->wanted_rows, outputs[0], error);
}

static void judge(checker *check, const test_cloud *cloud, hr_noise_options options,
                  const uint8_t *noise)
{
    bool is_whole = options.cell == 0;
    reference_point *points = HR_NEW(reference_point, cloud->rows);
    for (size_t row = 0; row < cloud->rows; row++)
        points[row] = is_whole
                          ? measure(cloud, row, (int)HR_MIN((size_t)options.k, cloud->rows), 1e9)
                          : measure(cloud, row, options.k, options.radius);
    double whole = whole_threshold(points, cloud->rows, options.std_ratio);
    for (size_t row = 0; row < cloud->wanted_rows; row++) {
        double spacing = points[row].spacing;
        double threshold = is_whole ? whole : local_threshold(cloud, points, row, options);
        bool is_certain = is_whole ? spacing == 0 : points[row].is_isolated;
        bool is_close = fabs(spacing - threshold) <
                        (is_whole ? 1e-9 * threshold : TOO_CLOSE_TO_CALL * options.radius);
        bool holds = is_certain ? noise[row] == 1 : is_close || noise[row] == (spacing > threshold);
        if (!check_that(check, check->paths, holds, "row %zu has %d for a spacing of %g against %g",
                        row, noise[row], spacing, threshold))
            break;
    }
    free(points);
}

static void check_cloud(checker *check, const cloud_kind *kind, size_t rows,
                        hr_noise_options options)
{
    check_case(check, "%s, %zu rows, k = %d, cell %g", kind->name, rows, options.k, options.cell);
    size_t wanted_rows = options.cell == 0 ? rows : HR_DIVIDE_UP(rows, 2);
    test_cloud cloud = make_test_cloud(make_cloud(kind, rows, &check->random), rows, wanted_rows,
                                       false, &check->random);
    settings given = {options, cloud.positions};
    cloud_outputs got =
        run_on_every_path(check, &cloud, (cloud_kernel){mark, &given, {wanted_rows}, false});
    judge(check, &cloud, options, got.arrays[0].host);
    free_cloud_outputs(&got);
    free_test_cloud(&cloud);
}

/* Too wide for one index. A stray's spacing would swamp the others', so there are two clouds. */
static void check_wide_cloud(checker *check, double apart)
{
    check_case(check, "two clouds %g m apart", apart);
    test_cloud cloud = make_test_cloud(make_cloud(cloud_kinds, ROWS, &check->random), ROWS, ROWS,
                                       false, &check->random);
    for (size_t row = 0; row < ROWS / 2; row++)
        cloud.positions[3 * row + 1] += apart;
    hr_noise_options options = {.k = 8, .std_ratio = 1};
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        check_array positions = check_array_make(path, cloud.positions, ROWS * sizeof(double[3]));
        check_array noise = check_array_make(path, NULL, ROWS);
        hr_error error = {""};
        hr_status status = hr_mark_noise_of_whole(&path->exec, positions.data, cloud.positions,
                                                  ROWS, &options, noise.data, &error);
        check_that(check, path, status == HR_OK, "%s", error.text);
        check_array_fetch(check, &noise);
        judge(check, &cloud, options, noise.host);
        check_array_free(&noise);
        check_array_free(&positions);
    }
    free_test_cloud(&cloud);
}

static void run(checker *check)
{
    static const int ks[] = {20, 2, 8, 33, 60};
    static const double cells[] = {1, 0.23, 0.02};
    size_t turn = hr_random_below(&check->random, 15);
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++, turn++) {
        hr_noise_options options = {ks[turn % 5], 0.5, kind->radius,
                                    kind->radius * cells[turn % 3]};
        check_cloud(check, kind, ROWS, options);
        options.cell = 0;
        check_cloud(check, kind, ROWS / 2, options);
    }
    for (size_t rows = 1; rows < 40; rows += 16) {
        check_cloud(check, cloud_kinds, rows, (hr_noise_options){20, 1, 10, 10});
        check_cloud(check, cloud_kinds, rows, (hr_noise_options){20, 1, 10, 0});
    }
    check_wide_cloud(check, 3e4);
    check_wide_cloud(check, 7e6);
}

const kernel_check check_denoise = {
    .kernel = "denoise",
    .cuda_files = (const char *const[]){"points/noise.cu", NULL},
    .run = run,
};
