#include "kernels/points/visit.cuh"

extern "C" {
#include "kernels/points/noise_rule.h"
}

namespace
{

struct measure_spacing {
    hr_spacings out;

    __device__ __forceinline__ void operator()(const hr_found &found) const
    {
        hr_store_spacing(out, &found, hr_sum_distances(&found));
    }
};

__device__ __forceinline__ void add_to_cell(const hr_noise_cells &cells, unsigned long long key,
                                            hr_tally more)
{
    for (uint32_t i = hr_first_slot(&cells, key);; i = (i + 1) & cells.last_slot) {
        hr_cell_slot *slot = &cells.slots[i];
        unsigned long long found = atomicCAS(&slot->key, 0ULL, key);
        if (found == 0 || found == key) {
            atomicAdd(&slot->tally.count, more.count);
            atomicAdd(&slot->tally.sum, more.sum);
            atomicAdd(&slot->tally.squares, more.squares);
            return;
        }
    }
}

/* A warp's points lie in one cell or very few, so it adds them up a cell at a time, and only one of
 * its threads goes to the table. */
__global__ void tally_points(hr_tree tree, hr_noise_cells cells, const uint32_t *spacings)
{
    const size_t place = hr_grid_index();
    if (place >= hr_padded_count(tree.count))
        return;
    const hr_point point = tree.points[place];
    const unsigned long long key = point.row < tree.wanted_rows ? hr_cell_key(&cells, point, 0) : 0;
    for (unsigned left = __ballot_sync(HR_WHOLE_WARP, key != 0); left != 0;) {
        const int leader = __ffs((int)left) - 1;
        const unsigned long long cell = __shfl_sync(HR_WHOLE_WARP, key, leader);
        const unsigned members = __ballot_sync(HR_WHOLE_WARP, key == cell);
        hr_tally tally = {0, 0, 0};
        if (key == cell)
            hr_tally_spacing(&tally, spacings[place]);
        for (int step = HR_WARP_SIZE / 2; step > 0; step /= 2) {
            tally.sum += __shfl_xor_sync(HR_WHOLE_WARP, tally.sum, step);
            tally.squares += __shfl_xor_sync(HR_WHOLE_WARP, tally.squares, step);
        }
        tally.count = (unsigned long long)__popc(members);
        if ((int)(threadIdx.x % HR_WARP_SIZE) == leader)
            add_to_cell(cells, cell, tally);
        left &= ~members;
    }
}

__global__ void judge_points(hr_tree tree, hr_noise_cells cells, const uint32_t *spacings,
                             size_t rows, uint8_t *noise)
{
    const size_t place = hr_grid_index();
    if (place >= tree.count || tree.points[place].row >= rows)
        return;
    const hr_point point = tree.points[place];
    noise[point.row] =
        hr_is_noise(spacings[place], hr_window_threshold(&cells, hr_window_key(&cells, point)));
}

} // namespace

hr_status hr_measure_spacings_cuda(hr_stream *stream, const hr_tree *tree, hr_reach reach,
                                   hr_spacings out, hr_error *error)
{
    return hr_visit_nearest_cuda(stream, "measure the spacing", *tree, reach, measure_spacing{out},
                                 error);
}

hr_status hr_judge_spacings_cuda(hr_stream *stream, const hr_tree *tree,
                                 const hr_noise_cells *cells, const uint32_t *spacings, size_t rows,
                                 uint8_t *noise, hr_error *error)
{
    HR_TRY(hr_launch(stream, "tally the spacings", hr_grid_over(hr_padded_count(tree->count)),
                     error, tally_points, *tree, *cells, spacings));
    return hr_launch(stream, "mark the noise", hr_grid_over(tree->count), error, judge_points,
                     *tree, *cells, spacings, rows, noise);
}
