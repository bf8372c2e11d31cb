#include "kernels/device/state.cuh"

extern "C" {
#include "kernels/device/handle.h"
}

hr_stream_handle hr_handle_of(const hr_stream *stream)
{
    return {stream->device->ordinal, stream->cuda};
}

bool hr_is_device_memory(const void *address)
{
    cudaPointerAttributes attributes;
    return cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
           (attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged);
}
