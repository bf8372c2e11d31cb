#include "formats/image/tiff_pixels.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

uint32_t hr_tiff_channels(const hr_tiff_pixels *kind)
{
    if (kind->colours == HR_TIFF_RGB)
        return 3 + kind->is_premultiplied;
    return kind->colours == HR_TIFF_CMYK ? 4 : 1;
}

static uint32_t sample_at(const uint8_t *row, size_t index, uint32_t bits)
{
    uint16_t half = 0;
    uint32_t word = 0;
    if (bits == 8)
        return row[index];
    if (bits == 16) {
        memcpy(&half, row + 2 * index, sizeof half);
        return half;
    }
    if (bits == 32) {
        memcpy(&word, row + 4 * index, sizeof word);
        return word;
    }
    for (size_t bit = index * bits; bit < (index + 1) * bits; bit++)
        word = word << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return word;
}

/* Samples of 32 bits have no natural range, and are clipped. */
static uint32_t level_of(const hr_tiff_pixels *kind, uint32_t sample)
{
    if (kind->bits == 8)
        return sample;
    if (kind->is_float) {
        float value = 0;
        memcpy(&value, &sample, sizeof value);
        return (uint32_t)fminf(fmaxf(value, 0), 255);
    }
    if (kind->is_signed && (uint64_t)sample << 1 >> kind->bits)
        return 0;
    if (kind->bits == 32)
        return HR_MIN(sample, 255);
    if (kind->bits == 16 && hr_tiff_channels(kind) > 1)
        return sample >> 8;
    uint32_t most = ((1U << kind->bits) - 1) >> kind->is_signed;
    return (sample * 255 + most / 2) / HR_MAX(most, 1);
}

static uint8_t colour_of(const hr_tiff_pixels *kind, const uint32_t *samples, size_t c)
{
    switch (kind->colours) {
    case HR_TIFF_GREY:
        return (uint8_t)samples[0];
    case HR_TIFF_NEGATIVE:
        return (uint8_t)(255 - samples[0]);
    case HR_TIFF_PALETTE:
        return (uint8_t)(kind->palette[c][samples[0]] >> 8);
    case HR_TIFF_CMYK:
        return hr_level_under_ink(samples[c], samples[3]);
    default:
        if (!kind->is_premultiplied)
            return (uint8_t)samples[c];
        return samples[3] ? (uint8_t)HR_MIN(samples[c] * 255 / samples[3], 255) : 0;
    }
}

void hr_tiff_row_to_rgb(const hr_tiff_pixels *kind, const uint8_t *const *rows, size_t pixels,
                        uint8_t *restrict rgb)
{
    if (kind->colours == HR_TIFF_RGB && kind->bits == 8 && kind->stride == 3) {
        memcpy(rgb, rows[0], 3 * pixels);
        return;
    }
    uint32_t channels = hr_tiff_channels(kind);
    for (size_t x = 0; x < pixels; x++) {
        uint32_t samples[HR_TIFF_MOST_CHANNELS] = {0};
        for (size_t c = 0; c < channels; c++) {
            samples[c] =
                sample_at(rows[c], kind->stride == 1 ? x : x * kind->stride + c, kind->bits);
            if (kind->colours != HR_TIFF_PALETTE)
                samples[c] = level_of(kind, samples[c]);
        }
        for (size_t c = 0; c < 3; c++)
            rgb[3 * x + c] = colour_of(kind, samples, c);
    }
}
