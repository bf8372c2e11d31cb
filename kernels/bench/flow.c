#include <math.h>

#include "kernels/bench/list.h"
#include "kernels/flow/difference.h"
#include "kernels/flow/flow.h"

/* An item is a pixel of a pair. Its input has room for both frames, and the padding after them. */
enum { INPUT_BYTES = 7, FEWEST_ITEMS = 2 * HR_PICTURE_ALIGNMENT };

static hr_picture frame_for(size_t items, int index)
{
    uint32_t height = (uint32_t)sqrt(0.75 * (double)items);
    hr_picture frame = {0, height, (uint32_t)(items / HR_MAX(height, 1))};
    frame.offset = (size_t)index * HR_DIVIDE_UP(hr_picture_bytes(frame), HR_PICTURE_ALIGNMENT) *
                   HR_PICTURE_ALIGNMENT;
    return frame;
}

/* Waves of several lengths, which move three pixels to the right. */
static void make_pair(void *input, size_t items)
{
    for (int index = 0; index < 2 && items >= FEWEST_ITEMS; index++) {
        hr_picture frame = frame_for(items, index);
        uint8_t *pixel = (uint8_t *)input + frame.offset;
        for (uint32_t y = 0; y < frame.height; y++)
            for (int column = 0; column < (int)frame.width; column++, pixel += 3) {
                double x = column - 3 * index;
                pixel[0] = pixel[1] = pixel[2] =
                    (uint8_t)(128 + 60 * sin(0.07 * x + 0.02 * y) + 40 * sin(0.31 * y - 0.43 * x));
            }
    }
}

static hr_status run_flow(const hr_exec *exec, const void *input, void *output, size_t items,
                          hr_error *error)
{
    hr_picture frames[] = {frame_for(items, 0), frame_for(items, 1)};
    hr_picture_view view = {input, frames + 1, items >= FEWEST_ITEMS, true};
    hr_scratch scratch = {0};
    hr_status status = hr_flow(exec, &view, HR_FLOW_MEDIUM, &scratch, output, NULL, error);
    free(scratch.memory);
    return status;
}

static hr_status run_motion(const hr_exec *exec, const void *input, void *output, size_t items,
                            hr_error *error)
{
    hr_picture frames[] = {frame_for(items, 0), frame_for(items, 1)};
    hr_picture_view view = {input, frames + 1, items >= FEWEST_ITEMS, true};
    hr_difference_args args = {.width = frames->width, .height = frames->height};
    return hr_frame_difference(exec, &view, args, output, error);
}

const hr_kernel hr_kernel_flow = {
    .name = "flow",
    .items = "pixels",
    .input_bytes = INPUT_BYTES,
    .output_bytes = 2 * sizeof(float),
    .make_input = make_pair,
    .run = run_flow,
};

const hr_kernel hr_kernel_motion = {
    .name = "motion",
    .items = "pixels",
    .input_bytes = INPUT_BYTES,
    .output_bytes = 1,
    .make_input = make_pair,
    .run = run_motion,
};
