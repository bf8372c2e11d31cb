/* rosbag2's own compression, of whole files and of single messages. */
#pragma once

#include "formats/bag/bag.h"
#include "formats/bag/window.h"

bool hr_starts_as_zstd(const uint8_t *data, size_t size);

/* Gives a descriptor, for the caller to close, of as much as could be unpacked. */
hr_status hr_unpack_file(hr_bag_settings settings, hr_window *packed, int *descriptor,
                         bool *is_whole, hr_error *error);

/* All zeros to begin with. */
typedef struct {
    struct ZSTD_DCtx_s *context;
    hr_buffer buffer;
} hr_unpacker;

/* Packed bytes that are sure to give a message's start: a frame's header and its first block. */
enum { HR_PACKED_START = (128 << 10) + 64 };

/* The message's first `most` bytes, or all that it has, until the next call. `data` is NULL if it
 * is damaged. */
hr_span hr_unpack_message(hr_unpacker *unpacker, hr_span packed, size_t most, hr_fault *fault);
void hr_unpacker_free(hr_unpacker *unpacker);
