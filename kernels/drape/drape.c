#include "kernels/drape/drape.h"

#include "base/memory.h"

enum { ROWS_PER_TASK = 1 << 14 };

typedef struct {
    hr_drape_patch patch;
    const hr_tap *taps;
    size_t count;
    hr_drape_sample *samples;
} draping;

static void sample_some(void *context, size_t index)
{
    const draping all = *(const draping *)context;
    size_t first = index * ROWS_PER_TASK, end = HR_MIN(first + ROWS_PER_TASK, all.count);
    for (size_t i = first; i < end; i++)
        all.samples[all.taps[i].row] = hr_drape_tap(&all.patch, all.taps[i]);
}

hr_status hr_drape(const hr_exec *exec, const hr_drape_patch *patch, const hr_tap *taps,
                   size_t count, hr_drape_sample *samples, hr_error *error)
{
    if (exec->stream)
        return hr_drape_cuda(exec->stream, patch, taps, count, samples, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(count, ROWS_PER_TASK), sample_some,
                    &(draping){*patch, taps, count, samples});
    return HR_OK;
}

static void finish_some(void *context, size_t index)
{
    const hr_drape_outputs outputs = *(const hr_drape_outputs *)context;
    size_t first = index * ROWS_PER_TASK, end = HR_MIN(first + ROWS_PER_TASK, outputs.rows);
    for (size_t row = first; row < end; row++)
        hr_drape_row(&outputs, row);
}

hr_status hr_drape_finish(const hr_exec *exec, const hr_drape_outputs *outputs, hr_error *error)
{
    if (exec->stream)
        return hr_drape_finish_cuda(exec->stream, outputs, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(outputs->rows, ROWS_PER_TASK), finish_some,
                    (void *)outputs);
    return HR_OK;
}
