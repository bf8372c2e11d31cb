/* These kernels take short lists from the host, where tracking makes its decisions. */
#pragma once

#include "kernels/device/launch.cuh"

template <typename T>
hr_status hr_stage(hr_stream *stream, hr_scratch<T> &copy, const T *host, size_t count,
                   hr_error *error)
{
    HR_TRY(copy.allocate(count, error));
    return hr_upload(stream, copy.get(), host, count * sizeof(T), error);
}

template <typename T>
__device__ inline T hr_warp_total(T value)
{
    for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2)
        value += __shfl_xor_sync(HR_WHOLE_WARP, value, lanes);
    return value;
}

template <typename T>
__device__ inline T hr_warp_least(T value)
{
    for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2) {
        T other = __shfl_xor_sync(HR_WHOLE_WARP, value, lanes);
        value = other < value ? other : value;
    }
    return value;
}

/* A warp for each of `count` items, in blocks of four. */
inline hr_grid hr_warps_over(size_t count)
{
    return hr_grid_over(count * HR_WARP_SIZE, 4 * HR_WARP_SIZE);
}
