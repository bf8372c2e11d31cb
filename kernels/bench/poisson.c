#include "kernels/poisson/poisson.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/bench/list.h"
#include "kernels/device/device.h"

enum { MARGIN = 4 };

/* Of a dome with a square cell for each sample. */
static double radius_for(size_t items)
{
    return sqrt((double)items / (2 * M_PI));
}

static void make_dome(void *input, size_t items)
{
    double radius = radius_for(items);
    for (size_t i = 0; i < items; i++) {
        double up = ((double)i + 0.5) / (double)items, out = sqrt(1 - up * up);
        double angle = (double)i * M_PI * (3 - sqrt(5)), x = out * cos(angle), y = out * sin(angle);
        ((hr_poisson_sample *)input)[i] =
            (hr_poisson_sample){{(float)(MARGIN + radius * (1 + x)),
                                 (float)(MARGIN + radius * (1 + y)), (float)(radius * up)},
                                {(float)x, (float)y, (float)up},
                                4};
    }
}

/* The solver takes its samples from the host, and leaves its result there. The output is the first
 * of the result's values. */
static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    int across = (int)(2 * (radius_for(items) + MARGIN)) / HR_POISSON_SIDE + 1;
    hr_poisson_args args = {input, items, {across, across, across / 2 + 1}, UINT64_MAX};
    hr_poisson_sample *fetched = NULL;
    hr_status status = HR_OK;
    if (exec->stream) {
        args.samples = fetched = hr_alloc_data(items, sizeof *fetched, error);
        status = fetched ? hr_download(exec->stream, fetched, input, items * sizeof *fetched, error)
                         : HR_NO_MEMORY;
    }
    hr_indicator solid = {0};
    if (status == HR_OK)
        status = hr_poisson_solve(exec, &args, &solid, error);
    size_t bytes = HR_MIN(items, solid.slot_count * HR_POISSON_NODES) * sizeof(float);
    if (status == HR_OK && exec->stream)
        status = hr_upload(exec->stream, output, solid.values, bytes, error);
    else if (status == HR_OK)
        memcpy(output, solid.values, bytes);
    hr_indicator_free(&solid);
    free(fetched);
    return status;
}

const hr_kernel hr_kernel_poisson = {
    .name = "poisson",
    .items = "samples",
    .input_bytes = sizeof(hr_poisson_sample),
    .output_bytes = sizeof(float),
    .make_input = make_dome,
    .run = run,
};
