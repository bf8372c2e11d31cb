/* A context, and bringing the caller's arrays to where it runs. */
#pragma once

#include "api/plain_numbers.h"
#include "base/memory.h"
#include "harrow/context.h"
#include "kernels/device/device.h"

struct harrow_context {
    hr_exec exec;
    hr_device *device; /* its own, whose one stream is taken for each use; NULL in a step's call */
};

/* Each side is on the host, or on the stream's device if there is one. It may only be queued. */
hr_status hr_copy_anywhere(hr_stream *stream, void *to, const void *from, size_t bytes,
                           hr_error *error);

/* Sets an array to `byte` where `exec` runs. */
hr_status hr_fill_bytes(const hr_exec *exec, void *array, unsigned char byte, size_t bytes,
                        hr_error *error);

/* One use of a context. A failure is kept, and makes the later calls here do nothing. */
typedef struct {
    harrow_context *context;
    hr_exec exec;
    HR_LIST(struct hr_stand_in) stand_ins;
    hr_status status;
    hr_error error;
    hr_callers_numbers former;
} hr_visit;

/* Fails if `context` is NULL. */
hr_visit hr_visit_begin(harrow_context *context);

/* The array itself or, for a host's array on a GPU, one that stands in for it. NULL stays NULL. */
const void *hr_visit_input(hr_visit *visit, const void *array, size_t bytes);
void *hr_visit_output(hr_visit *visit, void *array, size_t bytes);

/* Completes the outputs. */
harrow_status hr_visit_end(hr_visit *visit);
