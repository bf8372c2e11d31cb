/* A source whose inputs are single pictures. The runner reads the files, and fills the fields
 * `path` (text) and `size` (int32 height and width), which such a source must have. Any thread may
 * call these. */
#pragma once

#include "kernels/pictures.h"

typedef struct {
    const uint8_t *data; /* the whole file */
    size_t size;
    uint32_t height, width; /* upright */
} hr_still;

typedef struct hr_still_source {
    /* Sets the height and width from the header, allocating nothing that they size. */
    hr_status (*measure)(const void *options, hr_still *still, hr_error *error);
    hr_status (*decode)(const void *options, const hr_still *still, uint8_t *rgb, hr_error *error);

    /* Whether the job asks for the device's decoder. */
    bool (*wants_device)(const void *options);
    /* Decodes still i to places[i] on the device and sets decoded[i], for those that it can; the
     * runner gives the others to `decode`. `*decoder` is NULL at first, and one thread's. Only a
     * fault of the device, or a lack of its memory, is a failure. */
    hr_status (*decode_on_device)(hr_stream *stream, void **decoder, const hr_still *stills,
                                  size_t count, uint8_t *const *places, bool *decoded,
                                  hr_error *error);
    void (*close_decoder)(void *decoder);
} hr_still_source;
