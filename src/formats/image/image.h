/* JPEG, PNG, TIFF, WebP and BMP files in memory, told apart by their content. Every kind of pixel
 * becomes upright 8-bit RGB. Any thread may call these. They fail with HR_BAD_INPUT or
 * HR_NO_MEMORY, and a message that does not name the file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A larger image is refused from its header. */
enum { HR_MOST_IMAGE_PIXELS = 250000000, HR_LONGEST_IMAGE_SIDE = 1000000 };

/* What such files are usually called, written as a source's `extensions`. Ends with NULL. */
extern const char *const hr_image_extensions[];

/* Whether the file starts as one does. */
bool hr_is_image_file(const char *path);

/* The upright size, allocating nothing that it decides. */
hr_status hr_image_measure(const uint8_t *data, size_t size, uint32_t *height, uint32_t *width,
                           hr_error *error);

/* Fills height × width × 3 bytes. It fails if the upright image is of another size. */
hr_status hr_image_decode(const uint8_t *data, size_t size, uint32_t height, uint32_t width,
                          uint8_t *rgb, hr_error *error);

/* A PNG of 16 bits can also give its samples as stored: height × width × 3 big-endian ones. */
bool hr_is_deep_png(const uint8_t *data, size_t size);
hr_status hr_decode_deep_png(const uint8_t *data, size_t size, uint32_t height, uint32_t width,
                             uint8_t *rgb, hr_error *error);

/* Whether it is an upright baseline JPEG, grey or YCbCr, that ends as it should: the kind that a
 * GPU's decoder can be trusted with. */
bool hr_is_ordinary_jpeg(const uint8_t *data, size_t size);
