/* Runs a function on each query's nearest neighbours, on the device. */
#pragma once

#include "kernels/points/nearest.cuh"

constexpr unsigned HR_VISITING_WARPS = 2; /* few, as warps finish at very different times */

template <int MOST, typename Visitor>
__global__ void __launch_bounds__(HR_VISITING_WARPS *HR_WARP_SIZE)
    hr_visit_places(hr_tree tree, hr_reach reach, Visitor visit)
{
    __shared__ hr_warp_search<MOST> searches[HR_VISITING_WARPS];
    const size_t place = hr_grid_index();
    if (place >= hr_padded_count(tree.count))
        return;
    hr_warp_search<MOST> &search = searches[threadIdx.x / HR_WARP_SIZE];
    int count = hr_find_nearest(tree, reach, (uint32_t)place, search);
    if (count > 0)
        visit(hr_found{&tree, reach, (uint32_t)place, &search.neighbours[0][place % HR_WARP_SIZE],
                       HR_WARP_SIZE, count});
}

/* `visit` is an object with a device operator() that takes an hr_found. */
template <typename Visitor>
hr_status hr_visit_nearest_cuda(hr_stream *stream, const char *action, const hr_tree &tree,
                                hr_reach reach, Visitor visit, hr_error *error)
{
    auto kernel = reach.k <= 20   ? hr_visit_places<20, Visitor>
                  : reach.k <= 48 ? hr_visit_places<48, Visitor>
                                  : hr_visit_places<HR_MOST_NEIGHBOURS, Visitor>;
    return hr_launch(stream, action,
                     hr_grid_over(hr_padded_count(tree.count), HR_VISITING_WARPS * HR_WARP_SIZE),
                     error, kernel, tree, reach, visit);
}
