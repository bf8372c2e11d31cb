/* The cubes of a world grid that hold points. A voxel's members are its points in order of their
 * distance from its centroid, then of x, y and z, then of origin. It belongs to its first member.
 */
#pragma once

#include "kernels/device/device.h"
#include "kernels/points/tree.h"

#define HR_LEAST_VOXEL 0.001
#define HR_WIDEST_VOXEL HR_WIDEST_RADIUS

/* With the index. */
enum { HR_VOXEL_SCRATCH_PER_ROW = 64 };

typedef struct {
    double size; /* metres, rounded to the lattice */
    int most_members;
    const int64_t *origins;    /* by row, where `exec` runs; see duplicates.h */
    double metres_per_unit[3]; /* of the centroids */
} hr_voxel_args;

/* The voxels that belong to a tree's queries, in order of their cells. Arrays are where it is. */
typedef struct {
    uint32_t *order;  /* places, one voxel's after another */
    uint32_t *starts; /* in `order`, of each voxel; it ends where another's points begin */
    size_t count;
} hr_voxel_list;

/* Free the list even after a failure. */
hr_status hr_find_voxels(const hr_exec *exec, const hr_tree *tree, const hr_voxel_args *args,
                         hr_voxel_list *list, hr_error *error);
void hr_voxel_list_free(const hr_exec *exec, hr_voxel_list *list);

/* A row for each voxel. Entries after the last member are HR_NO_POINT and NaN. */
typedef struct {
    int64_t *cells;    /* 3: the voxel reaches from cell × size up to (cell + 1) × size */
    double *centroids; /* 3 */
    int32_t *counts;
    int32_t *members; /* `most_members`; see hr_listed_row */
    float *offsets;   /* 3 for each of those: metres from the centroid; may be NULL */
} hr_voxel_fields;

/* `out` is on the host, wherever `exec` runs. */
hr_status hr_describe_voxels(const hr_exec *exec, const hr_tree *tree, const hr_voxel_args *args,
                             const hr_voxel_list *list, const hr_voxel_fields *out,
                             hr_error *error);
