#include "kernels/bench/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "kernels/device/device.h"

enum { COPY_PIECE = 4 << 20, COPY_PIECES = 64 };

static hr_status run_and_wait(const hr_exec *exec, const hr_kernel *kernel, const void *input,
                              void *output, size_t items, hr_error *error)
{
    HR_TRY(kernel->run(exec, input, output, items, error));
    return exec->stream ? hr_stream_wait(exec->stream, error) : HR_OK;
}

static hr_status time_runs(const hr_stopwatch *watch, const hr_kernel *kernel, const void *input,
                           void *output, size_t items, double *seconds, hr_error *error)
{
    HR_TRY(run_and_wait(&watch->exec, kernel, input, output, items, error));
    *seconds = INFINITY;
    const double end = hr_now() + watch->seconds;
    do {
        double start = hr_now();
        HR_TRY(run_and_wait(&watch->exec, kernel, input, output, items, error));
        *seconds = fmin(*seconds, hr_now() - start);
    } while (hr_now() < end);
    return HR_OK;
}

static hr_status time_on_device(const hr_stopwatch *watch, const hr_kernel *kernel,
                                const void *host_input, size_t items, double *seconds,
                                hr_error *error)
{
    hr_stream *stream = watch->exec.stream;
    void *input = NULL, *output = NULL;
    hr_status status = hr_device_alloc(stream, items * kernel->input_bytes, &input, error);
    if (status == HR_OK)
        status = hr_device_alloc(stream, items * kernel->output_bytes, &output, error);
    if (status == HR_OK)
        status = hr_upload(stream, input, host_input, items * kernel->input_bytes, error);
    if (status == HR_OK)
        status = time_runs(watch, kernel, input, output, items, seconds, error);
    hr_device_free(stream, input);
    hr_device_free(stream, output);
    return status;
}

static hr_status time_on_host(const hr_stopwatch *watch, const hr_kernel *kernel, const void *input,
                              size_t items, double *seconds, hr_error *error)
{
    void *output = hr_alloc_data(items, kernel->output_bytes, error);
    if (!output)
        return HR_NO_MEMORY;
    hr_status status = time_runs(watch, kernel, input, output, items, seconds, error);
    free(output);
    return status;
}

hr_status hr_time_kernel(const hr_stopwatch *watch, const hr_kernel *kernel, size_t items,
                         double *seconds, hr_error *error)
{
    void *input = hr_alloc_data(items, kernel->input_bytes, error);
    if (!input)
        return HR_NO_MEMORY;
    kernel->make_input(input, items);
    hr_status status = watch->exec.stream
                           ? time_on_device(watch, kernel, input, items, seconds, error)
                           : time_on_host(watch, kernel, input, items, seconds, error);
    free(input);
    return status;
}

typedef struct {
    const char *from;
    char *to;
} copy;

static void copy_piece(void *context, size_t piece)
{
    const copy *c = context;
    memcpy(c->to + piece * COPY_PIECE, c->from + piece * COPY_PIECE, COPY_PIECE);
}

static hr_status copy_pieces(const hr_exec *exec, const void *input, void *output, size_t pieces,
                             hr_error *error)
{
    if (exec->stream)
        return hr_device_copy(exec->stream, output, input, pieces * COPY_PIECE, error);
    hr_parallel_for(exec->pool, pieces, copy_piece, &(copy){input, output});
    return HR_OK;
}

static void fill_pieces(void *input, size_t pieces)
{
    memset(input, 1, pieces * COPY_PIECE);
}

hr_status hr_measure_bandwidth(const hr_stopwatch *watch, double *bytes_per_second, hr_error *error)
{
    const hr_kernel copying = {.input_bytes = COPY_PIECE,
                               .output_bytes = COPY_PIECE,
                               .make_input = fill_pieces,
                               .run = copy_pieces};
    double seconds = 0;
    HR_TRY(hr_time_kernel(watch, &copying, COPY_PIECES, &seconds, error));
    *bytes_per_second = 2.0 * COPY_PIECE * COPY_PIECES / seconds;
    return HR_OK;
}
