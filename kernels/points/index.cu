/* The device's index orders points along a Hilbert curve, since a radix sort is what a GPU does
 * best. The curve runs through single lattice steps, so no cluster is too dense for it. */
#include "kernels/device/primitives.cuh"

extern "C" {
#include "kernels/points/index.h"
}

namespace
{

constexpr int COARSE_LEVELS = 21; /* of the curve, at 3 bits each, in a 64-bit key */
constexpr unsigned ROWS_PER_MEASURING_THREAD = 32;

__global__ void measure_rows(const double *positions, size_t rows, hr_extent *whole)
{
    hr_extent extent = hr_no_extent();
    for (size_t row = hr_grid_index(); row < rows; row += (size_t)gridDim.x * blockDim.x)
        hr_extend(&extent, positions + 3 * row);
    for (int axis = 0; axis < 3; axis++) {
        long long low = extent.low[axis], high = extent.high[axis];
        for (int step = HR_WARP_SIZE / 2; step > 0; step /= 2) {
            long long other_low = __shfl_xor_sync(HR_WHOLE_WARP, low, step);
            long long other_high = __shfl_xor_sync(HR_WHOLE_WARP, high, step);
            low = HR_MIN(low, other_low);
            high = HR_MAX(high, other_high);
        }
        if (threadIdx.x % HR_WARP_SIZE == 0) {
            atomicMin(reinterpret_cast<long long *>(&whole->low[axis]), low);
            atomicMax(reinterpret_cast<long long *>(&whole->high[axis]), high);
        }
    }
}

hr_status measure(hr_stream *stream, const double *positions, size_t rows, hr_extent *extent,
                  hr_error *error)
{
    hr_scratch<hr_extent> whole(stream);
    *extent = hr_no_extent();
    HR_TRY(whole.allocate(1, error));
    HR_TRY(hr_upload(stream, whole.get(), extent, sizeof *extent, error));
    HR_TRY(hr_launch(stream, "measure the points",
                     hr_grid_over(HR_DIVIDE_UP(rows, ROWS_PER_MEASURING_THREAD)), error,
                     measure_rows, positions, rows, whole.get()));
    return hr_download(stream, extent, whole.get(), sizeof *extent, error);
}

/* The halvings that take the extent down to one step. */
int curve_levels(const hr_extent &extent)
{
    int levels = 1;
    for (int axis = 0; axis < 3; axis++)
        while ((extent.high[axis] - extent.low[axis]) >> levels)
            levels++;
    return levels;
}

/* The digits of a point's distance along the curve, from level `top` down to `bottom`; those that
 * do not fit are shifted out. Each level's octant mirrors or swaps the axes of the levels below,
 * and the octants' bits are then read as a Gray code. */
__device__ uint64_t curve_digits(hr_point point, int top, int bottom)
{
    uint32_t at[3] = {(uint32_t)point.at[0], (uint32_t)point.at[1], (uint32_t)point.at[2]};
    uint64_t digits = 0;
    uint32_t parity = 0;
    for (int level = top - 1; level >= bottom; level--) {
        uint32_t below = (1U << level) - 1;
        for (int axis = 0; axis < 3; axis++) {
            uint32_t bit = (at[axis] >> level) & 1;
            uint32_t swapped = bit ? 0 : (at[0] ^ at[axis]) & below;
            at[0] ^= bit ? below : swapped;
            at[axis] ^= swapped;
            parity ^= bit;
            digits = 2 * digits + parity;
        }
    }
    return digits;
}

/* `order` lists the rows, or with `start` is made to list them as they come. */
template <typename Key>
__global__ void make_keys(const double *positions, hr_tree tree, int top, int bottom, bool start,
                          uint32_t *order, Key *keys)
{
    size_t i = hr_grid_index();
    if (i >= tree.count)
        return;
    if (start)
        order[i] = (uint32_t)i;
    hr_point point = hr_point_at(positions + 3 * (size_t)order[i], tree.origin, 0);
    keys[i] = (Key)curve_digits(point, top, bottom);
}

struct curve {
    hr_stream *stream;
    const double *positions;
    hr_tree tree;
    int levels;
};

/* One stable pass, by `count` levels from `bottom` up. The finest pass starts the order. */
template <typename Key>
hr_status sort_by_levels(const curve &c, int bottom, int count, uint32_t *order, uint32_t *sorted,
                         hr_error *error)
{
    hr_scratch<Key> keys(c.stream), sorted_keys(c.stream);
    HR_TRY(keys.allocate(c.tree.count, error));
    HR_TRY(sorted_keys.allocate(c.tree.count, error));
    HR_TRY(hr_launch(c.stream, "order the points", hr_grid_over(c.tree.count), error,
                     make_keys<Key>, c.positions, c.tree, c.levels, bottom, bottom == 0, order,
                     keys.get()));
    return hr_sort_pairs(c.stream, keys.get(), sorted_keys.get(), order, sorted, c.tree.count, 0,
                         3 * count, error);
}

hr_status sort_along_curve(const curve &c, uint32_t *order, hr_error *error)
{
    hr_scratch<uint32_t> earlier(c.stream);
    HR_TRY(earlier.allocate(c.tree.count, error));
    int fine_levels = HR_MAX(c.levels - COARSE_LEVELS, 0);
    if (fine_levels > 0)
        HR_TRY(sort_by_levels<uint32_t>(c, 0, fine_levels, order, earlier.get(), error));
    return sort_by_levels<uint64_t>(c, fine_levels, c.levels - fine_levels, earlier.get(), order,
                                    error);
}

__global__ void place_points(const double *positions, const uint32_t *order, hr_tree tree)
{
    size_t place = hr_grid_index();
    if (place < tree.count)
        tree.points[place] =
            hr_point_at(positions + 3 * (size_t)order[place], tree.origin, order[place]);
    else if (place < hr_padded_count(tree.count))
        tree.points[place] = hr_padding_point();
}

__global__ void bound_level(hr_tree tree, int level)
{
    size_t index = hr_grid_index(), node = ((size_t)1 << level) + index;
    if (index >> level)
        return;
    if (level == tree.depth)
        tree.nodes[node] = hr_leaf_node(&tree, (uint32_t)index);
    else
        tree.nodes[node] = hr_parent_node(tree.nodes[2 * node], tree.nodes[2 * node + 1]);
}

} // namespace

