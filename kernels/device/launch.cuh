/* What a .cu file needs; include it first. The host compiler builds these files too, for the
 * simulated device in tests/sim, so they launch with hr_launch, never with angle brackets, and get
 * dynamic shared memory from hr_dynamic_shared. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

extern "C" {
#include "base/memory.h"
#include "kernels/device/device.h"
}

constexpr unsigned HR_WARP_SIZE = 32;
constexpr unsigned HR_WHOLE_WARP = 0xffffffffU;

cudaStream_t hr_cuda_stream(const hr_stream *stream);
int hr_multiprocessors(const hr_stream *stream);

/* HR_OK, HR_DEVICE_NO_MEMORY or HR_DEVICE_FAULT, with the message "cannot <action>: <cause>". */
hr_status hr_cuda_status(cudaError_t result, const char *action, hr_error *error);

struct hr_grid {
    dim3 blocks, threads;
    size_t shared_bytes = 0; /* dynamic; with the static, at most 64 KiB fits every GPU */
};

/* At least one thread for each of `count` items. */
inline hr_grid hr_grid_over(size_t count, unsigned threads = 256, size_t shared_bytes = 0)
{
    size_t blocks = HR_DIVIDE_UP(count, threads);
    return {dim3((unsigned)HR_MIN(blocks, (size_t)UINT32_MAX)), dim3(threads), shared_bytes};
}

/* The calling thread's item in such a grid. */
__device__ inline size_t hr_grid_index()
{
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

extern __shared__ __align__(16) unsigned char hr_dynamic_shared_bytes[];

template <typename T>
__device__ inline T *hr_dynamic_shared()
{
    return reinterpret_cast<T *>(hr_dynamic_shared_bytes);
}

/* Lets a kernel have all the shared memory there is, not only the default 48 KiB. */
cudaError_t hr_allow_all_shared(const hr_stream *stream, const void *kernel);

/* Queues kernel(arguments...), or nothing for an empty grid. `action` is for hr_cuda_status. */
template <typename... Parameters, typename... Arguments>
hr_status hr_launch(hr_stream *stream, const char *action, hr_grid grid, hr_error *error,
                    void (*kernel)(Parameters...), Arguments... arguments)
{
    if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0)
        return HR_OK;
    if (grid.shared_bytes > 0)
        HR_TRY(hr_cuda_status(hr_allow_all_shared(stream, (const void *)kernel), action, error));
    cudaLaunchConfig_t config = {};
    config.gridDim = grid.blocks;
    config.blockDim = grid.threads;
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = hr_cuda_stream(stream);
    return hr_cuda_status(cudaLaunchKernelEx(&config, kernel, arguments...), action, error);
}

/* A device array that lasts to the end of its scope, and for the work queued until then. */
template <typename T>
class hr_scratch
{
  public:
    explicit hr_scratch(hr_stream *stream) : stream_(stream)
    {
    }
    hr_scratch(const hr_scratch &) = delete;
    hr_scratch &operator=(const hr_scratch &) = delete;
    ~hr_scratch()
    {
        release();
    }

    /* Uninitialised; replaces what it held. */
    hr_status allocate(size_t count, hr_error *error)
    {
        release();
        size_t bytes = count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
        return hr_device_alloc(stream_, bytes, &memory_, error);
    }

    void release()
    {
        hr_device_free(stream_, memory_);
        memory_ = nullptr;
    }

    T *get() const
    {
        return static_cast<T *>(memory_);
    }

  private:
    hr_stream *stream_;
    void *memory_ = nullptr;
};
