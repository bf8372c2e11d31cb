#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/rectify/rectify.h"
#include "kernels/stereo/stereo.h"

/* An item is a pixel of a pair. Its input has room for both pictures, and the padding after them.
 */
enum { INPUT_BYTES = 8, FEWEST_ITEMS = 2 * HR_PICTURE_ALIGNMENT, DISPARITIES = 128 };

/* 450560 items are 1024 × 440. */
static hr_picture size_for(size_t items)
{
    uint32_t height = (uint32_t)sqrt((double)items * 440 / 1024);
    return (hr_picture){0, height, (uint32_t)(items / HR_MAX(height, 1))};
}

/* Random texture on a floor, with posts before it. */
static void make_pair(void *input, size_t items)
{
    hr_picture size = size_for(items);
    if (items < FEWEST_ITEMS)
        return;
    uint8_t *left = input, *right = left + hr_right_picture(size).offset;
    hr_random random = {1};
    for (size_t i = 0; i < hr_picture_bytes(size); i++)
        right[i] = (uint8_t)hr_random_bits(&random);
    for (size_t y = 0; y < size.height; y++) {
        for (size_t x = 0; x < size.width; x++) {
            size_t shift = 40 * y / size.height + (x / 100 % 3 == 2 ? 20 : 0);
            for (size_t channel = 0, at = 3 * (y * size.width + x); channel < 3; channel++)
                left[at + channel] = right[at + channel - 3 * HR_MIN(shift, x)];
        }
    }
}

static hr_status run_stereo(const hr_exec *exec, const void *input, void *output, size_t items,
                            hr_error *error)
{
    hr_picture size = size_for(items);
    hr_picture_view view = {input, &size, items >= FEWEST_ITEMS, false};
    hr_stereo_args args = {.disparities = DISPARITIES, .fills = true, .disparity = output};
    return hr_stereo(exec, &view, &args, error);
}

/* On a CPU this includes finding the taps, which a run does once for each segment. */
static hr_status run_rectify(const hr_exec *exec, const void *input, void *output, size_t items,
                             hr_error *error)
{
    hr_picture size = size_for(items);
    double focal = size.width, cx = size.width / 2., cy = size.height / 2.;
    hr_warp warp = {.kind = HR_WARP_POLYNOMIAL,
                    .rays = {1, 0, -cx, 0, 1, -cy, 0, 0, focal},
                    .distortion = {-0.3, 0.1},
                    .fx = focal,
                    .fy = focal,
                    .cx = cx,
                    .cy = cy};
    hr_rectifier rectifier = {.rig.warps = {warp, warp}};
    hr_picture_view view = {input, &size, items >= FEWEST_ITEMS, false};
    hr_pictures rectified = {.stream = exec->stream,
                             .pixels = output,
                             .capacity = items * INPUT_BYTES,
                             .holds_pairs = true};
    hr_status status = hr_rectify(exec, &rectifier, &view, &rectified, error);
    free(rectified.list.items);
    hr_rectifier_free(&rectifier);
    return status;
}

const hr_kernel hr_kernel_stereo = {
    .name = "stereo",
    .items = "pixels",
    .input_bytes = INPUT_BYTES,
    .output_bytes = sizeof(float),
    .make_input = make_pair,
    .run = run_stereo,
};

const hr_kernel hr_kernel_rectify = {
    .name = "rectify",
    .items = "pixels",
    .input_bytes = INPUT_BYTES,
    .output_bytes = INPUT_BYTES,
    .make_input = make_pair,
    .run = run_rectify,
};
