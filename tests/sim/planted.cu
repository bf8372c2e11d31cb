#include "kernels/device/launch.cuh"

#include "tests/sim/planted.h"

struct arrays {
    const uint32_t *values;
    uint32_t *sum;
};

static __device__ uint32_t load(const uint32_t *values, unsigned i, planted_fault fault)
{
    if (fault == MISALIGNED_READ)
        return *(const uint32_t *)((const char *)values + 1);
    return values[i + (fault == READ_OUT_OF_BOUNDS)];
}

static __device__ uint32_t sum_warp(uint32_t value, planted_fault fault)
{
    if (fault == MASK_WITH_ABSENT_LANES && threadIdx.x % 32 >= 16)
        return value;
    if (fault == MASK_WITHOUT_SOURCE)
        return __shfl_xor_sync(threadIdx.x % 32 < 16 ? 0x0000ffff : 0xffff0000, value, 16);
    if (fault == MASK_WITHOUT_CALLER)
        return __shfl_sync(1, value, 0);
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_down_sync(HR_WHOLE_WARP, value, step);
    return value;
}

static __global__ void add_squares(arrays io, const uint32_t *unused, planted_fault fault)
{
    (void)unused;
    __shared__ uint32_t squares[PLANTED_COUNT];
    uint32_t *swapped = hr_dynamic_shared<uint32_t>();
    unsigned i = threadIdx.x;
    uint32_t value = load(io.values, i, fault);
    if (fault != SHARED_NOT_INITIALISED || i != 0)
        squares[i + (fault == STATIC_SHARED_OUT_OF_BOUNDS)] = value * value;
    if (fault == DIVERGENT_BARRIER && i < 32)
        __syncthreads();
    if (fault != MISSING_BARRIER)
        __syncthreads();
    swapped[i + (fault == DYNAMIC_SHARED_OUT_OF_BOUNDS && i == PLANTED_COUNT - 1)] =
        squares[PLANTED_COUNT - 1 - i];
    if (fault != MISSING_WARP_BARRIER)
        __syncwarp();
    uint32_t sum = sum_warp(swapped[i ^ 1], fault);
    __syncthreads();
    if (i % 32 == 0)
        atomicAdd(io.sum, sum);
    if (fault == WRITE_OUT_OF_BOUNDS && i == 77)
        io.sum[1] = 0;
}

hr_status sum_squares(hr_stream *stream, planted_fault fault, uint32_t *sum, hr_error *error)
{
    uint32_t host[PLANTED_COUNT];
    for (uint32_t i = 0; i < PLANTED_COUNT; i++)
        host[i] = i;
    hr_scratch<uint32_t> values(stream);
    hr_scratch<uint32_t> total(stream);
    HR_TRY(values.allocate(PLANTED_COUNT, error));
    HR_TRY(total.allocate(1, error));
    HR_TRY(hr_upload(stream, values.get(), host, sizeof host, error));
    HR_TRY(hr_device_fill(stream, total.get(), 0, sizeof *sum, error));

    arrays io = {fault == KERNEL_GIVEN_HOST_IN_STRUCT ? host : values.get(), total.get()};
    hr_grid grid = {1, fault == TOO_MANY_THREADS ? 1025 : PLANTED_COUNT,
                    fault == TOO_MUCH_SHARED ? (64 << 10) + 1 : sizeof host};
    if (fault == USE_AFTER_FREE)
        values.release();
    HR_TRY(hr_launch(stream, "add squares", grid, error, add_squares, io,
                     fault == KERNEL_GIVEN_HOST ? host : nullptr, fault));

    if (fault == READ_BEFORE_WAIT) {
        static uint32_t arriving;
        cudaMemcpyAsync(&arriving, total.get(), sizeof arriving, cudaMemcpyDeviceToHost,
                        hr_cuda_stream(stream));
        *sum = arriving;
        return hr_stream_wait(stream, error);
    }
    HR_TRY(hr_download(stream, sum, total.get(), sizeof *sum, error));
    if (fault == HOST_READS_DEVICE)
        *sum = *total.get();
    return HR_OK;
}

static __global__ void sign_in(uint32_t *order)
{
    order[atomicAdd(&order[PLANTED_COUNT], 1)] = hr_grid_index();
}

hr_status record_order(hr_stream *stream, uint32_t *order, hr_error *error)
{
    hr_scratch<uint32_t> list(stream);
    HR_TRY(list.allocate(PLANTED_COUNT + 1, error));
    HR_TRY(hr_device_fill(stream, list.get(), 0, (PLANTED_COUNT + 1) * sizeof *order, error));
    HR_TRY(hr_launch(stream, "record the order", hr_grid_over(PLANTED_COUNT, PLANTED_COUNT / 2),
                     error, sign_in, list.get()));
    return hr_download(stream, order, list.get(), PLANTED_COUNT * sizeof *order, error);
}
