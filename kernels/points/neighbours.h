/* Lists of each query's k nearest, in the order of duplicates.h, so that the query comes first. */
#pragma once

#include "kernels/points/duplicates.h"
#include "kernels/points/store.h"

/* Arrays are where `exec` runs. Each output has k entries for each query's row, or is NULL. Entries
 * beyond the radius are HR_NO_POINT and NaN. */
typedef struct {
    int k;
    double radius; /* metres */
    const int64_t *origins;
    int32_t *rows;        /* see hr_listed_row */
    float *distances;     /* metres */
    float *offsets;       /* 3 an entry: metres from the query */
    bool lists_tree_rows; /* `rows` has the tree's own rows, and origins only order duplicates */
} hr_neighbours_args;

hr_status hr_list_neighbours(const hr_exec *exec, const hr_tree *tree,
                             const hr_neighbours_args *args, hr_error *error);

HR_CUDA_ENTRY hr_status hr_list_neighbours_cuda(hr_stream *stream, const hr_tree *tree,
                                                const hr_neighbours_args *args, hr_ranks ranks,
                                                hr_error *error);

HR_INLINE void hr_store_neighbours(const hr_neighbours_args *args, hr_ranks ranks,
                                   const hr_found *found)
{
    hr_put_in_full_order(found, ranks);
    size_t entry = (size_t)found->tree->points[found->query].row * (size_t)args->k;
    for (int i = 0; i < args->k; i++, entry++) {
        const bool exists = i < found->count;
        const hr_offset d = hr_found_offset(found, exists ? i : 0);
        if (args->rows && args->lists_tree_rows)
            args->rows[entry] = exists ? (int32_t)hr_found_point(found, i).row : HR_NO_POINT;
        else if (args->rows)
            args->rows[entry] =
                exists ? hr_listed_row(ranks.origins[hr_found_point(found, i).row]) : HR_NO_POINT;
        if (args->distances)
            hr_store_float(&args->distances[entry],
                           sqrt((double)(int64_t)d.squared_distance) / HR_STEPS_PER_METRE, exists);
        if (args->offsets) {
            hr_store_float(&args->offsets[3 * entry], d.dx / HR_STEPS_PER_METRE, exists);
            hr_store_float(&args->offsets[3 * entry + 1], d.dy / HR_STEPS_PER_METRE, exists);
            hr_store_float(&args->offsets[3 * entry + 2], d.dz / HR_STEPS_PER_METRE, exists);
        }
    }
}
