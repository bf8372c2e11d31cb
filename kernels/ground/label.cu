#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/ground/label.h"
}

namespace
{

template <hr_label_pass Pass>
__global__ void run_pass(hr_labelling labelling, size_t items)
{
    const hr_labelling *l = &labelling;
    size_t i = hr_grid_index();
    [[maybe_unused]] int known = 0;
#define DO_PASS(name, work)                                                                        \
    if constexpr (Pass == (name))                                                                  \
        (work);
    if (i < items) {
        HR_LABEL_PASSES(DO_PASS)
    }
    if constexpr (Pass == HR_PASS_FINISH) {
        int in_block = __syncthreads_count(known);
        if (threadIdx.x == 0)
            hr_add_atomically(l->known, (uint64_t)in_block);
    }
}

/* Each thread takes many points, and each warp then makes one set of atomic calls. */
__global__ void bound_points(const double *positions, size_t rows, long long *edges)
{
    hr_cells own =
        hr_cells_around_some(positions, hr_grid_index(), (size_t)gridDim.x * blockDim.x, rows);
    long long least[4] = {own.west, own.south, -own.east, -own.north};
    for (int edge = 0; edge < 4; edge++) {
        for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2) {
            long long other = __shfl_xor_sync(HR_WHOLE_WARP, least[edge], lanes);
            least[edge] = HR_MIN(least[edge], other);
        }
        if (threadIdx.x % HR_WARP_SIZE == 0)
            atomicMin(&edges[edge], least[edge]);
    }
}

} // namespace

hr_status hr_label_run_cuda(hr_stream *stream, const hr_labelling *labelling, hr_label_pass pass,
                            size_t items, hr_error *error)
{
#define LIST_KERNEL(name, work) run_pass<name>,
    void (*const kernels[])(hr_labelling, size_t) = {HR_LABEL_PASSES(LIST_KERNEL)};
    return hr_launch(stream, "label the ground", hr_grid_over(items), error, kernels[pass],
                     *labelling, items);
}

hr_status hr_cells_around_cuda(hr_stream *stream, const double *positions, size_t rows,
                               hr_cells *cells, hr_error *error)
{
    constexpr size_t POINTS_FOR_A_THREAD = 32;
    hr_cells none = hr_no_cells();
    long long least[4] = {none.west, none.south, -none.east, -none.north};
    hr_scratch<long long> edges(stream);
    HR_TRY(edges.allocate(4, error));
    HR_TRY(hr_upload(stream, edges.get(), least, sizeof(least), error));
    HR_TRY(hr_launch(stream, "bound the points",
                     hr_grid_over(HR_DIVIDE_UP(rows, POINTS_FOR_A_THREAD)), error, bound_points,
                     positions, rows, edges.get()));
    HR_TRY(hr_download(stream, least, edges.get(), sizeof(least), error));
    *cells = {least[0], least[1], -least[2], -least[3]};
    return HR_OK;
}
