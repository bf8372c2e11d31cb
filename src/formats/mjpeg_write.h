/* JPEG images, and AVI files of them, for samples. Neither needs FFmpeg. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

/* From packed RGB. */
hr_bytes hr_encode_jpeg(const uint8_t *rgb, uint32_t height, uint32_t width);

typedef struct {
    uint32_t height, width, frame_rate, frame_count;
    const hr_bytes *jpegs;
    uint32_t samples_per_frame;
    const int16_t *sound; /* of one channel */
} hr_movie;

/* The movie must be well under 1 GiB. */
hr_bytes hr_encode_avi(const hr_movie *movie);
