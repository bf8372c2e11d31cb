#include "kernels/colour/colour.h"
#include "base/memory.h"
#include "base/random.h"
#include "kernels/bench/list.h"

enum { BLOCK_BYTES = 6, BLOCKS_ACROSS = 960 };

static void make_samples(void *input, size_t items)
{
    hr_random random = {1};
    for (size_t i = 0; i < BLOCK_BYTES * items; i++)
        ((uint8_t *)input)[i] = (uint8_t)hr_random_bits(&random);
}

/* One 4:2:0 picture, 1920 pixels wide. */
static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    size_t across = HR_MIN(items, (size_t)BLOCKS_ACROSS), down = items / across;
    const uint8_t *luma = input, *chroma = luma + 4 * across * down;
    hr_yuv yuv = {.planes = {luma, chroma, chroma + across * down},
                  .pitches = {2 * across, across, across},
                  .height = (uint32_t)(2 * down),
                  .width = (uint32_t)(2 * across),
                  .depth = 8,
                  .chroma_shift_x = 1,
                  .chroma_shift_y = 1,
                  .red_weight = 0.2126,
                  .blue_weight = 0.0722};
    return hr_yuv_to_rgb(exec, &yuv, (hr_turn){0}, output, error);
}

const hr_kernel hr_kernel_colour = {
    .name = "colour",
    .items = "2x2 pixels",
    .input_bytes = BLOCK_BYTES,
    .output_bytes = 12,
    .make_input = make_samples,
    .run = run,
};
