#include "kernels/preprocess/preprocess.h"

#include <stdlib.h>

#include "base/random.h"
#include "kernels/bench/list.h"

/* 720p frames become 640 × 640, normalised. Items are pixels of the output; each has 2.25 of the
 * input, and the rest of its 7 bytes is the slack that pictures need. */
enum { SIDE = 640, SOURCE_HEIGHT = 720, SOURCE_WIDTH = 1280, INPUT_BYTES = 7 };

static void make_noise(void *input, size_t items)
{
    hr_random random = {1};
    for (size_t i = 0; i < items * INPUT_BYTES; i++)
        ((uint8_t *)input)[i] = (uint8_t)hr_random_bits(&random);
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    const hr_tensor_format format = {.filter = HR_FILTER_BILINEAR,
                                     .type = HR_F32,
                                     .scale = 1 / 255.0,
                                     .mean = {0.485F, 0.456F, 0.406F},
                                     .deviation = {0.229F, 0.224F, 0.225F}};
    size_t rows = items / SIDE;
    size_t count = HR_DIVIDE_UP(rows, SIDE);
    hr_picture *pictures = HR_NEW(hr_picture, count);
    hr_placement *placements = HR_NEW(hr_placement, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t height = (uint32_t)HR_MIN(rows - i * SIDE, SIDE);
        pictures[i] = (hr_picture){i * SOURCE_HEIGHT * SOURCE_WIDTH * 3,
                                   height * SOURCE_HEIGHT / SIDE, SOURCE_WIDTH};
        placements[i] = (hr_placement){height, SIDE, 0, 0, height, SIDE};
    }
    hr_status status =
        hr_preprocess(exec, &format, (hr_picture_view){input, pictures, count, false}, placements,
                      output, NULL, error);
    free(pictures);
    free(placements);
    return status;
}

const hr_kernel hr_kernel_preprocess = {
    .name = "preprocess",
    .items = "pixels",
    .input_bytes = INPUT_BYTES,
    .output_bytes = 3 * sizeof(float),
    .make_input = make_noise,
    .run = run,
};
