/* The pixels of an Image or a CompressedImage, as 8-bit RGB. */
#pragma once

#include "formats/bag/messages.h"
#include "formats/bag/window.h"
#include "kernels/exec.h"

/* Fails with HR_BAD_INPUT unless the encoding is known and the data fills the picture. */
hr_status hr_check_pixels(const hr_image_message *image, hr_error *error);

/* Zeros but for `bit_depth` to begin with. */
typedef struct {
    int bit_depth; /* the bits of a 16-bit sample that are in use, from the lowest */
    hr_buffer narrowed, planes, rgb;
} hr_pixel_decoder;

/* `rgb` is where `exec` runs. A mosaic is converted there, and all else on the host. */
hr_status hr_decode_pixels(hr_pixel_decoder *decoder, const hr_exec *exec,
                           const hr_image_message *image, uint8_t *rgb, hr_error *error);

void hr_pixel_decoder_free(hr_pixel_decoder *decoder);
