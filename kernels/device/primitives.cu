#include "kernels/device/primitives.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

/* CUB is called twice: with no scratch it only says how much it needs. */
template <typename Call>
static hr_status with_scratch(hr_stream *stream, size_t count, const char *action, hr_error *error,
                              Call call)
{
    if (count == 0)
        return HR_OK;
    if (count > INT32_MAX)
        return HR_FAIL(error, HR_DEVICE_NO_MEMORY, "cannot %s %zu items at once on the GPU", action,
                       count);
    size_t bytes = 0;
    HR_TRY(hr_cuda_status(call(nullptr, bytes), action, error));
    hr_scratch<unsigned char> scratch(stream);
    HR_TRY(scratch.allocate(bytes, error));
    return hr_cuda_status(call(scratch.get(), bytes), action, error);
}

template <typename Key>
static hr_status sort_pairs(hr_stream *stream, const Key *keys, Key *sorted_keys,
                            const uint32_t *values, uint32_t *sorted_values, size_t count,
                            int begin_bit, int end_bit, hr_error *error)
{
    if (begin_bit == end_bit) { /* CUB asks for at least one bit */
        HR_TRY(hr_device_copy(stream, sorted_keys, keys, count * sizeof *keys, error));
        return hr_device_copy(stream, sorted_values, values, count * sizeof *values, error);
    }
    return with_scratch(stream, count, "sort", error, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values,
                                               sorted_values, (int)count, begin_bit, end_bit,
                                               hr_cuda_stream(stream));
    });
}

hr_status hr_sort_pairs(hr_stream *stream, const uint32_t *keys, uint32_t *sorted_keys,
                        const uint32_t *values, uint32_t *sorted_values, size_t count,
                        int begin_bit, int end_bit, hr_error *error)
{
    return sort_pairs(stream, keys, sorted_keys, values, sorted_values, count, begin_bit, end_bit,
                      error);
}

hr_status hr_sort_pairs(hr_stream *stream, const uint64_t *keys, uint64_t *sorted_keys,
                        const uint32_t *values, uint32_t *sorted_values, size_t count,
                        int begin_bit, int end_bit, hr_error *error)
{
    return sort_pairs(stream, keys, sorted_keys, values, sorted_values, count, begin_bit, end_bit,
                      error);
}

hr_status hr_exclusive_sum(hr_stream *stream, const uint32_t *values, uint32_t *sums, size_t count,
                           hr_error *error)
{
    return with_scratch(stream, count, "sum", error, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, sums, (int)count,
                                             hr_cuda_stream(stream));
    });
}

hr_status hr_inclusive_sum(hr_stream *stream, const uint32_t *values, uint32_t *sums, size_t count,
                           hr_error *error)
{
    return with_scratch(stream, count, "sum", error, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, values, sums, (int)count,
                                             hr_cuda_stream(stream));
    });
}
