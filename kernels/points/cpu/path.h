/* The CPU's hot loops. split.h, search.h, describe.h and roots.h are written once over the vectors
 * of lanes.h, and plain.c, avx2.c and avx512.c each compile them for one instruction set. */
#pragma once

#include "kernels/points/features.h"
#include "kernels/points/nearest.h"

typedef struct {
    int lanes;

    /* Reorders points so that the first `lower` are the lowest along the axis of widest spread. */
    void (*split)(hr_point *points, size_t count, size_t lower);

    /* Appends the queries among the `lanes` points from place `first` on. */
    void (*search)(const hr_tree *tree, hr_reach reach, uint32_t first, hr_neighbourhoods *batch);

    /* Stores the batch's features; false if LAPACK failed. */
    bool (*describe)(const hr_features_args *args, const hr_tree *tree,
                     const hr_neighbourhoods *batch);

    /* hr_sum_distances for a query of a batch. It may write past the last neighbour. */
    double (*sum_distances)(const hr_found *found);

    /* hr_solve_eigen for up to HR_QUERY_BATCH, each an hr_symmetric or an hr_eigen of doubles. */
    void (*solve)(const void *matrices, int count, void *eigens);
} hr_points_path;

extern const hr_points_path hr_points_plain, hr_points_avx2, hr_points_avx512;

static inline const hr_points_path *hr_points_path_for(hr_isa isa)
{
#ifdef __x86_64__
    if (isa != HR_ISA_PLAIN)
        return isa == HR_ISA_AVX2 ? &hr_points_avx2 : &hr_points_avx512;
#endif
    (void)isa;
    return &hr_points_plain;
}
