/* The device runtime: all that the rest of Harrow knows of a GPU. Any thread may call it. A call
 * that can fail gives HR_DEVICE_NO_MEMORY, after which the stream is still usable, or
 * HR_DEVICE_FAULT, after which nothing on the device is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/exec.h"

/* Marks the declaration of a function that a .cu file defines and C calls, as in
 *
 *     HR_CUDA_ENTRY hr_status hr_thing_cuda(hr_stream *stream, ...);
 *     return exec->stream ? hr_thing_cuda(exec->stream, ...) : thing_on_cpu(...);
 *
 * A build without nvcc never has a stream, so there the function may stay undefined. */
#if defined(__cplusplus)
#define HR_CUDA_ENTRY extern "C"
#elif defined(HARROW_HAVE_CUDA)
#define HR_CUDA_ENTRY
#else
#define HR_CUDA_ENTRY __attribute__((weak))
#endif

typedef struct {
    char name[256];
    int major, minor; /* compute capability */
    uint64_t free_bytes, total_bytes;
    unsigned char uuid[16];
} hr_device_info;

/* The GPUs that this process can see. When there are none, `why_none` says why. */
int hr_device_count(hr_error *why_none);

/* Starts a context on that GPU, which takes time and some of its memory, and makes it the calling
 * thread's device. */
hr_status hr_device_describe(int ordinal, hr_device_info *info, hr_error *error);

typedef struct {
    double memory_fraction; /* of the memory that is free on opening */
    bool pin_memory;
    int streams;
} hr_device_settings;

typedef struct hr_device hr_device;

hr_status hr_device_open(int ordinal, const hr_device_settings *settings, hr_device **device,
                         hr_error *error);
void hr_device_close(hr_device *device); /* accepts NULL */
const hr_device_info *hr_device_about(const hr_device *device);

/* The most that all streams together may have allocated. */
size_t hr_device_budget(const hr_device *device);

/* The part of the budget that is allocated now. */
size_t hr_device_allocated(hr_device *device);

/* Since the device was opened. */
typedef struct {
    double held_seconds; /* in which at least one stream was acquired */
    size_t peak_allocated;
} hr_device_usage;

hr_device_usage hr_device_used(hr_device *device);

/* Waits for a free stream, and makes its device the calling thread's until it is released. */
hr_stream *hr_stream_acquire(hr_device *device);
void hr_stream_release(hr_stream *stream);

/* A stream beside those that tasks share, for a thread that must never wait for one. Its kernels go
 * ahead of theirs, and the device becomes the calling thread's. Close it before the device; closing
 * waits, and accepts NULL. */
hr_status hr_stream_open(hr_device *device, hr_stream **stream, hr_error *error);
void hr_stream_close(hr_stream *stream);

/* Says, without waiting, whether everything queued on the stream has ended. */
hr_status hr_stream_poll(hr_stream *stream, bool *idle, hr_error *error);

/* Waits, asleep, for everything queued on the stream. */
hr_status hr_stream_wait(hr_stream *stream, hr_error *error);

/* Pooled, and ordered on the stream: another stream may use or free the memory once this one has
 * been waited for. Never NULL for 0 bytes. Freeing accepts NULL. */
hr_status hr_device_alloc(hr_stream *stream, size_t bytes, void **memory, hr_error *error);
void hr_device_free(hr_stream *stream, void *memory);

/* `host` may be changed as soon as this returns. */
hr_status hr_upload(hr_stream *stream, void *device, const void *host, size_t bytes,
                    hr_error *error);

/* `host` is complete when this returns. */
hr_status hr_download(hr_stream *stream, void *host, const void *device, size_t bytes,
                      hr_error *error);

/* Both are queued on the stream. The two arrays of a copy must not overlap. */
hr_status hr_device_fill(hr_stream *stream, void *device, unsigned char byte, size_t bytes,
                         hr_error *error);
hr_status hr_device_copy(hr_stream *stream, void *to, const void *from, size_t bytes,
                         hr_error *error);

/* An NVTX range on the calling thread. */
void hr_trace_begin(const char *name);
void hr_trace_end(void);
