/* A thread converts four consecutive pixels, which are three whole words of the output. Samples
 * that neighbouring threads share come from the first-level cache. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/demosaic/pixel.h"
}

constexpr unsigned PIXELS = 4;

static __global__ void demosaic(const hr_mosaic mosaic, uint32_t count, uint8_t *__restrict__ rgb)
{
    size_t first = PIXELS * hr_grid_index();
    if (first >= count)
        return;
    uint32_t y = (uint32_t)first / mosaic.width, x = (uint32_t)first % mosaic.width;
    uint32_t colours[PIXELS];
#pragma unroll
    for (unsigned i = 0; i < PIXELS; i++) {
        colours[i] = y < mosaic.height ? hr_demosaic_at(&mosaic, x, y) : 0;
        x = x + 1 < mosaic.width ? x + 1 : 0;
        y += x == 0;
    }
    uint8_t *to = rgb + 3 * first;
    if (first + PIXELS <= count && (uintptr_t)rgb % 4 == 0) {
        ((uint32_t *)to)[0] = colours[0] | colours[1] << 24;
        ((uint32_t *)to)[1] = colours[1] >> 8 | colours[2] << 16;
        ((uint32_t *)to)[2] = colours[2] >> 16 | colours[3] << 8;
        return;
    }
#pragma unroll
    for (unsigned byte = 0; byte < 3 * PIXELS; byte++)
        if (first + byte / 3 < count)
            to[byte] = (uint8_t)(colours[byte / 3] >> 8 * (byte % 3));
}

hr_status hr_demosaic_cuda(hr_stream *stream, const hr_mosaic *mosaic, uint8_t *rgb,
                           hr_error *error)
{
    uint32_t count = mosaic->height * mosaic->width;
    return hr_launch(stream, "demosaic", hr_grid_over(HR_DIVIDE_UP(count, PIXELS)), error, demosaic,
                     *mosaic, count, rgb);
}
