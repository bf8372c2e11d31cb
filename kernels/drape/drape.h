/* Taking points' colours from a patch of an image. All is in integers, but for the last divisions.
 */
#pragma once

#include <math.h>

#include "kernels/device/device.h"
#include "kernels/inline.h"

enum { HR_DRAPE_CHANNELS = 4, HR_PIXEL_STEPS = 1 << 16 };

/* Where a point lies in an image: in pixel (x, y), so many steps from its top left corner. */
typedef struct {
    uint32_t row; /* of the point */
    int32_t x, y;
    uint16_t steps_right, steps_down;
} hr_tap;

/* All zeros for a point that has no colour. */
typedef struct {
    uint16_t levels[HR_DRAPE_CHANNELS]; /* red, green, blue and infrared, with white at 65535 */
    float quality;                      /* the share of the weights that fell on valid pixels */
} hr_drape_sample;

/* Each tap's own pixel is in it and is valid. If it is bilinear, the 8 around that are in it. */
typedef struct {
    int32_t left, top;
    uint32_t width, height;
    const uint16_t *levels;
    const uint8_t *valid;
    bool bilinear;
} hr_drape_patch;

/* Sets the taps' rows of `samples`, which is where `exec` runs. The rest is on the host. */
hr_status hr_drape(const hr_exec *exec, const hr_drape_patch *patch, const hr_tap *taps,
                   size_t count, hr_drape_sample *samples, hr_error *error);

/* All is where `exec` runs, and any output may be NULL. */
typedef struct {
    size_t rows;
    const hr_drape_sample *colour, *infrared; /* may be the same; the latter is only for NDVI */
    uint8_t *rgb;
    float *quality, *ndvi;
} hr_drape_outputs;

hr_status hr_drape_finish(const hr_exec *exec, const hr_drape_outputs *outputs, hr_error *error);

HR_CUDA_ENTRY hr_status hr_drape_cuda(hr_stream *stream, const hr_drape_patch *patch,
                                      const hr_tap *taps, size_t count, hr_drape_sample *samples,
                                      hr_error *error);
HR_CUDA_ENTRY hr_status hr_drape_finish_cuda(hr_stream *stream, const hr_drape_outputs *outputs,
                                             hr_error *error);

/* One of the four pixels whose centres surround a tap. The weights sum to HR_PIXEL_STEPS². */
HR_INLINE size_t hr_drape_corner(const hr_drape_patch *patch, hr_tap tap, uint32_t corner,
                                 uint64_t *weight)
{
    uint32_t right = corner & 1, down = corner >> 1;
    uint32_t across = tap.steps_right + HR_PIXEL_STEPS / 2,
             along = tap.steps_down + HR_PIXEL_STEPS / 2;
    uint32_t x = (uint32_t)(tap.x - patch->left) + across / HR_PIXEL_STEPS + right - 1;
    uint32_t y = (uint32_t)(tap.y - patch->top) + along / HR_PIXEL_STEPS + down - 1;
    across %= HR_PIXEL_STEPS;
    along %= HR_PIXEL_STEPS;
    *weight = (uint64_t)(right ? across : HR_PIXEL_STEPS - across) *
              (down ? along : HR_PIXEL_STEPS - along);
    return (size_t)y * patch->width + x;
}

HR_INLINE size_t hr_drape_pixel(const hr_drape_patch *patch, hr_tap tap)
{
    return (size_t)(tap.y - patch->top) * patch->width + (size_t)(tap.x - patch->left);
}

HR_INLINE hr_drape_sample hr_drape_tap(const hr_drape_patch *patch, hr_tap tap)
{
    const uint64_t whole = (uint64_t)HR_PIXEL_STEPS * HR_PIXEL_STEPS;
    uint64_t sums[HR_DRAPE_CHANNELS] = {0, 0, 0, 0}, total = 0;
    for (uint32_t corner = 0; corner < (patch->bilinear ? 4U : 1U); corner++) {
        uint64_t weight = whole;
        size_t at = patch->bilinear ? hr_drape_corner(patch, tap, corner, &weight)
                                    : hr_drape_pixel(patch, tap);
        if (!patch->valid[at])
            continue;
        total += weight;
        for (size_t i = 0; i < HR_DRAPE_CHANNELS; i++)
            sums[i] += weight * patch->levels[HR_DRAPE_CHANNELS * at + i];
    }
    hr_drape_sample sample = {{0, 0, 0, 0}, (float)total / (float)whole};
    /* Dividing by the constant is a shift. */
    for (size_t i = 0; i < HR_DRAPE_CHANNELS && total > 0; i++)
        sample.levels[i] = (uint16_t)(total == whole ? (sums[i] + whole / 2) / whole
                                                     : (sums[i] + total / 2) / total);
    return sample;
}

HR_INLINE void hr_drape_row(const hr_drape_outputs *to, size_t row)
{
    hr_drape_sample colour = to->colour[row];
    for (size_t i = 0; i < 3 && to->rgb; i++)
        to->rgb[3 * row + i] = (uint8_t)((colour.levels[i] + 128U) / 257);
    if (to->quality)
        to->quality[row] = colour.quality;
    if (!to->ndvi)
        return;
    int32_t red = colour.levels[0], infrared = to->infrared[row].levels[3];
    bool is_known = colour.quality > 0 && to->infrared[row].quality > 0 && red + infrared > 0;
    to->ndvi[row] = is_known ? (float)(infrared - red) / (float)(infrared + red) : NAN;
}
