#include "kernels/device/primitives.cuh"

extern "C" {
#include "kernels/points/voxel_grid.h"
}

namespace
{

/* `order` lists the places, or with `start` is made to list them as they come. */
__global__ void make_keys(hr_voxel_grid grid, hr_sort_pass pass, bool start, uint32_t *order,
                          uint64_t *keys)
{
    size_t i = hr_grid_index();
    if (i >= grid.tree.count)
        return;
    if (start)
        order[i] = (uint32_t)i;
    keys[i] = hr_voxel_key(&grid, pass, order[i]);
}

/* Each pass sorts from one of the list's arrays into the other, and swaps them. */
hr_status sort_places(hr_stream *stream, const hr_voxel_grid &grid, hr_voxel_list *list,
                      hr_error *error)
{
    const size_t count = grid.tree.count;
    hr_scratch<uint64_t> keys(stream), sorted_keys(stream);
    HR_TRY(keys.allocate(count, error));
    HR_TRY(sorted_keys.allocate(count, error));
    hr_sort_pass passes[2];
    for (int i = 0, pass_count = hr_plan_passes(&grid, passes); i < pass_count; i++) {
        HR_TRY(hr_launch(stream, "find the points' voxels", hr_grid_over(count), error, make_keys,
                         grid, passes[i], i == 0, list->order, keys.get()));
        HR_TRY(hr_sort_pairs(stream, keys.get(), sorted_keys.get(), list->order, list->starts,
                             count, 0, passes[i].bits, error));
        *list = {list->starts, list->order, 0};
    }
    return HR_OK;
}

__global__ void flag_starts(hr_voxel_grid grid, const uint32_t *order, uint32_t *flags)
{
    size_t i = hr_grid_index();
    if (i < grid.tree.count)
        flags[i] = hr_starts_own_voxel(&grid, order, i);
}

/* `sums` counts the starts up to and including each entry. */
__global__ void gather_starts(const uint32_t *sums, size_t count, uint32_t *starts)
{
    size_t i = hr_grid_index();
    if (i < count && sums[i] > (i > 0 ? sums[i - 1] : 0))
        starts[sums[i] - 1] = (uint32_t)i;
}

__global__ void describe_voxels(hr_voxel_grid grid, hr_voxel_list list, hr_voxel_fields out)
{
    size_t number = hr_grid_index();
    if (number < list.count)
        hr_store_voxel(&grid, &list, number, &out);
}

/* The device's side of a host array, which may be NULL. */
template <typename T>
struct output {
    output(hr_stream *on, T *to, size_t values) : stream(on), host(to), count(values), device(on)
    {
    }
    hr_status allocate(hr_error *error)
    {
        return host ? device.allocate(count, error) : HR_OK;
    }
    hr_status download(hr_error *error)
    {
        return host ? hr_download(stream, host, device.get(), count * sizeof(T), error) : HR_OK;
    }
    hr_stream *stream;
    T *host;
    size_t count;
    hr_scratch<T> device;
};

} // namespace

hr_status hr_find_voxels_cuda(hr_stream *stream, const hr_voxel_grid *grid, hr_voxel_list *list,
                              hr_error *error)
{
    const size_t count = grid->tree.count;
    HR_TRY(sort_places(stream, *grid, list, error));
    hr_scratch<uint32_t> sums(stream);
    HR_TRY(sums.allocate(count, error));
    HR_TRY(hr_launch(stream, "find the voxels", hr_grid_over(count), error, flag_starts, *grid,
                     list->order, sums.get()));
    HR_TRY(hr_inclusive_sum(stream, sums.get(), sums.get(), count, error));
    HR_TRY(hr_launch(stream, "list the voxels", hr_grid_over(count), error, gather_starts,
                     sums.get(), count, list->starts));
    uint32_t voxels = 0;
    HR_TRY(hr_download(stream, &voxels, sums.get() + count - 1, sizeof voxels, error));
    list->count = voxels;
    return HR_OK;
}

hr_status hr_describe_voxels_cuda(hr_stream *stream, const hr_voxel_grid *grid,
                                  const hr_voxel_list *list, const hr_voxel_fields *out,
                                  hr_error *error)
{
    const size_t entries = list->count * (size_t)grid->args.most_members;
    output<int64_t> cells(stream, out->cells, 3 * list->count);
    output<double> centroids(stream, out->centroids, 3 * list->count);
    output<int32_t> counts(stream, out->counts, list->count),
        members(stream, out->members, entries);
    output<float> offsets(stream, out->offsets, 3 * entries);
    HR_TRY(cells.allocate(error));
    HR_TRY(centroids.allocate(error));
    HR_TRY(counts.allocate(error));
    HR_TRY(members.allocate(error));
    HR_TRY(offsets.allocate(error));
    hr_voxel_fields on_device = {cells.device.get(), centroids.device.get(), counts.device.get(),
                                 members.device.get(), offsets.device.get()};
    HR_TRY(hr_launch(stream, "describe the voxels", hr_grid_over(list->count, 64), error,
                     describe_voxels, *grid, *list, on_device));
    HR_TRY(cells.download(error));
    HR_TRY(centroids.download(error));
    HR_TRY(counts.download(error));
    HR_TRY(members.download(error));
    return offsets.download(error);
}
