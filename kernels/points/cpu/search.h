/* Searches for HR_LANES consecutive points at once, one in each lane. They share one walk of the
 * tree, and each keeps a sorted list of keys (keys.h). Candidates that any lane wants are queued,
 * and merged into the lists eight at a time by sorting networks. */
#pragma once

#include "kernels/points/cpu/lanes.h"
#include "kernels/points/keys.h"
#include "kernels/points/nearest.h"

enum {
    RUN = 8, /* keys that one network sorts */
    LONGEST_LIST = HR_DIVIDE_UP(HR_MOST_NEIGHBOURS + HR_SPARE_KEYS, RUN) * RUN,
};

typedef struct {
    hr_ints at[3];
    hr_ints limit; /* a lane wants what lies below; 0 in a lane that holds no query */
    hr_ints list[LONGEST_LIST];
    hr_ints queue[HR_LEAF + RUN]; /* the distances of slots from `merged` to `slots` */
    int k, length;
    int merged, slots;
    uint32_t places[HR_SLOTS + HR_LEAF + RUN]; /* of each slot */
} group;

HR_INLINE void order(hr_ints *low, hr_ints *high)
{
    hr_ints least = hr_least(*low, *high);
    *high = hr_most(*low, *high);
    *low = least;
}

/* Batcher's merge of the sorted v[0..3] and v[4..7], taken `step` apart. */
HR_INLINE void merge_fours(hr_ints *v, int step)
{
    static const int pairs[9][2] = {{0, 4}, {1, 5}, {2, 6}, {3, 7}, {2, 4},
                                    {3, 5}, {1, 2}, {3, 4}, {5, 6}};
#pragma GCC unroll 9
    for (int i = 0; i < 9; i++)
        order(&v[pairs[i][0] * step], &v[pairs[i][1] * step]);
}

HR_INLINE void sort_run(hr_ints *v)
{
    static const int pairs[10][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2},
                                     {1, 3}, {4, 6}, {5, 7}, {1, 2}, {5, 6}};
#pragma GCC unroll 10
    for (int i = 0; i < 10; i++)
        order(&v[pairs[i][0]], &v[pairs[i][1]]);
    merge_fours(v, 1);
}

/* Sorts a run that rises and then falls. */
HR_INLINE void sort_bitonic_run(hr_ints *v)
{
#pragma GCC unroll 3
    for (int step = RUN / 2; step > 0; step /= 2)
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            if (!(i & step))
                order(&v[i], &v[i + step]);
}

/* Merges eight queued distances into the lists, from the far end: each round leaves the greater
 * half in place and carries the lesser half to the run before. */
static void merge_run(group *g, const hr_ints *distances)
{
    hr_ints v[2 * RUN];
#pragma GCC unroll 8
    for (int i = 0; i < RUN; i++)
        v[i] = HR_LEVEL_OF(distances[i]) | (hr_splat(g->merged) + i);
    sort_run(v);

    hr_ints *run = g->list + g->length - RUN;
#pragma GCC unroll 8
    for (int i = 0; i < RUN; i++)
        v[i] = hr_least(v[i], run[RUN - 1 - i]);
    sort_bitonic_run(v);

    for (; run > g->list; run -= RUN) {
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            v[RUN + i] = run[i - RUN];
        merge_fours(v, 2);
        merge_fours(v + 1, 2);
#pragma GCC unroll 7
        for (int i = 1; i < 2 * RUN - 1; i += 2)
            order(&v[i], &v[i + 1]);
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            run[i] = v[RUN + i];
    }
#pragma GCC unroll 8
    for (int i = 0; i < RUN; i++)
        run[i] = v[i];
    g->merged += RUN;
}

static void merge_queue(group *g)
{
    const hr_ints *next = g->queue;
    for (; g->slots - g->merged >= RUN; next += RUN)
        merge_run(g, next);
#pragma GCC unroll 8
    for (int i = 0; i < RUN - 1; i++)
        g->queue[i] = next[i];
    hr_ints limit = hr_least(HR_CLEAR_OF(g->list[g->k - 1]), HR_LEVEL_OF(g->list[g->length - 1]));
    g->limit = hr_least(g->limit, limit);
}

HR_INLINE hr_ints squared_length(hr_ints dx, hr_ints dy, hr_ints dz)
{
    hr_floats x = __builtin_convertvector(dx, hr_floats);
    hr_floats y = __builtin_convertvector(dy, hr_floats);
    hr_floats z = __builtin_convertvector(dz, hr_floats);
    return (hr_ints)hr_multiply_add(z, z, hr_multiply_add(y, y, x * x));
}

HR_INLINE hr_ints gap_to(const hr_node *node, int axis, hr_ints at)
{
    return hr_most(hr_least(at, hr_splat(node->high[axis])), hr_splat(node->low[axis])) - at;
}

