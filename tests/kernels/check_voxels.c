#include <math.h>
#include <stdlib.h>

#include "kernels/points/voxels.h"
#include "tests/kernels/indexed_clouds.h"

enum { CELLS, CENTROIDS, COUNTS, MEMBERS, OFFSETS, VOXEL_COUNT };

static hr_status voxelize(const hr_exec *exec, const test_cloud *cloud, const void *settings,
                          void *const *outputs, hr_error *error)
{
    hr_voxel_args args = *(const hr_voxel_args *)settings;
    args.origins = cloud->origins;
    hr_voxel_fields out = {outputs[CELLS], outputs[CENTROIDS], outputs[COUNTS], outputs[MEMBERS],
                           outputs[OFFSETS]};
    hr_voxel_list list;
    hr_status status = hr_find_voxels(exec, &cloud->tree, &args, &list, error);
    if (status == HR_OK)
        status = hr_describe_voxels(exec, &cloud->tree, &args, &list, &out, error);
    *(size_t *)outputs[VOXEL_COUNT] = list.count;
    hr_voxel_list_free(exec, &list);
    return status;
}

/* A point, and what it is sorted by: its cell, its distance from the centroid, x, y, z, origin. */
enum { DISTANCE = 3, KEYS = 8 };
typedef struct {
    double keys[KEYS];
    size_t row;
    double offset[3]; /* steps from the centroid */
} member;

static int compare_members(const void *first, const void *second)
{
    const member *a = first, *b = second;
    for (int i = 0; i < KEYS; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static size_t run_length(const member *members, size_t left)
{
    size_t count = 1;
    while (count < left && members[count].keys[0] == members->keys[0] &&
           members[count].keys[1] == members->keys[1] && members[count].keys[2] == members->keys[2])
        count++;
    return count;
}

static void sort_voxel(const test_cloud *cloud, member *members, size_t count)
{
    for (int axis = 0; axis < 3; axis++) {
        long long sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += steps_of(cloud, members[i].row, axis);
        for (size_t i = 0; i < count; i++) {
            double scaled =
                (double)(steps_of(cloud, members[i].row, axis) * (long long)count - sum);
            members[i].keys[DISTANCE] += scaled * scaled;
            members[i].offset[axis] = scaled / (double)count;
        }
    }
    qsort(members, count, sizeof *members, compare_members);
}

static bool is_stored(const test_cloud *cloud, hr_voxel_args args, const cloud_outputs *got,
                      size_t voxel, const member *members, size_t count)
{
    bool holds = ((const int32_t *)got->arrays[COUNTS].host)[voxel] == (int32_t)count;
    for (int axis = 0; axis < 3; axis++) {
        double centroid =
            ((double)steps_of(cloud, members->row, axis) - members->offset[axis]) / 1e5;
        holds &= (double)((const int64_t *)got->arrays[CELLS].host)[3 * voxel + axis] ==
                     members->keys[axis] &&
                 check_is_near(((const double *)got->arrays[CENTROIDS].host)[3 * voxel + axis],
                               centroid / args.metres_per_unit[axis], 1e-7);
    }
    for (size_t i = 0; i < (size_t)args.most_members; i++) {
        size_t entry = voxel * (size_t)args.most_members + i;
        int64_t origin = i < count ? cloud->origins[members[i].row] : 0;
        int64_t row = i >= count ? -1 : origin >= 0 && origin < (int64_t)cloud->rows ? origin : -2;
        holds &= ((const int32_t *)got->arrays[MEMBERS].host)[entry] == row;
        for (int axis = 0; axis < 3; axis++)
            holds &=
                check_is_near(((const float *)got->arrays[OFFSETS].host)[3 * entry + axis],
                              i < count ? members[i].offset[axis] / 1e5 : NAN, 1e-7 * args.size);
    }
    return holds;
}

static void judge(checker *check, const test_cloud *cloud, hr_voxel_args args,
                  const cloud_outputs *got)
{
    member *members = HR_NEW(member, cloud->rows);
    size_t total = 0, voxels = 0, stored = *(const size_t *)got->arrays[VOXEL_COUNT].host;
    for (size_t row = 0; row < cloud->rows; row++) {
        member one = {.keys[KEYS - 1] = (double)cloud->origins[row], .row = row};
        for (int axis = 0; axis < 3; axis++) {
            one.keys[4 + axis] = (double)steps_of(cloud, row, axis);
            one.keys[axis] = floor(one.keys[4 + axis] / rint(args.size * 1e5));
        }
        members[total] = one;
        total += !cloud->hidden[row];
    }
    qsort(members, total, sizeof *members, compare_members);
    bool holds = true;
    for (size_t first = 0, count; first < total && holds; first += count) {
        count = run_length(members + first, total - first);
        sort_voxel(cloud, members + first, count);
        if (members[first].row < cloud->wanted_rows)
            holds =
                voxels < stored && is_stored(cloud, args, got, voxels++, members + first, count);
    }
    check_that(check, check->paths, holds && voxels == stored, "voxel %zu of %zu is wrong", voxels,
               stored);
    free(members);
}

static void check_cloud(checker *check, double *positions, size_t rows, double size,
                        int most_members)
{
    size_t wanted = HR_DIVIDE_UP(2 * rows, 3), entries = wanted * (size_t)most_members;
    test_cloud cloud = make_test_cloud(positions, rows, wanted, true, &check->random);
    hr_voxel_args args = {size, most_members, NULL, {1, 1, 0.3048}};
    cloud_kernel kernel = {voxelize,
                           &args,
                           {wanted * sizeof(int64_t[3]), wanted * sizeof(double[3]),
                            wanted * sizeof(int32_t), entries * sizeof(int32_t),
                            entries * sizeof(float[3]), sizeof(size_t)},
                           true};
    cloud_outputs got = run_on_every_path(check, &cloud, kernel);
    judge(check, &cloud, args, &got);
    free_cloud_outputs(&got);
    free_test_cloud(&cloud);
}

static void run(checker *check)
{
    static const double sizes[] = {HR_LEAST_VOXEL, 0.37, 2, HR_WIDEST_VOXEL};
    for (const cloud_kind *kind = cloud_kinds; kind->name; kind++) {
        for (size_t i = 0; i < HR_COUNT_OF(sizes); i++) {
            size_t rows = 1 + hr_random_below(&check->random, 300);
            int most_members = 1 + (int)hr_random_below(&check->random, 12);
            check_case(check, "%s, %zu rows, size %g", kind->name, rows, sizes[i]);
            check_cloud(check, make_cloud(kind, rows, &check->random), rows, sizes[i],
                        most_members);
        }
    }
    check_case(check, "more cells than one key numbers");
    double *positions = HR_NEW(double, 3 * (size_t)200);
    for (size_t i = 0; i < 3 * (size_t)200; i++)
        positions[i] = 5000.0004 * (double)hr_random_below(&check->random, 4) - 7000;
    check_cloud(check, positions, 200, HR_LEAST_VOXEL, 4);
}

const kernel_check check_voxelize = {
    .kernel = "voxelize",
    .cuda_files = (const char *const[]){"points/voxels.cu", NULL},
    .run = run,
};
