/* The spatial index: points in an order that keeps neighbours close, under a complete binary tree
 * of bounding boxes. Node 1 is the root, node n has children 2n and 2n + 1, and leaf i, which is
 * node 2^depth + i, holds the HR_LEAF points from place i × HR_LEAF on. Searches rely on the boxes
 * alone, so the order affects their speed and never their result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"
#include "kernels/points/lattice.h"

enum { HR_LEAF = 16, HR_MOST_POINTS = 1 << 30 };

typedef struct __attribute__((aligned(16))) {
    int32_t low[3];
    int32_t split; /* below this along `axis`, the child `lower` is probably the nearer */
    int32_t high[3];
    uint16_t axis, lower;
} hr_node;

/* The arrays are on the host or on the device, as the builder was. */
typedef struct {
    hr_point *points; /* hr_padded_count(count) of them */
    hr_node *nodes;   /* 2 << depth of them */
    uint32_t count;
    uint32_t wanted_rows; /* a point with a lower row is a query */
    int depth;
    int64_t origin[3]; /* the lattice position of the block's lowest corner */
} hr_tree;

/* Whole warps, so that no search has a ragged end. */
HR_INLINE size_t hr_padded_count(size_t count)
{
    return HR_DIVIDE_UP(count, 32) * 32;
}

HR_INLINE int hr_depth_for(size_t count)
{
    int depth = 0;
    while (((size_t)HR_LEAF << depth) < hr_padded_count(count))
        depth++;
    return depth;
}

HR_INLINE uint32_t hr_first_leaf(const hr_tree *tree)
{
    return 1U << tree->depth;
}

/* A leaf with no points gets a box that lies outside every radius. */
HR_INLINE hr_node hr_leaf_node(const hr_tree *tree, uint32_t leaf)
{
    hr_node node = {{INT32_MAX, INT32_MAX, INT32_MAX}, 0, {0, 0, 0}, 0, 0};
    uint32_t end = HR_MIN((leaf + 1) * HR_LEAF, tree->count);
    for (uint32_t place = leaf * HR_LEAF; place < end; place++) {
        hr_point point = tree->points[place];
        for (int axis = 0; axis < 3; axis++) {
            node.low[axis] = HR_MIN(node.low[axis], point.at[axis]);
            node.high[axis] = HR_MAX(node.high[axis], point.at[axis]);
        }
    }
    return node;
}

/* The children are told apart along the axis on which they overlap least. */
HR_INLINE hr_node hr_parent_node(hr_node first, hr_node second)
{
    hr_node node = first;
    int32_t widest_gap = INT32_MIN;
    for (int axis = 0; axis < 3; axis++) {
        node.low[axis] = HR_MIN(first.low[axis], second.low[axis]);
        node.high[axis] = HR_MAX(first.high[axis], second.high[axis]);
        int32_t ahead = second.low[axis] - first.high[axis];
        int32_t behind = first.low[axis] - second.high[axis];
        int32_t gap = HR_MAX(ahead, behind);
        if (gap > widest_gap && node.low[axis] < node.high[axis]) {
            widest_gap = gap;
            node.axis = (uint16_t)axis;
            node.lower = behind > ahead;
            node.split = (behind > ahead ? second.high[axis] : first.high[axis]) + gap / 2;
        }
    }
    return node;
}

HR_INLINE hr_point hr_nearest_in(const hr_node *node, hr_point point)
{
    for (int axis = 0; axis < 3; axis++) {
        int32_t at = HR_MIN(point.at[axis], node->high[axis]);
        point.at[axis] = HR_MAX(at, node->low[axis]);
    }
    return point;
}

/* A depth-first walk that starts at a query's own leaf and works outwards. It needs no stack: bit i
 * of `pending` says that the sibling of the ancestor i levels up is still to come. */
typedef struct {
    uint32_t node, pending;
} hr_walk;

/* Starts at the leaf that holds `place`. */
HR_INLINE hr_walk hr_walk_from(const hr_tree *tree, uint32_t place)
{
    hr_walk walk = {hr_first_leaf(tree) + place / HR_LEAF, hr_first_leaf(tree) - 1};
    return walk;
}

/* A quick guess at which child of `node`, 0 or 1, is nearer to `guide`. */
HR_INLINE uint32_t hr_likelier_child(const hr_node *node, const hr_point *guide)
{
    return (uint32_t)(guide->at[node->axis] > node->split) ^ node->lower;
}

/* Enters child 0 or 1, and leaves the other for later. */
HR_INLINE void hr_walk_down(hr_walk *walk, uint32_t child)
{
    walk->node = 2 * walk->node + child;
    walk->pending = 2 * walk->pending + 1;
}

/* Moves past the current node and all below it; false at the end. */
HR_INLINE bool hr_walk_on(hr_walk *walk)
{
    if (walk->pending == 0)
        return false;
#ifdef __CUDA_ARCH__
    int levels = __ffs((int)walk->pending) - 1;
#else
    int levels = __builtin_ctz(walk->pending);
#endif
    walk->node = (walk->node >> levels) ^ 1;
    walk->pending = (walk->pending >> levels) ^ 1;
    return true;
}
