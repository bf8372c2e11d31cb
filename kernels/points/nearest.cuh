/* The exact k nearest on the device. A warp searches for 32 consecutive points at once: it walks
 * the tree as one, so every load is a broadcast, and each thread keeps its own sorted list of keys
 * (keys.h) in registers. */
#pragma once

#include "kernels/device/launch.cuh"
#include "kernels/points/keys.h"

#ifdef __CUDACC__
#define HR_UNROLL _Pragma("unroll")
#define HR_NO_UNROLL _Pragma("unroll 1")
#else
#define HR_UNROLL
#define HR_NO_UNROLL
#endif

/* Shared memory for one warp, for any k up to MOST. */
template <int MOST>
struct hr_warp_search {
    uint32_t leaves[HR_SLOTS / HR_LEAF]; /* the first place of each leaf that has slots */
    uint32_t neighbours[MOST + HR_SPARE_KEYS][HR_WARP_SIZE];
};

/* Registers cannot be indexed by k, so a shorter list is padded in front with keys that sort first,
 * and the k-th key is always keys[MOST - 1]. */
template <int MOST>
struct hr_key_list {
    static constexpr int LENGTH = MOST + HR_SPARE_KEYS;
    int32_t keys[LENGTH];
    int32_t limit; /* the thread wants what lies below; 0 if it has no query */

    __device__ __forceinline__ hr_key_list(hr_reach reach, bool is_query)
    {
        int32_t beyond = HR_CLEAR_OF(hr_radius_level(reach));
        limit = is_query ? beyond : 0;
        HR_UNROLL
        for (int i = 0; i < LENGTH; i++)
            keys[i] = i < MOST - reach.k ? -1 : beyond;
    }

    __device__ __forceinline__ void insert(int32_t key)
    {
        HR_UNROLL
        for (int i = LENGTH - 1; i > 0; i--) {
            int32_t kept = HR_MIN(keys[i], key);
            keys[i] = HR_MAX(keys[i - 1], kept);
        }
        keys[0] = HR_MIN(keys[0], key);
        limit = HR_MIN(HR_CLEAR_OF(keys[MOST - 1]), HR_LEVEL_OF(keys[LENGTH - 1]));
    }
};

__device__ __forceinline__ int32_t hr_distance_bits(hr_point point, hr_point query)
{
    hr_offset d = hr_offset_to(point, query);
    float x = (float)d.dx, y = (float)d.dy, z = (float)d.dz;
    return hr_bits_of(fmaf(z, z, fmaf(y, y, x * x)));
}

/* True if the thread took any of the leaf's points. */
template <int MOST>
__device__ __forceinline__ bool hr_scan_leaf(hr_key_list<MOST> &list, const hr_point *leaf,
                                             hr_point query, int first_slot)
{
    bool took = false;
    hr_point next = leaf[0];
    HR_NO_UNROLL
    for (int i = 0; i < HR_LEAF; i++) {
        int32_t distance = hr_distance_bits(next, query);
        next = leaf[(i + 1) % HR_LEAF]; /* arrives during the insertion */
        if (distance < list.limit) {
            list.insert(HR_LEVEL_OF(distance) | (first_slot + i));
            took = true;
        }
    }
    return took;
}

/* False, in the whole warp, if the slots ran out. */
template <int MOST>
__device__ __forceinline__ bool hr_fill_lists(hr_key_list<MOST> &list, const hr_tree &tree,
                                              uint32_t place, uint32_t *leaves)
{
    const hr_point query = tree.points[place];
    const uint32_t lane = place % HR_WARP_SIZE, first = place - lane;
    int slots = 0;
    hr_walk walk = hr_walk_from(&tree, first);
    for (;;) {
        const hr_node node = tree.nodes[walk.node];
        int32_t distance = hr_distance_bits(hr_nearest_in(&node, query), query);
        unsigned wanting = __ballot_sync(HR_WHOLE_WARP, distance < list.limit);
        if (wanting && walk.node < hr_first_leaf(&tree)) {
            const hr_point *guide = &tree.points[first + __ffs((int)wanting) - 1];
            hr_walk_down(&walk, hr_likelier_child(&node, guide));
            continue;
        }
        if (wanting) {
            if (slots == HR_SLOTS)
                return false;
            uint32_t leaf = (walk.node - hr_first_leaf(&tree)) * HR_LEAF;
            if (__any_sync(HR_WHOLE_WARP, hr_scan_leaf(list, tree.points + leaf, query, slots))) {
                if (lane == 0)
                    leaves[slots / HR_LEAF] = leaf;
                slots += HR_LEAF;
            }
        }
        if (!hr_walk_on(&walk))
            return true;
    }
}

/* A whole warp calls this, lane i with place 32n + i, once for each use of `shared`. It returns how
 * many neighbours the point has, or 0 if it is no query; shared.neighbours[j][lane] are their
 * places, nearly in order. */
template <int MOST>
__device__ __forceinline__ int hr_find_nearest(const hr_tree &tree, hr_reach reach, uint32_t place,
                                               hr_warp_search<MOST> &shared)
{
    const bool is_query = tree.points[place].row < tree.wanted_rows;
    if (!__any_sync(HR_WHOLE_WARP, is_query))
        return 0;
    hr_key_list<MOST> list(reach, is_query);
    bool filled = hr_fill_lists(list, tree, place, shared.leaves);
    __syncwarp();
    if (!is_query)
        return 0;

    uint32_t *places = &shared.neighbours[0][place % HR_WARP_SIZE];
    const int32_t radius_level = hr_radius_level(reach), kth = list.keys[MOST - 1];
    hr_verdict verdict =
        hr_judge_keys(kth, list.keys[MOST], list.keys[list.LENGTH - 1], radius_level);
    if (!filled || verdict == HR_KEYS_OVERFLOW)
        return hr_search_exactly(&tree, hr_narrowed(reach, kth), place, places, HR_WARP_SIZE);

    int count = 0;
    HR_UNROLL
    for (int i = 0; i < list.LENGTH; i++) {
        int32_t key = list.keys[i], slot = key & (HR_SLOTS - 1);
        if (key >= 0 && key < hr_candidate_limit(kth, radius_level))
            places[count++ * HR_WARP_SIZE] = shared.leaves[slot / HR_LEAF] + slot % HR_LEAF;
    }
    return verdict == HR_KEYS_DECIDE ? count
                                     : hr_settle(&tree, reach, place, places, HR_WARP_SIZE, count);
}
