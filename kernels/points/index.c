/* The host's index is a balanced k-d tree: its boxes do not overlap, and it adapts to any density.
 */
#include "kernels/points/index.h"

#include <stdlib.h>

#include "kernels/points/cpu/path.h"

enum {
    ROWS_PER_TASK = 1 << 14,
    TASK_HEIGHT = 9, /* a subtree of this height is one task, and fits the second-level cache */
};

typedef struct {
    const double *positions;
    size_t rows;
    hr_tree *tree;
    const hr_points_path *path;
    hr_extent *extents; /* one for each task of rows */
    int level;          /* of the nodes being split */
} build;

static void measure_rows(void *context, size_t task)
{
    const build *b = context;
    hr_extent extent = hr_no_extent();
    size_t end = HR_MIN((task + 1) * ROWS_PER_TASK, b->rows);
    for (size_t row = task * ROWS_PER_TASK; row < end; row++)
        hr_extend(&extent, b->positions + 3 * row);
    b->extents[task] = extent;
}

static hr_extent measure(hr_pool *pool, build *b)
{
    size_t tasks = HR_DIVIDE_UP(b->rows, ROWS_PER_TASK);
    b->extents = HR_NEW(hr_extent, tasks);
    hr_parallel_for(pool, tasks, measure_rows, b);
    hr_extent whole = hr_no_extent();
    for (size_t task = 0; task < tasks; task++) {
        for (int axis = 0; axis < 3; axis++) {
            whole.low[axis] = HR_MIN(whole.low[axis], b->extents[task].low[axis]);
            whole.high[axis] = HR_MAX(whole.high[axis], b->extents[task].high[axis]);
        }
    }
    free(b->extents);
    return whole;
}

static void quantise_rows(void *context, size_t task)
{
    const build *b = context;
    const hr_tree tree = *b->tree;
    size_t end = HR_MIN((task + 1) * ROWS_PER_TASK, b->rows);
    for (size_t row = task * ROWS_PER_TASK; row < end; row++)
        tree.points[row] = hr_point_at(b->positions + 3 * row, tree.origin, (uint32_t)row);
}

/* Puts the lower points of node `index` of a level into its first child. */
static void split(const build *b, int level, size_t index)
{
    size_t capacity = (size_t)HR_LEAF << (b->tree->depth - level);
    size_t first = index * capacity;
    if (first + capacity / 2 < b->rows)
        b->path->split(b->tree->points + first, HR_MIN(capacity, b->rows - first), capacity / 2);
}

static void split_in_level(void *context, size_t index)
{
    const build *b = context;
    split(b, b->level, index);
}

static void build_below(const build *b, int level, size_t index)
{
    hr_node *nodes = b->tree->nodes;
    size_t node = ((size_t)1 << level) + index;
    /* Leaves are split too: half a leaf is a vector of queries, which should lie close together. */
    split(b, level, index);
    if (level == b->tree->depth) {
        nodes[node] = hr_leaf_node(b->tree, (uint32_t)index);
        return;
    }
    build_below(b, level + 1, 2 * index);
    build_below(b, level + 1, 2 * index + 1);
    nodes[node] = hr_parent_node(nodes[2 * node], nodes[2 * node + 1]);
}

static void build_subtree(void *context, size_t index)
{
    const build *b = context;
    build_below(b, b->level, index);
}

hr_status hr_tree_lay_out(const hr_extent *extent, size_t rows, size_t wanted_rows, hr_tree *tree,
                          hr_error *error)
{
    if (rows > HR_MOST_POINTS)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "%zu points are more than the %d that one block can hold; lower --memory",
                       rows, HR_MOST_POINTS);
    *tree = (hr_tree){
        .count = (uint32_t)rows, .wanted_rows = (uint32_t)wanted_rows, .depth = hr_depth_for(rows)};
    for (int axis = 0; axis < 3 && rows > 0; axis++) {
        if (extent->high[axis] == HR_OFF_LATTICE)
            return HR_FAIL(error, HR_BAD_INPUT, "a point's %c is not a number within %g m of zero",
                           "xyz"[axis], HR_FARTHEST_POSITION);
        double width = (double)(extent->high[axis] - extent->low[axis]) / HR_STEPS_PER_METRE;
        if (width > HR_WIDEST_BLOCK)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the points span %.0f m along %c, and one block can span %.0f m", width,
                           "xyz"[axis], HR_WIDEST_BLOCK);
        tree->origin[axis] = extent->low[axis];
    }
    return HR_OK;
}

hr_status hr_tree_build(const hr_exec *exec, const double *positions, size_t rows,
                        size_t wanted_rows, hr_tree *tree, hr_error *error)
{
    *tree = (hr_tree){0};
    build b = {.positions = positions, .rows = rows, .tree = tree};
    b.path = hr_points_path_for(exec->isa);
    hr_extent extent = measure(exec->pool, &b);
    HR_TRY(hr_tree_lay_out(&extent, rows, wanted_rows, tree, error));
    tree->points = hr_alloc_data(hr_padded_count(rows), sizeof(hr_point), error);
    tree->nodes = hr_alloc_data((size_t)2 << tree->depth, sizeof(hr_node), error);
    if (!tree->points || !tree->nodes)
        return HR_NO_MEMORY;

    hr_parallel_for(exec->pool, HR_DIVIDE_UP(rows, ROWS_PER_TASK), quantise_rows, &b);
    for (size_t place = rows; place < hr_padded_count(rows); place++)
        tree->points[place] = hr_padding_point();

    for (; tree->depth - b.level > TASK_HEIGHT; b.level++)
        hr_parallel_for(exec->pool, (size_t)1 << b.level, split_in_level, &b);
    hr_parallel_for(exec->pool, (size_t)1 << b.level, build_subtree, &b);
    for (size_t node = ((size_t)1 << b.level) - 1; node > 0; node--)
        tree->nodes[node] = hr_parent_node(tree->nodes[2 * node], tree->nodes[2 * node + 1]);
    return HR_OK;
}

void hr_tree_free(hr_tree *tree)
{
    free(tree->points);
    free(tree->nodes);
    *tree = (hr_tree){0};
}

hr_status hr_index_build(const hr_exec *exec, const double *positions, size_t rows,
                         size_t wanted_rows, hr_tree *tree, hr_error *error)
{
    *tree = (hr_tree){0};
    return exec->stream
               ? hr_tree_build_cuda(exec->stream, positions, rows, wanted_rows, tree, error)
               : hr_tree_build(exec, positions, rows, wanted_rows, tree, error);
}

void hr_index_free(const hr_exec *exec, hr_tree *tree)
{
    if (!exec->stream) {
        hr_tree_free(tree);
        return;
    }
    hr_device_free(exec->stream, tree->points);
    hr_device_free(exec->stream, tree->nodes);
    *tree = (hr_tree){0};
}
