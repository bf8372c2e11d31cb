/* A decoder's YUV picture to upright 8-bit RGB. A pixel takes the chroma sample that covers it,
 * unless rows are blended, and is within 0.55 of the exact value. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/exec.h"

/* Stored rows become columns if `transposed`; the outcome is then flipped. */
typedef struct {
    bool transposed, flips_x, flips_y;
} hr_turn;

typedef struct {
    const uint8_t *planes[3]; /* Y, U and V, where the kernel runs */
    size_t pitches[3];        /* bytes from one row to the next */
    uint32_t height, width;   /* as stored */
    int depth;                /* 8 to 16 bits; a sample of more than 8 is a uint16_t */
    int unused_low_bits;      /* of such a sample: 6 in P010 */
    int chroma_shift_x;       /* 0 or 1 */
    int chroma_shift_y;       /* 0 or 1 */
    bool interleaved;         /* planes[1] holds pairs of U and V, and chroma_shift_x is 1 */
    bool blends_rows; /* a quarter of chroma is from the next nearest row; needs over 8 bits */
    bool full_range;
    double red_weight, blue_weight; /* Kr and Kb of the matrix */
} hr_yuv;

/* `rgb` has packed rows, and the picture's size once turned. */
hr_status hr_yuv_to_rgb(const hr_exec *exec, const hr_yuv *yuv, hr_turn turn, uint8_t *rgb,
                        hr_error *error);

/* Turns packed RGB of the stored size, on the host. */
void hr_turn_rgb(const uint8_t *stored, uint32_t height, uint32_t width, hr_turn turn,
                 uint8_t *rgb);

/* Waits for the default stream of the calling thread's device, on which FFmpeg makes frames. */
hr_status hr_wait_for_decoder(const hr_stream *stream, hr_error *error);
