/* Turns a batch of pictures of any sizes into a model's input: resize, crop, rescale, normalise and
 * pad, in one pass. */
#pragma once

#include "base/table.h"
#include "kernels/exec.h"
#include "kernels/pictures.h"

/* The first six give Pillow's bits, under Pillow's numbers; all but the nearest antialias. */
typedef enum {
    HR_FILTER_NEAREST,
    HR_FILTER_LANCZOS,
    HR_FILTER_BILINEAR,
    HR_FILTER_BICUBIC,
    HR_FILTER_BOX,
    HR_FILTER_HAMMING,
    HR_FILTER_PLAIN_BILINEAR, /* no antialiasing: the bits of OpenCV's INTER_LINEAR */
} hr_filter;

/* A resized 8-bit level becomes (level × scale - mean) / deviation. HR_U8 keeps the level. Arrays
 * are in the order of the tensor's channels. */
typedef struct {
    hr_filter filter;
    hr_type type; /* HR_F32, HR_F16 or HR_U8 */
    bool channels_last;
    bool bgr;
    double scale;
    float mean[3], deviation[3];
    bool pads_with_zero;      /* the tensor's own zero, rather than `padding_level` */
    uint8_t padding_level[3]; /* treated like any other level */
} hr_tensor_format;

/* Where one picture goes: source pixel (x, y) of a picture h × w lands at
 * (x × resized_width / w + left, y × resized_height / h + top). No size is 0. */
typedef struct {
    uint32_t resized_height, resized_width;
    int32_t top, left;      /* negative where it is cropped */
    uint32_t height, width; /* of the output; what the picture does not cover is padding */
} hr_placement;

enum { HR_LONGEST_TENSOR_SIDE = 1 << 20 }; /* also of a resized picture */

static inline size_t hr_placement_pixels(hr_placement placement)
{
    return (size_t)placement.height * placement.width;
}

/* `placements` is on the host, one for each picture. The outputs follow one another in `tensor`,
 * each of its own size with no gaps, and likewise in `mask`: a byte for each pixel, 1 on the
 * picture and 0 on padding. Both are where `exec` runs, and either may be NULL. */
hr_status hr_preprocess(const hr_exec *exec, const hr_tensor_format *format,
                        hr_picture_view pictures, const hr_placement *placements, void *tensor,
                        uint8_t *mask, hr_error *error);
