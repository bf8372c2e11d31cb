#include "api/context.h"

#include "api/status.h"
#include "kernels/device/handle.h"
#include "kernels/points/arrays.h"
#include "run/ranks/portion.h"

#define NO_CONTEXT "the context is NULL, as a failed harrow_open_cpu or harrow_open_gpu leaves it"

enum { MOST_THREADS = 4096, RANGES_PER_THREAD = 8 };

struct hr_stand_in {
    void *device;
    void *host; /* NULL for an input */
    size_t bytes;
};

int harrow_gpu_count(void)
{
    hr_error why_none;
    int count = hr_device_count(&why_none);
    if (count == 0)
        harrow_fail(HARROW_BAD_USAGE, "there is no GPU: %s", why_none.text);
    return count;
}

harrow_status harrow_open_cpu(int threads, harrow_context **context)
{
    *context = NULL;
    if (threads < 0 || threads > MOST_THREADS)
        return harrow_fail(HARROW_BAD_USAGE, "threads must be from 0 to %d, not %d", MOST_THREADS,
                           threads);
    if (threads == 0) {
        hr_allowance allowance = hr_read_allowance("");
        threads = hr_divide_host(&allowance, 1, 0).threads;
    }
    hr_callers_numbers former = hr_enter_plain_numbers();
    *context = HR_NEW(harrow_context, 1);
    (*context)->exec =
        (hr_exec){NULL, threads > 1 ? hr_pool_create(threads - 1) : NULL, hr_best_isa()};
    hr_leave_plain_numbers(&former);
    return HARROW_OK;
}

harrow_status harrow_open_gpu(int gpu, harrow_context **context)
{
    static const hr_device_settings settings = {
        .memory_fraction = 0.8, .pin_memory = true, .streams = 1};
    *context = NULL;
    int count = harrow_gpu_count();
    if (count == 0)
        return HARROW_BAD_USAGE;
    if (gpu < 0 || gpu >= count)
        return harrow_fail(HARROW_BAD_USAGE, "there is no GPU %d; they are 0 to %d", gpu,
                           count - 1);
    hr_error error;
    hr_device *device = NULL;
    hr_status status = hr_device_open(gpu, &settings, &device, &error);
    if (status == HR_OK) {
        *context = HR_NEW(harrow_context, 1);
        **context = (harrow_context){{.isa = hr_best_isa()}, device};
    }
    return hr_to_caller(status, &error);
}

void harrow_close(harrow_context *context)
{
    if (!context)
        return;
    hr_pool_destroy(context->exec.pool);
    hr_device_close(context->device);
    free(context);
}

static hr_exec enter(const harrow_context *context)
{
    if (!context)
        return (hr_exec){0};
    hr_exec exec = context->exec;
    if (context->device)
        exec.stream = hr_stream_acquire(context->device);
    return exec;
}

static void leave(const harrow_context *context, const hr_exec *exec)
{
    if (context && context->device)
        hr_stream_release(exec->stream);
}

void *harrow_cuda_stream(harrow_context *context)
{
    hr_exec exec = enter(context);
    void *stream = exec.stream ? hr_handle_of(exec.stream).stream : NULL;
    leave(context, &exec);
    return stream;
}

harrow_status harrow_alloc(harrow_context *context, size_t count, size_t size, void **memory)
{
    *memory = NULL;
    if (!context)
        return harrow_fail(HARROW_BAD_USAGE, NO_CONTEXT);
    if (size > 0 && count > SIZE_MAX / size)
        return harrow_fail(HARROW_NO_MEMORY,
                           "%zu items of %zu bytes are more than any memory holds", count, size);
    hr_error error;
    hr_exec exec = enter(context);
    hr_status status = hr_array_alloc(&exec, count, size, memory, &error);
    leave(context, &exec);
    return hr_to_caller(status, &error);
}

void harrow_free(harrow_context *context, void *memory)
{
    hr_exec exec = enter(context);
    hr_array_free(&exec, memory);
    leave(context, &exec);
}

