/* Decoded pictures: upright, 8-bit RGB, rows packed. A batch lies in one array, so that a kernel
 * needs no pointers in device memory. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "kernels/device/device.h"

/* Pictures start on this boundary, and this many readable bytes follow the last. */
enum { HR_PICTURE_ALIGNMENT = 64 };

typedef struct {
    uint64_t offset; /* of its first byte in the array */
    uint32_t height, width;
} hr_picture;

static inline size_t hr_picture_bytes(hr_picture picture)
{
    return (size_t)picture.height * picture.width * 3;
}

/* In a stereo pair, the right picture has the left one's size and follows it. Lists and views have
 * only the left ones. */
static inline hr_picture hr_right_picture(hr_picture left)
{
    left.offset +=
        HR_DIVIDE_UP(hr_picture_bytes(left), HR_PICTURE_ALIGNMENT) * HR_PICTURE_ALIGNMENT;
    return left;
}

/* The bytes from a picture's first to its last, or to that of its right picture. */
static inline size_t hr_picture_span(hr_picture picture, bool is_pair)
{
    return (is_pair ? hr_right_picture(picture).offset - picture.offset : 0) +
           hr_picture_bytes(picture);
}

/* What a kernel is given. Only `pixels` is where the kernel runs; the rest is on the host. */
typedef struct {
    const uint8_t *pixels;
    const hr_picture *each;
    size_t count;
    bool has_previous; /* each[-1] is the frame before the first */
} hr_picture_view;

/* What a decoder fills. All zeros is an empty batch on the host. */
typedef struct {
    HR_LIST(hr_picture) list;
    hr_stream *stream; /* set while the pixels are on the device */
    uint8_t *pixels;
    size_t used, capacity;
    bool holds_pairs; /* each picture that is added gets room for a right one */
} hr_pictures;

/* Makes room for so many pictures in all, of one size. */
hr_status hr_pictures_reserve(hr_pictures *pictures, size_t count, uint32_t height, uint32_t width,
                              hr_error *error);

/* Adds a picture with uninitialised pixels, as the list's last. `pixels` may move. */
hr_status hr_pictures_add(hr_pictures *pictures, uint32_t height, uint32_t width, hr_error *error);

/* Adds a copy of pixels that are on the host: for a pair, its whole span. */
hr_status hr_pictures_add_copy(hr_pictures *pictures, const uint8_t *pixels, uint32_t height,
                               uint32_t width, hr_error *error);

/* Empties the batch and keeps its memory. With `keep_last`, the last picture becomes the first. */
hr_status hr_pictures_restart(hr_pictures *pictures, bool keep_last, hr_error *error);

void hr_pictures_free(hr_pictures *pictures);
