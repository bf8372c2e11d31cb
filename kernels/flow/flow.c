/* Shares a batch's pairs out, so that each frame's pyramid serves both pairs that it is in. */
#include "kernels/flow/flow.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/flow/frames.h"
#include "kernels/flow/solve.h"

/* Beyond this much working memory, fewer pairs are solved at once. */
enum { HOST_BYTES = 256 << 20, DEVICE_BYTES = 1024 << 20, MOST_DEVICE_PAIRS = 1024 };

/* Pair i is from frames[i] to frames[i + 1]. */
typedef struct {
    hr_exec exec;
    hr_flow_layout layout;
    const uint8_t *pixels;
    const hr_picture *frames;
    size_t pairs, field_floats;
    float *fields;
    double *magnitudes;
    float *memory;
    size_t runs, run_floats; /* on the CPU: stretches of pairs, each with memory of its own */
} batch;

static void solve_pairs(const batch *b, hr_flow_solver *solver, size_t first, const float *earlier,
                        const float *later, float *pair)
{
    hr_flow_solve(solver, earlier, later, pair,
                  b->fields ? b->fields + first * b->field_floats : NULL,
                  b->magnitudes ? b->magnitudes + first : NULL);
}

static void solve_run(void *context, size_t run)
{
    const batch *b = context;
    float *memory = b->memory + run * b->run_floats, *pair = memory + 2 * b->layout.frame_floats;
    float *frames[2] = {memory, memory + b->layout.frame_floats};
    hr_flow_solver solver = {.exec = b->exec, .layout = &b->layout, .group = {1, 0}};
    size_t first = b->pairs * run / b->runs, end = b->pairs * (run + 1) / b->runs;
    for (size_t i = first; i <= end; i++) {
        hr_flow_prepare(&solver, b->pixels, &b->frames[i], frames[i % 2], pair);
        if (i > first)
            solve_pairs(b, &solver, i - 1, frames[(i - 1) % 2], frames[i % 2], pair);
    }
}

static hr_status solve_on_cpu(batch *b, hr_scratch *scratch, hr_error *error)
{
    size_t threads = (size_t)hr_pool_width(b->exec.pool);
    b->run_floats = 2 * b->layout.frame_floats + b->layout.pair_floats;
    size_t affordable = HR_MAX(HOST_BYTES / sizeof(float) / b->run_floats, 1);
    b->runs = HR_MIN(HR_MIN(b->pairs, threads), affordable);
    b->memory = hr_scratch_take(scratch, b->runs * b->run_floats * sizeof(float), error);
    if (!b->memory)
        return HR_NO_MEMORY;
    hr_pool *pool = b->exec.pool;
    if (b->runs == threads)
        b->exec.pool = NULL; /* no thread is left to share a run's rows with */
    hr_parallel_for(pool, b->runs, solve_run, b);
    return HR_OK;
}

/* Each launch covers a group of pairs, so that even the coarse levels fill the device. */
static hr_status solve_on_device(const batch *b, hr_error *error)
{
    size_t spacing = b->layout.frame_floats + b->layout.pair_floats;
    size_t most = HR_MIN(HR_MAX(DEVICE_BYTES / sizeof(float) / spacing, 2) - 1, MOST_DEVICE_PAIRS);
    most = HR_MIN(most, b->pairs);
    void *memory = NULL;
    HR_TRY(hr_device_alloc(b->exec.stream, (most + 1) * spacing * sizeof(float), &memory, error));
    float *frame = memory, *pair = frame + b->layout.frame_floats;
    hr_flow_solver solver = {.exec = b->exec, .layout = &b->layout, .error = error};
    for (size_t first = 0; first < b->pairs; first += most) {
        size_t count = HR_MIN(most, b->pairs - first);
        solver.group = (hr_flow_group){count + 1, spacing};
        hr_flow_prepare(&solver, b->pixels, &b->frames[first], frame, pair);
        solver.group.count = count;
        solve_pairs(b, &solver, first, frame, frame + spacing, pair);
    }
    hr_device_free(b->exec.stream, memory);
    return solver.status;
}

/* Fills the first row with NaN, and moves on to the second. */
static hr_status skip_first_row(batch *b, hr_error *error)
{
    float *field = b->fields;
    double *magnitude = b->magnitudes;
    b->fields = field ? field + b->field_floats : NULL;
    b->magnitudes = magnitude ? magnitude + 1 : NULL;
    if (b->exec.stream)
        return hr_flow_unknown_cuda(b->exec.stream, field, b->field_floats, magnitude, error);
    for (size_t i = 0; field && i < b->field_floats; i++)
        field[i] = NAN;
    if (magnitude)
        *magnitude = NAN;
    return HR_OK;
}

hr_status hr_flow(const hr_exec *exec, const hr_picture_view *pictures, hr_flow_quality quality,
                  hr_scratch *scratch, float *fields, double *magnitudes, hr_error *error)
{
    if (pictures->count == 0 || !(fields || magnitudes))
        return HR_OK;
    batch b = {.exec = *exec,
               .pixels = pictures->pixels,
               .frames = pictures->each - pictures->has_previous,
               .pairs = pictures->count - !pictures->has_previous};
    b.fields = fields;
    b.magnitudes = magnitudes;
    HR_TRY(hr_check_frames(pictures, error));
    b.layout = hr_flow_layout_for((int)b.frames->width, (int)b.frames->height, quality);
    b.field_floats = 2 * (size_t)b.frames->width * b.frames->height;
    if (!pictures->has_previous)
        HR_TRY(skip_first_row(&b, error));
    if (b.pairs == 0)
        return HR_OK;
    return exec->stream ? solve_on_device(&b, error) : solve_on_cpu(&b, scratch, error);
}
