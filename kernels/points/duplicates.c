#include "kernels/points/duplicates.h"

#include "kernels/points/arrays.h"

enum { LEAVES_PER_TASK = 1 << 10 };

typedef struct {
    const hr_tree *tree;
    hr_ranks ranks;
} ranking;

static void rank_leaves(void *context, size_t task)
{
    const ranking r = *(const ranking *)context;
    size_t leaves = hr_first_leaf(r.tree);
    for (size_t leaf = task * LEAVES_PER_TASK; leaf < HR_MIN((task + 1) * LEAVES_PER_TASK, leaves);
         leaf++)
        hr_rank_node(r.tree, r.ranks, leaves + leaf);
}

hr_status hr_rank_tree(const hr_exec *exec, const hr_tree *tree, hr_ranks *ranks, hr_error *error)
{
    size_t leaves = hr_first_leaf(tree);
    HR_TRY(hr_array_alloc(exec, 2 * leaves, sizeof *ranks->least, &ranks->least, error));
    if (exec->stream)
        return hr_rank_tree_cuda(exec->stream, tree, *ranks, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(leaves, LEAVES_PER_TASK), rank_leaves,
                    &(ranking){tree, *ranks});
    for (size_t node = leaves - 1; node > 0; node--)
        hr_rank_node(tree, *ranks, node);
    return HR_OK;
}