HR_INLINE void queue_leaf(group *g, const hr_point *points, uint32_t first)
{
    const hr_ints x = g->at[0], y = g->at[1], z = g->at[2], limit = g->limit;
    uint32_t *places = g->places + g->merged;
    size_t queued = (size_t)(g->slots - g->merged);
    points += first;
#pragma GCC unroll 16
    for (uint32_t i = 0; i < HR_LEAF; i++) {
        const int32_t *at = points[i].at;
        hr_ints distance = squared_length(at[0] - x, at[1] - y, at[2] - z);
        g->queue[queued] = distance;
        places[queued] = first + i;
        queued += hr_lanes_below(distance, limit) != 0;
    }
    g->slots = g->merged + (int)queued;
}

/* False if the slots ran out. */
static bool fill_lists(group *g, const hr_tree *tree, uint32_t first)
{
    const uint32_t first_leaf = hr_first_leaf(tree);
    hr_walk walk = hr_walk_from(tree, first);
    for (;;) {
        const hr_node *node = &tree->nodes[walk.node];
        hr_ints distance = squared_length(gap_to(node, 0, g->at[0]), gap_to(node, 1, g->at[1]),
                                          gap_to(node, 2, g->at[2]));
        unsigned wanting = hr_lanes_below(distance, g->limit);
        if (wanting && walk.node < first_leaf) {
            const hr_point *guide = &tree->points[first + __builtin_ctz(wanting)];
            hr_walk_down(&walk, hr_likelier_child(node, guide));
            continue;
        }
        if (wanting) {
            queue_leaf(g, tree->points, (walk.node - first_leaf) * HR_LEAF);
            if (g->slots > HR_SLOTS)
                return false;
            if (g->slots - g->merged >= RUN)
                merge_queue(g);
        }
        if (!hr_walk_on(&walk))
            break;
    }
    if (g->slots > g->merged) {
        for (int i = 0; i < RUN; i++)
            g->queue[g->slots - g->merged + i] = hr_splat(INT32_MAX);
        merge_run(g, g->queue);
    }
    return true;
}

/* Turns a lane's keys into places, and returns how many neighbours they are. */
HR_INLINE int read_list(const group *g, const hr_tree *tree, hr_reach reach, uint32_t query,
                        uint32_t *places)
{
    const uint32_t lane = query % HR_LANES;
    const int32_t radius_level = hr_radius_level(reach), kth = g->list[reach.k - 1][lane];
    switch (
        hr_judge_keys(kth, g->list[reach.k][lane], g->list[g->length - 1][lane], radius_level)) {
    case HR_KEYS_DECIDE:
#pragma GCC unroll 4
        for (int i = 0; i < reach.k; i++)
            places[i] = g->places[g->list[i][lane] & (HR_SLOTS - 1)];
        return reach.k;
    case HR_KEYS_INCLUDE: {
        int count = 0;
        for (; g->list[count][lane] < hr_candidate_limit(kth, radius_level); count++)
            places[count] = g->places[g->list[count][lane] & (HR_SLOTS - 1)];
        return hr_settle(tree, reach, query, places, 1, count);
    }
    default:
        return hr_search_exactly(tree, hr_narrowed(reach, kth), query, places, 1);
    }
}

static void search_group(const hr_tree *tree, hr_reach reach, uint32_t first,
                         hr_neighbourhoods *batch)
{
    const int32_t beyond = HR_CLEAR_OF(hr_radius_level(reach));
    group g;
    hr_ints at[3] = {0}, limit = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < HR_LANES; lane++) {
        const hr_point *point = &tree->points[first + lane];
        for (int axis = 0; axis < 3; axis++)
            at[axis][lane] = point->at[axis];
        limit[lane] = point->row < tree->wanted_rows ? beyond : 0;
    }
    unsigned queries = hr_lanes_below(hr_splat(0), limit);
    if (!queries)
        return;
    memcpy(g.at, at, sizeof at);
    g.limit = limit;
    g.k = reach.k;
    g.length = HR_DIVIDE_UP(reach.k + HR_SPARE_KEYS, RUN) * RUN;
    g.merged = g.slots = 0;
    for (int i = 0; i < g.length; i++)
        g.list[i] = hr_splat(beyond);

    bool filled = fill_lists(&g, tree, first);
    for (; queries; queries &= queries - 1) {
        uint32_t query = first + __builtin_ctz(queries);
        uint32_t *places = batch->neighbours[batch->size];
        batch->queries[batch->size] = query;
        batch->counts[batch->size++] = filled ? read_list(&g, tree, reach, query, places)
                                              : hr_search_exactly(tree, reach, query, places, 1);
    }
}
