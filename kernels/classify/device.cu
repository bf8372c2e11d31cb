/* Each pass is a kernel with a thread for each item. Items are in the order of the sort, so a
 * warp's neighbours are mostly the same few cache lines, and it reads each weight as one broadcast.
 */
#include "kernels/device/launch.cuh"

#include <string.h>

extern "C" {
#include "kernels/classify/context.h"
#include "kernels/classify/labels.h"
#include "kernels/classify/machine.h"
}

#include "kernels/device/primitives.cuh"
#include "kernels/points/nearest.cuh"

namespace
{

constexpr unsigned PASS_THREADS = 128;
constexpr unsigned SEARCH_WARPS = 2;

hr_status allocate(const hr_exec *exec, size_t bytes, void **memory, hr_error *error)
{
    return hr_device_alloc(exec->stream, bytes, memory, error);
}

void release(const hr_exec *exec, void *memory)
{
    hr_device_free(exec->stream, memory);
}

hr_status put(const hr_exec *exec, void *to, const void *host, size_t bytes, hr_error *error)
{
    return hr_upload(exec->stream, to, host, bytes, error);
}

hr_status get(const hr_exec *exec, void *host, const void *from, size_t bytes, hr_error *error)
{
    return hr_download(exec->stream, host, from, bytes, error);
}

#define PASS(name)                                                                                 \
    __global__ void __launch_bounds__(PASS_THREADS) run_##name(hr_scene scene, size_t items)       \
    {                                                                                              \
        if (hr_grid_index() < items)                                                               \
            hr_##name(&scene, hr_grid_index());                                                    \
    }
#define FIT(name, planes)                                                                          \
    __global__ void __launch_bounds__(PASS_THREADS) run_find_##name(hr_scene scene, size_t items)  \
    {                                                                                              \
        hr_sample samples[planes];                                                                 \
        hr_symmetric scatters[planes];                                                             \
        hr_eigen eigens[planes];                                                                   \
        if (hr_grid_index() >= items ||                                                            \
            !hr_sample_##name(&scene, hr_grid_index(), samples, scatters))                         \
            return;                                                                                \
        for (int i = 0; i < (planes); i++)                                                         \
            eigens[i] = hr_solve_eigen(&scatters[i]);                                              \
        hr_find_##name(&scene, hr_grid_index(), samples, eigens);                                  \
    }
#include "kernels/classify/passes.def"

hr_status run_pass(const hr_exec *exec, hr_scene_pass pass, const hr_scene *scene, size_t items,
                   hr_error *error)
{
    void (*const kernels[])(hr_scene, size_t) = {
#define PASS(name) run_##name,
#define FIT(name, planes) PASS(find_##name)
#include "kernels/classify/passes.def"
    };
    return hr_launch(exec->stream, "classify the points", hr_grid_over(items, PASS_THREADS), error,
                     kernels[pass], *scene, items);
}

hr_status sort(const hr_exec *exec, hr_keyed_rows *items, hr_keyed_rows *spare, size_t count,
               int bits, hr_error *error)
{
    const hr_keyed_rows from = *items, to = *spare;
    *items = to;
    *spare = from;
    return hr_sort_pairs(exec->stream, from.keys, to.keys, from.rows, to.rows, count, 0, bits,
                         error);
}

hr_status accumulate(const hr_exec *exec, uint32_t *values, size_t count, hr_error *error)
{
    return hr_inclusive_sum(exec->stream, values, values, count, error);
}

__global__ void __launch_bounds__(SEARCH_WARPS *HR_WARP_SIZE)
    find_links(hr_tree tree, hr_links *links)
{
    __shared__ hr_warp_search<HR_LINKS + 1> searches[SEARCH_WARPS];
    if (hr_grid_index() >= hr_padded_count(tree.count))
        return;
    const uint32_t place = (uint32_t)hr_grid_index();
    hr_warp_search<HR_LINKS + 1> &search = searches[threadIdx.x / HR_WARP_SIZE];
    int count = hr_find_nearest(tree, hr_link_reach(), place, search);
    const hr_found found = {&tree,        hr_link_reach(),
                            place,        &search.neighbours[0][place % HR_WARP_SIZE],
                            HR_WARP_SIZE, count};
    if (count > 0)
        hr_store_links(&found, links);
}

hr_status link_centres(const hr_exec *exec, const hr_tree *tree, hr_links *links, hr_error *error)
{
    return hr_launch(exec->stream, "link the cells",
                     hr_grid_over(hr_padded_count(tree->count), SEARCH_WARPS * HR_WARP_SIZE), error,
                     find_links, *tree, links);
}

} // namespace

const hr_scene_machine *hr_scene_device(void)
{
    static const hr_scene_machine machine = {allocate, release, put,        get,
                                             run_pass, sort,    accumulate, link_centres};
    return &machine;
}
