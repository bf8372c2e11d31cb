/* The runtime of a build without nvcc. No device opens, so nothing has a stream to call with. */
#include "kernels/device/device.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static hr_status absent(hr_error *error)
{
    return HR_FAIL(error, HR_DEVICE_FAULT,
                   "this build has no CUDA; build again with the CUDA toolkit's nvcc on PATH");
}

int hr_device_count(hr_error *why_none)
{
    absent(why_none);
    return 0;
}

hr_status hr_device_describe(int ordinal, hr_device_info *info, hr_error *error)
{
    return absent(error);
}

hr_status hr_device_open(int ordinal, const hr_device_settings *settings, hr_device **device,
                         hr_error *error)
{
    *device = NULL;
    return absent(error);
}

void hr_device_close(hr_device *device)
{
}

const hr_device_info *hr_device_about(const hr_device *device)
{
    return NULL;
}

size_t hr_device_budget(const hr_device *device)
{
    return 0;
}

size_t hr_device_allocated(hr_device *device)
{
    return 0;
}

hr_device_usage hr_device_used(hr_device *device)
{
    return (hr_device_usage){0};
}

hr_stream *hr_stream_acquire(hr_device *device)
{
    return NULL;
}

void hr_stream_release(hr_stream *stream)
{
}

hr_status hr_stream_open(hr_device *device, hr_stream **stream, hr_error *error)
{
    return absent(error);
}

void hr_stream_close(hr_stream *stream)
{
}

hr_status hr_stream_poll(hr_stream *stream, bool *idle, hr_error *error)
{
    return absent(error);
}

hr_status hr_stream_wait(hr_stream *stream, hr_error *error)
{
    return absent(error);
}

hr_status hr_device_alloc(hr_stream *stream, size_t bytes, void **memory, hr_error *error)
{
    return absent(error);
}

void hr_device_free(hr_stream *stream, void *memory)
{
}

hr_status hr_upload(hr_stream *stream, void *device, const void *host, size_t bytes,
                    hr_error *error)
{
    return absent(error);
}

hr_status hr_download(hr_stream *stream, void *host, const void *device, size_t bytes,
                      hr_error *error)
{
    return absent(error);
}

hr_status hr_device_fill(hr_stream *stream, void *device, unsigned char byte, size_t bytes,
                         hr_error *error)
{
    return absent(error);
}

hr_status hr_device_copy(hr_stream *stream, void *to, const void *from, size_t bytes,
                         hr_error *error)
{
    return absent(error);
}

void hr_trace_begin(const char *name)
{
}

void hr_trace_end(void)
{
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
