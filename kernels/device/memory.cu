/* Device memory: CUDA's stream-ordered pool, held to the budget. */
#include "kernels/device/state.cuh"

extern "C" {
#include "base/text.h"
}

size_t hr_device_budget(const hr_device *device)
{
    return device->budget;
}

size_t hr_device_allocated(hr_device *device)
{
    std::lock_guard<std::mutex> hold(device->lock);
    return device->allocated;
}

static hr_status reserve(hr_device *device, size_t bytes, hr_error *error)
{
    std::lock_guard<std::mutex> hold(device->lock);
    size_t left = device->budget - device->allocated;
    if (bytes > left)
        return HR_FAIL(error, HR_DEVICE_NO_MEMORY,
                       "out of GPU memory: %s is needed, and %s is left of the %s that "
                       "memory_fraction allows",
                       hr_size_text((double)bytes).text, hr_size_text((double)left).text,
                       hr_size_text((double)device->budget).text);
    device->allocated += bytes;
    device->usage.peak_allocated = HR_MAX(device->usage.peak_allocated, device->allocated);
    return HR_OK;
}

hr_status hr_device_alloc(hr_stream *stream, size_t bytes, void **memory, hr_error *error)
{
    hr_device *device = stream->device;
    *memory = nullptr;
    bytes = HR_MAX(bytes, (size_t)1);
    HR_TRY(reserve(device, bytes, error));
    void *taken = nullptr;
    cudaError_t result = cudaMallocFromPoolAsync(&taken, bytes, device->pool, stream->cuda);

    std::lock_guard<std::mutex> hold(device->lock);
    if (result == cudaSuccess) {
        device->sizes[taken] = bytes;
        *memory = taken;
    } else {
        device->allocated -= bytes;
    }
    return hr_cuda_status(result, "allocate memory", error);
}

void hr_device_free(hr_stream *stream, void *memory)
{
    if (!memory)
        return;
    hr_device *device = stream->device;
    {
        /* First, because the pool may give the address to another thread at once. */
        std::lock_guard<std::mutex> hold(device->lock);
        device->allocated -= device->sizes[memory];
        device->sizes.erase(memory);
    }
    hr_stream_defer(stream, cudaFreeAsync(memory, stream->cuda));
}

hr_status hr_device_fill(hr_stream *stream, void *device, unsigned char byte, size_t bytes,
                         hr_error *error)
{
    if (bytes == 0)
        return HR_OK;
    return hr_cuda_status(cudaMemsetAsync(device, byte, bytes, stream->cuda), "fill memory", error);
}

hr_status hr_device_copy(hr_stream *stream, void *to, const void *from, size_t bytes,
                         hr_error *error)
{
    if (bytes == 0)
        return HR_OK;
    return hr_cuda_status(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream->cuda),
                          "copy memory", error);
}
