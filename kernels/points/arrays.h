/* Temporary arrays where `exec` runs. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/device/device.h"

/* Uninitialised. `array` is the address of a pointer, which is set even on failure. */
static inline hr_status hr_array_alloc(const hr_exec *exec, size_t count, size_t size, void *array,
                                       hr_error *error)
{
    void *memory = NULL;
    hr_status status = HR_OK;
    if (exec->stream)
        status = hr_device_alloc(exec->stream, count * size, &memory, error);
    else if (!(memory = hr_alloc_data(count, size, error)))
        status = HR_NO_MEMORY;
    memcpy(array, &memory, sizeof memory);
    return status;
}

static inline void hr_array_free(const hr_exec *exec, void *array)
{
    if (exec->stream)
        hr_device_free(exec->stream, array);
    else
        free(array);
}

static inline hr_status hr_array_to_host(const hr_exec *exec, void *host, const void *array,
                                         size_t bytes, hr_error *error)
{
    if (exec->stream)
        return hr_download(exec->stream, host, array, bytes, error);
    memcpy(host, array, bytes);
    return HR_OK;
}
