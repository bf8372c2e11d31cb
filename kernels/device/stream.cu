#include "kernels/device/state.cuh"

extern "C" {
#include "base/clock.h"
#include "base/log.h"
}

static hr_status create_event(cudaEvent_t *event, hr_error *error)
{
    cudaEvent_t created = nullptr;
    unsigned flags = cudaEventBlockingSync | cudaEventDisableTiming;
    HR_TRY(hr_cuda_status(cudaEventCreateWithFlags(&created, flags), "make an event", error));
    *event = created;
    return HR_OK;
}

/* Pinning can wait for the whole device, so it is done here and never during a transfer. */
static hr_status pin_stages(hr_stream *stream, hr_error *error)
{
    std::lock_guard<std::mutex> hold(stream->device->lock);
    if (!stream->device->pin_memory)
        return HR_OK;
    void *pinned = nullptr;
    cudaError_t result = cudaHostAlloc(&pinned, 2 * HR_STAGE_BYTES, cudaHostAllocDefault);
    if (result != cudaSuccess) {
        cudaGetLastError();
        hr_log_warning("cannot pin host memory (%s), so copies to and from the GPU will be slower",
                       cudaGetErrorString(result));
        stream->device->pin_memory = false;
        return HR_OK;
    }
    for (size_t i = 0; i < 2; i++) {
        stream->stages[i].buffer = static_cast<unsigned char *>(pinned) + i * HR_STAGE_BYTES;
        HR_TRY(create_event(&stream->stages[i].copied, error));
    }
    return HR_OK;
}

static hr_status start(hr_stream *stream, int priority, hr_error *error)
{
    cudaStream_t created = nullptr;
    HR_TRY(hr_cuda_status(cudaSetDevice(stream->device->ordinal), "make a stream", error));
    HR_TRY(hr_cuda_status(cudaStreamCreateWithPriority(&created, cudaStreamNonBlocking, priority),
                          "make a stream", error));
    stream->cuda = created;
    HR_TRY(create_event(&stream->drained, error));
    return pin_stages(stream, error);
}

hr_status hr_stream_create(hr_device *device, int priority, hr_stream **stream, hr_error *error)
{
    hr_stream *opened = new hr_stream();
    opened->device = device;
    hr_status status = start(opened, priority, error);
    if (status != HR_OK)
        hr_stream_close(opened);
    *stream = status == HR_OK ? opened : nullptr;
    return status;
}

hr_status hr_stream_open(hr_device *device, hr_stream **stream, hr_error *error)
{
    return hr_stream_create(device, HR_URGENT_PRIORITY, stream, error);
}

void hr_stream_close(hr_stream *stream)
{
    if (!stream)
        return;
    cudaSetDevice(stream->device->ordinal);
    if (stream->cuda)
        cudaStreamSynchronize(stream->cuda);
    if (stream->solver)
        stream->close_solver(stream->solver);
    for (cudaEvent_t event : {stream->drained, stream->stages[0].copied, stream->stages[1].copied})
        if (event)
            cudaEventDestroy(event);
    if (stream->stages[0].buffer)
        cudaFreeHost(stream->stages[0].buffer);
    if (stream->cuda)
        cudaStreamDestroy(stream->cuda);
    cudaGetLastError();
    delete stream;
}

hr_stream *hr_stream_acquire(hr_device *device)
{
    std::unique_lock<std::mutex> hold(device->lock);
    device->stream_released.wait(hold, [device] { return !device->free_streams.empty(); });
    hr_stream *stream = device->free_streams.back();
    device->free_streams.pop_back();
    if (device->held_streams++ == 0)
        device->held_since = hr_now();
    hold.unlock();
    hr_stream_defer(stream, cudaSetDevice(device->ordinal));
    return stream;
}

void hr_stream_release(hr_stream *stream)
{
    hr_device *device = stream->device;
    std::lock_guard<std::mutex> hold(device->lock);
    device->free_streams.push_back(stream);
    if (--device->held_streams == 0)
        device->usage.held_seconds += hr_now() - device->held_since;
    device->stream_released.notify_one();
}

hr_device_usage hr_device_used(hr_device *device)
{
    std::lock_guard<std::mutex> hold(device->lock);
    hr_device_usage usage = device->usage;
    if (device->held_streams > 0)
        usage.held_seconds += hr_now() - device->held_since;
    return usage;
}

cudaStream_t hr_cuda_stream(const hr_stream *stream)
{
    return stream->cuda;
}

void hr_stream_defer(hr_stream *stream, cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    cudaGetLastError();
    if (stream->unreported == cudaSuccess)
        stream->unreported = result;
}

static hr_status report(hr_stream *stream, cudaError_t result, hr_error *error)
{
    hr_stream_defer(stream, result);
    result = stream->unreported;
    if (result == cudaErrorMemoryAllocation)
        stream->unreported = cudaSuccess;
    return hr_cuda_status(result, "finish the work", error);
}

hr_status hr_stream_poll(hr_stream *stream, bool *idle, hr_error *error)
{
    cudaError_t result = cudaStreamQuery(stream->cuda);
    *idle = result != cudaErrorNotReady;
    if (!*idle)
        cudaGetLastError();
    return report(stream, *idle ? result : cudaSuccess, error);
}

hr_status hr_stream_wait(hr_stream *stream, hr_error *error)
{
    cudaError_t result = cudaEventRecord(stream->drained, stream->cuda);
    if (result == cudaSuccess)
        result = cudaEventSynchronize(stream->drained);
    return report(stream, result, error);
}