hr_status hr_copy_anywhere(hr_stream *stream, void *to, const void *from, size_t bytes,
                           hr_error *error)
{
    if (bytes == 0)
        return HR_OK;
    bool from_device = stream && hr_is_device_memory(from);
    if (stream && hr_is_device_memory(to))
        return (from_device ? hr_device_copy : hr_upload)(stream, to, from, bytes, error);
    if (from_device)
        return hr_download(stream, to, from, bytes, error);
    memcpy(to, from, bytes);
    return HR_OK;
}

hr_status hr_fill_bytes(const hr_exec *exec, void *array, unsigned char byte, size_t bytes,
                        hr_error *error)
{
    if (exec->stream)
        return hr_device_fill(exec->stream, array, byte, bytes, error);
    memset(array, byte, bytes);
    return HR_OK;
}

harrow_status harrow_copy(harrow_context *context, void *to, const void *from, size_t bytes)
{
    hr_visit visit = hr_visit_begin(context);
    if (visit.status == HR_OK)
        visit.status = hr_copy_anywhere(visit.exec.stream, to, from, bytes, &visit.error);
    return hr_visit_end(&visit);
}

typedef struct {
    void (*body)(void *data, size_t first, size_t end);
    void *data;
    size_t count, length;
} loop;

static void run_range(void *context, size_t index)
{
    const loop *self = context;
    size_t first = index * self->length;
    self->body(self->data, first, HR_MIN(first + self->length, self->count));
}

void harrow_parallel_for(harrow_context *context, size_t count,
                         void (*body)(void *data, size_t first, size_t end), void *data)
{
    hr_pool *pool = context->exec.pool;
    size_t length = count / (pool ? (size_t)hr_pool_width(pool) * RANGES_PER_THREAD : 1) + 1;
    hr_callers_numbers former = hr_enter_plain_numbers(); /* as the pool's threads have them */
    hr_parallel_for(pool, HR_DIVIDE_UP(count, length), run_range,
                    &(loop){body, data, count, length});
    hr_leave_plain_numbers(&former);
}

hr_visit hr_visit_begin(harrow_context *context)
{
    hr_visit visit = {context, .exec = enter(context), .former = hr_enter_plain_numbers()};
    if (!context)
        visit.status = HR_FAIL(&visit.error, HR_BAD_USAGE, NO_CONTEXT);
    return visit;
}

static bool needs_stand_in(const hr_visit *visit, const void *array)
{
    return visit->status == HR_OK && array && visit->exec.stream && !hr_is_device_memory(array);
}

static void *add_stand_in(hr_visit *visit, void *output, size_t bytes)
{
    void *device = NULL;
    visit->status = hr_device_alloc(visit->exec.stream, bytes, &device, &visit->error);
    HR_PUSH(visit->stand_ins, (struct hr_stand_in){device, output, bytes});
    return device;
}

const void *hr_visit_input(hr_visit *visit, const void *array, size_t bytes)
{
    if (!needs_stand_in(visit, array))
        return array;
    void *device = add_stand_in(visit, NULL, bytes);
    if (visit->status == HR_OK)
        visit->status = hr_upload(visit->exec.stream, device, array, bytes, &visit->error);
    return device;
}

void *hr_visit_output(hr_visit *visit, void *array, size_t bytes)
{
    return needs_stand_in(visit, array) ? add_stand_in(visit, array, bytes) : array;
}

harrow_status hr_visit_end(hr_visit *visit)
{
    hr_stream *stream = visit->exec.stream;
    for (size_t i = 0; i < visit->stand_ins.count; i++) {
        struct hr_stand_in each = visit->stand_ins.items[i];
        if (visit->status == HR_OK && each.host)
            visit->status = hr_download(stream, each.host, each.device, each.bytes, &visit->error);
        hr_device_free(stream, each.device);
    }
    free(visit->stand_ins.items);
    if (visit->status == HR_OK && stream)
        visit->status = hr_stream_wait(stream, &visit->error);
    leave(visit->context, &visit->exec);
    hr_leave_plain_numbers(&visit->former);
    return hr_to_caller(visit->status, &visit->error);
}
