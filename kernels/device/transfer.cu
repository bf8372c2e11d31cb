/* Copies between host and device go in pieces through a stream's two pinned buffers: the CPU fills
 * or empties one while the other is on the bus, and other streams' kernels run meanwhile. */
#include "kernels/device/state.cuh"

#include <string.h>

static hr_stage *take_stage(hr_stream *stream)
{
    stream->next_stage ^= 1;
    return &stream->stages[stream->next_stage];
}

static hr_status queue_copy(hr_stream *stream, void *to, const void *from, size_t bytes,
                            cudaMemcpyKind kind, hr_error *error)
{
    return hr_cuda_status(cudaMemcpyAsync(to, from, bytes, kind, stream->cuda), "copy data", error);
}

static hr_status copy_unpinned(hr_stream *stream, void *to, const void *from, size_t bytes,
                               cudaMemcpyKind kind, hr_error *error)
{
    HR_TRY(queue_copy(stream, to, from, bytes, kind, error));
    return hr_stream_wait(stream, error);
}

static hr_status mark_copied(hr_stream *stream, hr_stage *stage, hr_error *error)
{
    return hr_cuda_status(cudaEventRecord(stage->copied, stream->cuda), "copy data", error);
}

static hr_status await_copied(hr_stage *stage, hr_error *error)
{
    return hr_cuda_status(cudaEventSynchronize(stage->copied), "finish the work", error);
}

hr_status hr_upload(hr_stream *stream, void *device, const void *host, size_t bytes,
                    hr_error *error)
{
    if (bytes > 0 && !stream->stages[0].buffer)
        return copy_unpinned(stream, device, host, bytes, cudaMemcpyHostToDevice, error);
    for (size_t done = 0; done < bytes; done += HR_STAGE_BYTES) {
        size_t piece = HR_MIN(HR_STAGE_BYTES, bytes - done);
        hr_stage *stage = take_stage(stream);
        HR_TRY(await_copied(stage, error));
        memcpy(stage->buffer, static_cast<const char *>(host) + done, piece);
        HR_TRY(queue_copy(stream, static_cast<char *>(device) + done, stage->buffer, piece,
                          cudaMemcpyHostToDevice, error));
        HR_TRY(mark_copied(stream, stage, error));
    }
    return HR_OK;
}

hr_status hr_download(hr_stream *stream, void *host, const void *device, size_t bytes,
                      hr_error *error)
{
    if (bytes == 0)
        return hr_stream_wait(stream, error);
    if (!stream->stages[0].buffer)
        return copy_unpinned(stream, host, device, bytes, cudaMemcpyDeviceToHost, error);
    hr_stage *arriving = nullptr; /* holds the piece before `queued` */
    size_t done = 0;
    for (size_t queued = 0; queued < bytes; queued += HR_STAGE_BYTES) {
        hr_stage *stage = take_stage(stream);
        HR_TRY(queue_copy(stream, stage->buffer, static_cast<const char *>(device) + queued,
                          HR_MIN(HR_STAGE_BYTES, bytes - queued), cudaMemcpyDeviceToHost, error));
        HR_TRY(mark_copied(stream, stage, error));
        if (arriving) {
            HR_TRY(await_copied(arriving, error));
            memcpy(static_cast<char *>(host) + done, arriving->buffer, HR_STAGE_BYTES);
            done = queued;
        }
        arriving = stage;
    }
    HR_TRY(hr_stream_wait(stream, error));
    memcpy(static_cast<char *>(host) + done, arriving->buffer, bytes - done);
    return HR_OK;
}
