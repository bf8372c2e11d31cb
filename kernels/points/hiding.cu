#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/points/hiding.h"
}

namespace
{

__global__ void hide_points(hr_tree tree, const uint8_t *flags, size_t rows)
{
    size_t place = hr_grid_index();
    if (place < tree.count)
        hr_hide_point(&tree.points[place], flags, rows);
}

__global__ void fill_rows(hr_flagged_fill fill)
{
    size_t row = hr_grid_index();
    if (row >= fill.rows || !fill.flags[row])
        return;
    for (size_t i = 0; i < fill.width; i++)
        static_cast<uint32_t *>(fill.values)[row * fill.width + i] = fill.word;
}

} // namespace

hr_status hr_tree_hide_cuda(hr_stream *stream, const hr_tree *tree, const uint8_t *flags,
                            size_t rows, hr_error *error)
{
    return hr_launch(stream, "hide the noise", hr_grid_over(tree->count), error, hide_points, *tree,
                     flags, rows);
}

hr_status hr_fill_flagged_cuda(hr_stream *stream, const hr_flagged_fill *fill, hr_error *error)
{
    return hr_launch(stream, "blank the noise", hr_grid_over(fill->rows), error, fill_rows, *fill);
}
