/* What each kind of image file provides, and the conversions that they share. Where a format leaves
 * a choice, such as how CMYK becomes RGB, Pillow's is taken. */
#pragma once

#include <stdbool.h>

#include "formats/image/image.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} hr_span;

typedef struct {
    uint32_t height, width; /* as stored */
    int orientation;        /* EXIF's 1 to 8; anything else leaves it as stored */
} hr_image_header;

/* Messages give only the cause. */
typedef struct {
    const char *name;
    bool (*recognises)(hr_span file); /* which has 12 bytes or more */
    hr_status (*measure)(hr_span file, hr_image_header *header, hr_error *error);
    /* Gives the pixels as stored. The header has been checked against the limits. */
    hr_status (*decode)(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error);
} hr_codec;

extern const hr_codec hr_codec_jpeg, hr_codec_png, hr_codec_tiff, hr_codec_webp, hr_codec_bmp;

#define HR_TRUNCATED "the file is truncated"

/* `bytes` is at most 4. */
static inline uint32_t hr_number_at(const uint8_t *at, int bytes, bool big_endian)
{
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | at[big_endian ? i : bytes - 1 - i];
    return number;
}

static inline uint8_t hr_level_under_ink(uint32_t ink, uint32_t black)
{
    uint32_t light = 255 - black, product = ink * light + 128;
    return (uint8_t)(light - (((product >> 8) + product) >> 8));
}