hr_status hr_tree_build_cuda(hr_stream *stream, const double *positions, size_t rows,
                             size_t wanted_rows, hr_tree *built, hr_error *error)
{
    hr_tree &tree = *built;
    hr_extent extent;
    HR_TRY(measure(stream, positions, rows, &extent, error));
    HR_TRY(hr_tree_lay_out(&extent, rows, wanted_rows, &tree, error));

    hr_scratch<uint32_t> order(stream);
    HR_TRY(order.allocate(rows, error));
    HR_TRY(sort_along_curve({stream, positions, tree, curve_levels(extent)}, order.get(), error));

    void *points = nullptr, *nodes = nullptr;
    HR_TRY(hr_device_alloc(stream, hr_padded_count(rows) * sizeof(hr_point), &points, error));
    tree.points = static_cast<hr_point *>(points);
    HR_TRY(hr_device_alloc(stream, (sizeof(hr_node) * 2) << tree.depth, &nodes, error));
    tree.nodes = static_cast<hr_node *>(nodes);
    HR_TRY(hr_launch(stream, "place the points", hr_grid_over(hr_padded_count(rows)), error,
                     place_points, positions, order.get(), tree));
    for (int level = tree.depth; level >= 0; level--)
        HR_TRY(hr_launch(stream, "bound the points", hr_grid_over((size_t)1 << level, 64), error,
                         bound_level, tree, level));
    return HR_OK;
}
