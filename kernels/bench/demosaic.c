#include "kernels/demosaic/demosaic.h"
#include "base/memory.h"
#include "base/random.h"
#include "kernels/bench/list.h"

enum { BLOCK_SIDE = 4, BLOCK_BYTES = BLOCK_SIDE * BLOCK_SIDE, BLOCKS_ACROSS = 480 };

static void make_samples(void *input, size_t items)
{
    hr_random random = {1};
    for (size_t i = 0; i < BLOCK_BYTES * items; i++)
        ((uint8_t *)input)[i] = (uint8_t)hr_random_bits(&random);
}

/* One mosaic, 1920 pixels wide. */
static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    size_t across = HR_MIN(items, (size_t)BLOCKS_ACROSS);
    hr_mosaic mosaic = {.samples = input,
                        .pitch = BLOCK_SIDE * across,
                        .height = (uint32_t)(BLOCK_SIDE * (items / across)),
                        .width = (uint32_t)(BLOCK_SIDE * across)};
    return hr_demosaic(exec, &mosaic, output, error);
}

const hr_kernel hr_kernel_demosaic = {
    .name = "demosaic",
    .items = "4x4 pixels",
    .input_bytes = BLOCK_BYTES,
    .output_bytes = 3 * BLOCK_BYTES,
    .make_input = make_samples,
    .run = run,
};
