/* Completes exact.h's order where it matters which of several points with the same coordinates is
 * taken: the query comes first, and the others by their ranks. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/points/exact.h"

/* All are where the tree is. A row's rank is its origin; without those it is made of its echo, and
 * without either it is the row's number. */
typedef struct {
    const int64_t *origins; /* by row; all different */
    const uint16_t *intensities;
    const uint8_t *returns;
    int64_t *least; /* by node: the least rank below it */
} hr_ranks;

HR_INLINE int64_t hr_rank_of_row(hr_ranks ranks, uint32_t row)
{
    if (ranks.origins)
        return ranks.origins[row];
    return ranks.intensities ? (int64_t)(ranks.intensities[row] << 8 | ranks.returns[row]) : row;
}

/* Makes `least`, which hr_array_free releases even after a failure. */
hr_status hr_rank_tree(const hr_exec *exec, const hr_tree *tree, hr_ranks *ranks, hr_error *error);

HR_CUDA_ENTRY hr_status hr_rank_tree_cuda(hr_stream *stream, const hr_tree *tree, hr_ranks ranks,
                                          hr_error *error);

/* The node's children must have been ranked. */
HR_INLINE void hr_rank_node(const hr_tree *tree, hr_ranks ranks, size_t node)
{
    int64_t least = INT64_MAX;
    if (node < hr_first_leaf(tree)) {
        least = HR_MIN(ranks.least[2 * node], ranks.least[2 * node + 1]);
    } else {
        size_t first = (node - hr_first_leaf(tree)) * HR_LEAF;
        for (size_t place = first; place < HR_MIN(first + HR_LEAF, tree->count); place++)
            if (tree->points[place].row != UINT32_MAX)
                least = HR_MIN(least, hr_rank_of_row(ranks, tree->points[place].row));
    }
    ranks.least[node] = least;
}

HR_INLINE bool hr_coincide(hr_point a, hr_point b)
{
    return a.at[0] == b.at[0] && a.at[1] == b.at[1] && a.at[2] == b.at[2];
}

HR_INLINE int64_t hr_rank_of(const hr_found *found, hr_ranks ranks, uint32_t place)
{
    return place == found->query ? INT64_MIN
                                 : hr_rank_of_row(ranks, found->tree->points[place].row);
}

/* Puts `place` among the entries from `first` to `last`, which is free and overwritten. */
HR_INLINE void hr_insert_by_rank(const hr_found *found, hr_ranks ranks, int first, int last,
                                 uint32_t place)
{
    uint32_t *places = found->places;
    const int stride = found->stride;
    for (; last > first &&
           hr_rank_of(found, ranks, place) < hr_rank_of(found, ranks, places[(last - 1) * stride]);
         last--)
        places[last * stride] = places[(last - 1) * stride];
    places[last * stride] = place;
}

/* The entries from `first` on coincide, and the search may have left out others that do. The least
 * ranks keep the walk short however many there are. */
HR_INLINE void hr_choose_duplicates(const hr_found *found, hr_ranks ranks, int first)
{
    const hr_tree *tree = found->tree;
    const int last = found->count - 1;
    const hr_point spot = hr_found_point(found, first);
    hr_walk walk = hr_walk_from(tree, found->places[first * found->stride]);
    int end = first;
    if (hr_coincide(spot, tree->points[found->query]))
        found->places[end++ * found->stride] = found->query;
    for (;;) {
        int64_t limit =
            end <= last ? INT64_MAX : hr_rank_of(found, ranks, found->places[last * found->stride]);
        if (hr_coincide(hr_nearest_in(&tree->nodes[walk.node], spot), spot) &&
            ranks.least[walk.node] < limit) {
            if (walk.node < hr_first_leaf(tree)) {
                hr_walk_down(&walk, ranks.least[2 * walk.node + 1] < ranks.least[2 * walk.node]);
                continue;
            }
            uint32_t leaf = (walk.node - hr_first_leaf(tree)) * HR_LEAF;
            for (uint32_t place = leaf; place < leaf + HR_LEAF; place++) {
                if (!hr_coincide(tree->points[place], spot) || place == found->query)
                    continue;
                if (end <= last)
                    hr_insert_by_rank(found, ranks, first, end++, place);
                else if (hr_rank_of(found, ranks, place) <
                         hr_rank_of(found, ranks, found->places[last * found->stride]))
                    hr_insert_by_rank(found, ranks, first, last, place);
            }
        }
        if (!hr_walk_on(&walk))
            return;
    }
}

HR_INLINE void hr_put_in_full_order(const hr_found *found, hr_ranks ranks)
{
    /* Where the run of duplicates in hand starts. */
    int first = hr_put_in_order(found) ? 0 : found->count - 1;
    for (int i = first + 1; i < found->count; i++) {
        if (hr_coincide(hr_found_point(found, i), hr_found_point(found, first)))
            hr_insert_by_rank(found, ranks, first, i, found->places[i * found->stride]);
        else
            first = i;
    }
    if (found->count == found->reach.k)
        hr_choose_duplicates(found, ranks, first);
}

/* What a stored list of rows has in place of one. */
enum { HR_NO_POINT = -1, HR_POINT_ELSEWHERE = -2 };

/* An origin is a row of the input in hand if it is one that an int32_t holds. */
HR_INLINE int32_t hr_listed_row(int64_t origin)
{
    return origin >= 0 && origin <= INT32_MAX ? (int32_t)origin : HR_POINT_ELSEWHERE;
}
