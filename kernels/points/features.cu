#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/points/features_cuda.h"
}

#include "kernels/device/solver.cuh"
#include "kernels/points/nearest.cuh"
#include "kernels/points/shape.h"

namespace
{

constexpr unsigned WARPS = 2; /* in a block; small, as warps finish at very different times */
constexpr uint32_t PLACES_PER_LIBRARY_CALL = 1 << 17;

/* The places from `first` on, and for the library solver their arrays, which start there too. */
struct stretch {
    uint32_t first, size;
    double *matrices, *values;
    int *counts;
};

__device__ __forceinline__ void store_features(const hr_features_args &args, const hr_tree &tree,
                                               hr_point query, const hr_eigen &eigen, int count)
{
    hr_triple sight =
        hr_triple_of(hr_sight(&args, &tree, query, 0), hr_sight(&args, &tree, query, 1),
                     hr_sight(&args, &tree, query, 2));
    hr_shape shape = {};
    hr_describe(&eigen, count, sight, args.out.eigenvectors != nullptr, &shape);
    hr_store_shape(&args.out, query.row, &shape, 0, count);
}

__device__ __forceinline__ hr_symmetric scatter_of(const hr_point *points, hr_point query,
                                                   const uint32_t *places, int count)
{
    hr_offset_sums m = {};
    for (int i = 0; i < count; i++)
        hr_add_offset(&m, points[places[i * HR_WARP_SIZE]], query);
    hr_symmetric products = {(double)m.xx, (double)m.yy, (double)m.zz,
                             (double)m.xy, (double)m.yz, (double)m.zx};
    return hr_scatter_matrix(count, hr_triple_of((double)m.x, (double)m.y, (double)m.z), &products);
}

/* Stores the features, or leaves the matrices for the library. */
template <int MOST>
__global__ void __launch_bounds__(WARPS *HR_WARP_SIZE)
    describe_points(hr_features_args args, hr_tree tree, hr_reach reach, stretch part)
{
    __shared__ hr_warp_search<MOST> searches[WARPS];
    const size_t i = hr_grid_index();
    if (i >= part.size)
        return;
    const uint32_t place = part.first + (uint32_t)i;
    hr_warp_search<MOST> &search = searches[threadIdx.x / HR_WARP_SIZE];
    int count = hr_find_nearest(tree, reach, place, search);

    const hr_point query = tree.points[place];
    hr_symmetric m =
        scatter_of(tree.points, query, &search.neighbours[0][place % HR_WARP_SIZE], count);
    if (part.matrices) {
        const double full[9] = {m.xx, m.xy, m.zx, m.xy, m.yy, m.yz, m.zx, m.yz, m.zz};
        for (int entry = 0; entry < 9; entry++)
            part.matrices[9 * i + entry] = full[entry];
        part.counts[i] = count;
    } else if (count > 0) {
        store_features(args, tree, query, hr_solve_eigen(&m), count);
    }
}

__global__ void store_solved(hr_features_args args, hr_tree tree, stretch part)
{
    const size_t i = hr_grid_index();
    if (i >= part.size || part.counts[i] == 0)
        return;
    const double *values = part.values + 3 * i, *vectors = part.matrices + 9 * i;
    hr_eigen eigen = {{values[2], values[1], values[0]},
                      {vectors[6], vectors[7], vectors[8]},
                      {vectors[0], vectors[1], vectors[2]}};
    store_features(args, tree, tree.points[part.first + i], eigen, part.counts[i]);
}

hr_status describe(hr_stream *stream, const hr_features_args &args, const hr_tree &tree,
                   const stretch &part, hr_error *error)
{
    auto kernel = args.k <= 12   ? describe_points<12>
                  : args.k <= 20 ? describe_points<20>
                  : args.k <= 32 ? describe_points<32>
                  : args.k <= 64 ? describe_points<64>
                                 : describe_points<HR_MOST_NEIGHBOURS>;
    return hr_launch(stream, "describe the points", hr_grid_over(part.size, WARPS * HR_WARP_SIZE),
                     error, kernel, args, tree, hr_reach_of(args.k, args.radius), part);
}

hr_status describe_with_library(hr_stream *stream, const hr_features_args &args,
                                const hr_tree &tree, hr_error *error)
{
    const uint32_t places = (uint32_t)hr_padded_count(tree.count);
    const size_t most = HR_MIN(places, PLACES_PER_LIBRARY_CALL);
    hr_scratch<double> matrices(stream), values(stream);
    hr_scratch<int> counts(stream);
    HR_TRY(matrices.allocate(9 * most, error));
    HR_TRY(values.allocate(3 * most, error));
    HR_TRY(counts.allocate(most, error));
    for (uint32_t first = 0; first < places; first += PLACES_PER_LIBRARY_CALL) {
        stretch part = {first, HR_MIN(places - first, PLACES_PER_LIBRARY_CALL), matrices.get(),
                        values.get(), counts.get()};
        HR_TRY(describe(stream, args, tree, part, error));
        HR_TRY(hr_solve_symmetric3(stream, part.matrices, part.values, part.size, error));
        HR_TRY(hr_launch(stream, "store the features", hr_grid_over(part.size), error, store_solved,
                         args, tree, part));
    }
    return HR_OK;
}

} // namespace

hr_status hr_features_cuda(hr_stream *stream, const hr_features_args *args, const hr_tree *tree,
                           hr_error *error)
{
    if (args->solver == HR_SOLVER_LIBRARY)
        return describe_with_library(stream, *args, *tree, error);
    stretch whole = {0, (uint32_t)hr_padded_count(tree->count), nullptr, nullptr, nullptr};
    return describe(stream, *args, *tree, whole, error);
}
