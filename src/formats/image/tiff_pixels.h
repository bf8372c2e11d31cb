/* From a TIFF's decompressed samples to RGB. */
#pragma once

#include "formats/image/codec.h"

typedef enum {
    HR_TIFF_GREY,
    HR_TIFF_NEGATIVE,
    HR_TIFF_PALETTE,
    HR_TIFF_RGB,
    HR_TIFF_CMYK
} hr_tiff_colours;

enum { HR_TIFF_MOST_CHANNELS = 4 };

typedef struct {
    hr_tiff_colours colours;
    uint32_t bits; /* of a sample: 1 to 16, or 32; whole bytes are in this machine's order */
    bool is_signed, is_float;
    bool is_premultiplied;      /* RGB with a fourth sample */
    const uint16_t *palette[3]; /* 2^bits entries each */
    uint32_t stride;            /* samples to a pixel within one plane */
} hr_tiff_pixels;

/* How many of a pixel's first samples decide its colour. */
uint32_t hr_tiff_channels(const hr_tiff_pixels *kind);

/* `rows` has a row for each of those channels, all the same unless the stride is 1. */
void hr_tiff_row_to_rgb(const hr_tiff_pixels *kind, const uint8_t *const *rows, size_t pixels,
                        uint8_t *rgb);
