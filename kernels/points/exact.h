/* The definition of "the k nearest", and a search that follows it in integers alone.
 *
 * Points are ordered by (squared distance, dx, dy, dz) from the query. Its neighbours are the first
 * k whose distance is at most the radius, the query itself among them. Only duplicates tie, and
 * which of those are taken changes no coordinate. */
#pragma once

#include "kernels/points/tree.h"

typedef struct {
    int k;
    uint64_t squared_radius; /* in steps */
} hr_reach;

/* For k up to HR_MOST_NEIGHBOURS and a radius up to HR_WIDEST_RADIUS metres. */
HR_INLINE hr_reach hr_reach_of(int k, double radius)
{
    hr_reach reach = {k, hr_square((int32_t)hr_to_lattice(radius))};
    return reach;
}

typedef struct {
    uint64_t squared_distance;
    int32_t dx, dy, dz;
} hr_offset;

HR_INLINE hr_offset hr_offset_to(hr_point point, hr_point query)
{
    int32_t dx = point.at[0] - query.at[0];
    int32_t dy = point.at[1] - query.at[1];
    int32_t dz = point.at[2] - query.at[2];
    hr_offset offset = {hr_square(dx) + hr_square(dy) + hr_square(dz), dx, dy, dz};
    return offset;
}

/* The box's nearest point, which all its others come after. Bounding the whole order, and not only
 * the distance, is what stops a search from visiting every copy of a duplicate. */
HR_INLINE hr_offset hr_least_offset_in(const hr_node *node, hr_point query)
{
    return hr_offset_to(hr_nearest_in(node, query), query);
}

HR_INLINE bool hr_comes_before(hr_offset a, hr_offset b)
{
    if (a.squared_distance != b.squared_distance)
        return a.squared_distance < b.squared_distance;
    if (a.dx != b.dx)
        return a.dx < b.dx;
    return a.dy != b.dy ? a.dy < b.dy : a.dz < b.dz;
}

/* One query's nearest so far, in order. */
typedef struct {
    const hr_point *points;
    hr_point query;
    int k;
    uint32_t *places; /* entry i is places[i × stride] */
    int stride;
    int count;
    hr_offset limit; /* what a point must come before to get in */
} hr_shortlist;

HR_INLINE hr_shortlist hr_shortlist_for(const hr_tree *tree, hr_reach reach, hr_point query,
                                        uint32_t *places, int stride)
{
    hr_shortlist list = {
        tree->points, query, reach.k, NULL, stride, 0, {reach.squared_radius, INT32_MAX, 0, 0}};
    list.places = places;
    return list;
}

HR_INLINE hr_offset hr_listed_offset(const hr_shortlist *list, int entry)
{
    return hr_offset_to(list->points[list->places[entry * list->stride]], list->query);
}

HR_INLINE void hr_offer(hr_shortlist *list, uint32_t place)
{
    hr_offset offset = hr_offset_to(list->points[place], list->query);
    if (!hr_comes_before(offset, list->limit))
        return;
    list->count += list->count < list->k;
    int entry = list->count - 1;
    for (; entry > 0 && hr_comes_before(offset, hr_listed_offset(list, entry - 1)); entry--)
        list->places[entry * list->stride] = list->places[(entry - 1) * list->stride];
    list->places[entry * list->stride] = place;
    if (list->count == list->k)
        list->limit = hr_listed_offset(list, list->k - 1);
}

/* Reduces `candidates` places, which include all the query's neighbours, to those neighbours in
 * order, and returns how many they are. Takes linear time if they are nearly in order already. */
HR_INLINE int hr_settle(const hr_tree *tree, hr_reach reach, uint32_t query, uint32_t *places,
                        int stride, int candidates)
{
    hr_shortlist list = hr_shortlist_for(tree, reach, tree->points[query], places, stride);
    for (int i = 0; i < candidates; i++)
        hr_offer(&list, places[i * stride]);
    return list.count;
}

/* Writes the neighbours of the point at place `query` in order, and returns how many they are. */
HR_INLINE int hr_search_exactly(const hr_tree *tree, hr_reach reach, uint32_t query,
                                uint32_t *places, int stride)
{
    hr_shortlist list = hr_shortlist_for(tree, reach, tree->points[query], places, stride);
    hr_walk walk = hr_walk_from(tree, query);
    for (;;) {
        const hr_node *node = &tree->nodes[walk.node];
        if (hr_comes_before(hr_least_offset_in(node, list.query), list.limit)) {
            if (walk.node < hr_first_leaf(tree)) {
                const hr_node *children = &tree->nodes[2 * walk.node];
                hr_walk_down(&walk, hr_comes_before(hr_least_offset_in(&children[1], list.query),
                                                    hr_least_offset_in(&children[0], list.query)));
                continue;
            }
            uint32_t first = (walk.node - hr_first_leaf(tree)) * HR_LEAF;
            for (uint32_t place = first; place < first + HR_LEAF; place++)
                hr_offer(&list, place);
        }
        if (!hr_walk_on(&walk))
            return list.count;
    }
}

/* One query's neighbours as a search found them, on either device: nearly in order. */
typedef struct {
    const hr_tree *tree;
    hr_reach reach;
    uint32_t query;
    uint32_t *places; /* entry i is places[i × stride] */
    int stride, count;
} hr_found;

HR_INLINE hr_point hr_found_point(const hr_found *found, int entry)
{
    return found->tree->points[found->places[entry * found->stride]];
}

HR_INLINE hr_offset hr_found_offset(const hr_found *found, int entry)
{
    return hr_offset_to(hr_found_point(found, entry), found->tree->points[found->query]);
}

/* Returns whether any two may coincide. Mostly none are even equally far, which one pass shows. */
HR_INLINE bool hr_put_in_order(const hr_found *found)
{
    const hr_point query = found->tree->points[found->query];
    bool rises = true;
    uint64_t before = hr_offset_to(hr_found_point(found, 0), query).squared_distance;
    for (int i = 1; i < found->count; i++) {
        uint64_t squared = hr_offset_to(hr_found_point(found, i), query).squared_distance;
        rises &= squared > before;
        before = squared;
    }
    if (!rises)
        hr_settle(found->tree, found->reach, found->query, found->places, found->stride,
                  found->count);
    return !rises;
}
