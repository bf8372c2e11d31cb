#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/points/duplicates.h"
}

namespace
{

__global__ void rank_level(hr_tree tree, hr_ranks ranks, int level)
{
    size_t index = hr_grid_index();
    if (index >> level == 0)
        hr_rank_node(&tree, ranks, ((size_t)1 << level) + index);
}

} // namespace

hr_status hr_rank_tree_cuda(hr_stream *stream, const hr_tree *tree, hr_ranks ranks, hr_error *error)
{
    for (int level = tree->depth; level >= 0; level--)
        HR_TRY(hr_launch(stream, "rank the points", hr_grid_over((size_t)1 << level, 64), error,
                         rank_level, *tree, ranks, level));
    return HR_OK;
}
