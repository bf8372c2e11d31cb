/* A decoder's frames to upright RGB pictures. */
#pragma once

#include "formats/video/ffmpeg.h"
#include "kernels/colour/colour.h"

/* The nearest of the eight turns to a display matrix, which may be NULL. */
hr_turn hr_turn_of(const int32_t *matrix);

/* Set the first three members and zero the rest. */
typedef struct {
    uint32_t height, width; /* upright */
    hr_turn turn;

    struct SwsContext *scaler;
    int scaler_input[5]; /* what it was made for */
    uint8_t *scaled, *turned;
    AVFrame *downloaded;
} hr_painter;

/* Adds the frame, scaled if it has another size. `exec` is for the host. The frame may be let go as
 * soon as this returns. */
hr_status hr_paint(hr_painter *painter, const AVFrame *frame, hr_exec exec, hr_pictures *pictures,
                   hr_error *error);

void hr_painter_free(hr_painter *painter);
