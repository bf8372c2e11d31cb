/* The nearest points between two clouds, against sorting them all. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/points/between.h"
#include "tests/kernels/check.h"
#include "tests/kernels/clouds.h"

enum { QUERIES = 70 };

/* Squared distance, the three differences and the row: the order, from left to right. */
typedef struct {
    __int128 keys[5];
} candidate;

static int compare(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    for (int i = 0; i < 5; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static bool is_answered(const hr_between_args *args, size_t query, const int32_t *rows,
                        const float *distances)
{
    candidate *all = HR_NEW(candidate, args->point_count);
    for (size_t row = 0; row < args->point_count; row++) {
        for (size_t axis = 0; axis < 3; axis++) {
            __int128 steps = llrint(args->points[3 * row + axis] * 1e5) -
                             llrint(args->queries[3 * query + axis] * 1e5);
            all[row].keys[0] += steps * steps;
            all[row].keys[1 + axis] = steps;
        }
        all[row].keys[4] = row;
    }
    qsort(all, args->point_count, sizeof *all, compare);
    __int128 radius = llrint(fmin(args->radius, 1e6) * 1e5);
    bool holds = true;
    for (size_t i = 0; i < (size_t)args->k; i++) {
        bool exists = i < args->point_count && all[i].keys[0] <= radius * radius;
        double distance = exists ? sqrt((double)all[i].keys[0]) / 1e5 : NAN;
        holds &= rows[i] == (exists ? all[i].keys[4] : -1) &&
                 check_is_near(distances[i], distance, 1e-7 * distance);
    }
    free(all);
    return holds;
}

static void check_on_every_path(checker *check, hr_between_args args)
{
    size_t bytes = QUERIES * (size_t)args.k * sizeof(float);
    check_array plain[2] = {{0}};
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        check_array points =
            check_array_make(path, args.points, args.point_count * sizeof(double[3]));
        check_array queries = check_array_make(path, args.queries, QUERIES * sizeof(double[3]));
        check_array got[2] = {check_array_make(path, NULL, bytes),
                              check_array_make(path, NULL, bytes)};
        hr_between_args there = {points.data, queries.data, args.point_count, QUERIES,
                                 args.k,      args.radius,  got[0].data,      got[1].data};
        hr_error error = {""};
        check_that(check, path, hr_nearest_between(&path->exec, &there, &error) == HR_OK, "%s",
                   error.text);
        for (int i = 0; i < 2; i++) {
            check_array_fetch(check, &got[i]);
            if (path == check->paths) {
                plain[i] = got[i];
                continue;
            }
            check_that(check, path, plain[i].host && memcmp(got[i].host, plain[i].host, bytes) == 0,
                       "the bits differ");
            check_array_free(&got[i]);
        }
        check_array_free(&points);
        check_array_free(&queries);
    }
    for (size_t query = 0; plain[0].host && query < QUERIES; query++)
        if (!check_that(check, check->paths,
                        is_answered(&args, query, (int32_t *)plain[0].host + query * (size_t)args.k,
                                    (float *)plain[1].host + query * (size_t)args.k),
                        "query %zu has the wrong points", query))
            break;
    check_array_free(&plain[0]);
    check_array_free(&plain[1]);
}

static void run(checker *check)
{
    static const struct {
        size_t points;
        int k;
        bool is_bounded;
    } cases[] = {{300, 1, false}, {300, 20, true}, {161, 128, false}, {5, 8, false}, {0, 2, true}};
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++) {
        for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
            check_case(check, "%s, %zu points, k = %d", kind->name, cases[i].points, cases[i].k);
            /* Some queries are points of the cloud too. */
            double *both = make_cloud(kind, cases[i].points + QUERIES, &check->random);
            check_on_every_path(
                check, (hr_between_args){both, both + 3 * (cases[i].points * 9 / 10),
                                         cases[i].points, QUERIES, cases[i].k,
                                         .radius = cases[i].is_bounded ? kind->radius : INFINITY});
            free(both);
        }
    }
    check_case(check, "opposite corners of the widest block");
    double corners[2][QUERIES][3];
    for (size_t i = 0; i < 3 * (size_t)QUERIES; i++) {
        corners[0][i / 3][i % 3] = HR_WIDEST_BLOCK - hr_random_between(&check->random, 0, 1);
        corners[1][i / 3][i % 3] = hr_random_between(&check->random, 0, 1);
    }
    for (int i = 0; i < 2; i++)
        check_on_every_path(check, (hr_between_args){corners[i][0], corners[1 - i][0], QUERIES,
                                                     QUERIES, 3, .radius = INFINITY});
}

const kernel_check check_nearest = {
    .kernel = "nearest",
    .cuda_files = (const char *const[]){"points/between.cu", NULL},
    .run = run,
};
