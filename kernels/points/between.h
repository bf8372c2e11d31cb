/* The exact k nearest in one cloud of each point of another, in the order of exact.h and then of
 * rows. The queries are indexed too, so that threads side by side walk the same part of the tree.
 */
#pragma once

#include "kernels/points/duplicates.h"
#include "kernels/points/store.h"

/* Arrays are where `exec` runs. Each output has k entries for each query, or is NULL. Entries
 * beyond the radius are HR_NO_POINT and NaN. */
typedef struct {
    const double *points, *queries; /* 3 a row, metres */
    size_t point_count, query_count;
    int k;         /* 1 to HR_MOST_NEIGHBOURS */
    double radius; /* metres, inclusive; may be INFINITY */
    int32_t *rows;
    float *distances;
} hr_between_args;

/* HR_BAD_INPUT for positions that index.h would refuse if both clouds were one. */
hr_status hr_nearest_between(const hr_exec *exec, const hr_between_args *args, hr_error *error);

typedef struct {
    hr_tree points, queries; /* `points` may be empty */
    hr_ranks ranks;
    int32_t shift[3]; /* from the queries' lattice corner to the points' */
    hr_reach reach;
    int32_t *rows;
    float *distances;
} hr_between;

HR_CUDA_ENTRY hr_status hr_nearest_between_cuda(hr_stream *stream, const hr_between *search,
                                                hr_error *error);

/* One query's nearest so far, in order. */
typedef struct {
    const hr_point *points;
    hr_point query;
    int k, count;
    uint64_t limit; /* nothing farther can get in */
    uint64_t *squared;
    uint32_t *places;
} hr_nearest_list;

/* Whether a point, or the least that a box can hold, comes before that entry. */
HR_INLINE bool hr_precedes_entry(const hr_nearest_list *list, int entry, hr_offset offset,
                                 int64_t row)
{
    if (offset.squared_distance != list->squared[entry])
        return offset.squared_distance < list->squared[entry];
    const hr_point other = list->points[list->places[entry]];
    const hr_offset theirs = hr_offset_to(other, list->query);
    return hr_comes_before(offset, theirs) || (!hr_comes_before(theirs, offset) && row < other.row);
}

HR_INLINE void hr_offer_point(hr_nearest_list *list, uint32_t place)
{
    const hr_point point = list->points[place];
    const hr_offset offset = hr_offset_to(point, list->query);
    if (offset.squared_distance > list->limit ||
        (list->count == list->k && !hr_precedes_entry(list, list->k - 1, offset, point.row)))
        return;
    list->count += list->count < list->k;
    int entry = list->count - 1;
    for (; entry > 0 && hr_precedes_entry(list, entry - 1, offset, point.row); entry--) {
        list->squared[entry] = list->squared[entry - 1];
        list->places[entry] = list->places[entry - 1];
    }
    list->squared[entry] = offset.squared_distance;
    list->places[entry] = place;
    if (list->count == list->k)
        list->limit = list->squared[list->k - 1];
}

/* The least rows keep a search short among any number of duplicates. */
HR_INLINE bool hr_may_hold_nearer(const hr_between *search, const hr_nearest_list *list,
                                  uint32_t node)
{
    const hr_node *box = &search->points.nodes[node];
    if (box->low[0] > box->high[0]) /* it is empty */
        return false;
    const hr_offset least = hr_least_offset_in(box, list->query);
    if (least.squared_distance != list->limit || list->count < list->k)
        return least.squared_distance <= list->limit;
    return hr_precedes_entry(list, list->k - 1, least, search->ranks.least[node]);
}

/* Which child to enter first. Where the box is one spot, only the rows tell them apart. */
HR_INLINE uint32_t hr_first_child(const hr_between *search, uint32_t node, hr_point query)
{
    const hr_node *box = &search->points.nodes[node];
    if (box->low[0] == box->high[0] && box->low[1] == box->high[1] && box->low[2] == box->high[2])
        return search->ranks.least[2 * node + 1] < search->ranks.least[2 * node];
    const int32_t along = box->axis == 0 ? query.at[0] : box->axis == 1 ? query.at[1] : query.at[2];
    return (uint32_t)(along > box->split) ^ box->lower;
}

HR_INLINE void hr_search_from_root(const hr_between *search, hr_nearest_list *list)
{
    const hr_tree *tree = &search->points;
    hr_walk walk = {1, 0};
    for (;;) {
        if (hr_may_hold_nearer(search, list, walk.node)) {
            if (walk.node < hr_first_leaf(tree)) {
                hr_walk_down(&walk, hr_first_child(search, walk.node, list->query));
                continue;
            }
            const uint32_t first = (walk.node - hr_first_leaf(tree)) * HR_LEAF;
            for (uint32_t place = first; place < HR_MIN(first + HR_LEAF, tree->count); place++)
                hr_offer_point(list, place);
        }
        if (!hr_walk_on(&walk))
            return;
    }
}

/* For the query at that place of its own tree. The two arrays have room for k. */
HR_INLINE void hr_answer_query(const hr_between *search, uint32_t place, uint64_t *squared,
                               uint32_t *places)
{
    hr_nearest_list list = {search->points.points,
                            search->queries.points[place],
                            search->reach.k,
                            0,
                            search->reach.squared_radius,
                            NULL,
                            NULL};
    list.squared = squared;
    list.places = places;
    for (int axis = 0; axis < 3; axis++)
        list.query.at[axis] += search->shift[axis];
    if (search->points.count > 0 && list.k > 0)
        hr_search_from_root(search, &list);
    const size_t first = (size_t)list.query.row * (size_t)list.k;
    for (int i = 0; i < list.k; i++) {
        const bool exists = i < list.count;
        if (search->rows)
            search->rows[first + i] = exists ? (int32_t)list.points[places[i]].row : HR_NO_POINT;
        if (search->distances)
            hr_store_float(&search->distances[first + i],
                           exists ? sqrt((double)squared[i]) / HR_STEPS_PER_METRE : 0, exists);
    }
}
