/* What another library needs in order to queue its work on one of our streams. */
#pragma once

#include "kernels/device/device.h"

typedef struct {
    int ordinal;  /* of the device */
    void *stream; /* a cudaStream_t */
} hr_stream_handle;

HR_CUDA_ENTRY hr_stream_handle hr_handle_of(const hr_stream *stream);

/* Whether kernels can use that address, which may be another library's, as device memory. */
HR_CUDA_ENTRY bool hr_is_device_memory(const void *address);
