/* Matching the frames of a stereo pair's two cameras. A frame without a partner gets no row. */
#pragma once

#include "job/option.h"
#include "job/sequence_source.h"

/* For a source whose right camera has an input of its own. */
#define HR_RIGHT_OPTION(type, member, what)                                                        \
    {                                                                                              \
        .name = "right", .help = "the right camera's " what ", paired with the input's by time",   \
        .kind = HR_OPTION_COMPANION, .offset = offsetof(type, member)                              \
    }

/* Fills in that option for an input. The caller frees the path, even on failure. */
hr_status hr_find_right(const char *option, const hr_input *input, char **path, hr_error *error);

/* Fails with HR_BAD_INPUT unless the right pictures have the cutting's size. */
hr_status hr_check_right_size(const hr_cutting *cutting, uint32_t height, uint32_t width,
                              hr_error *error);

/* Seconds, which never fall. */
typedef struct {
    const double *at;
    size_t count;
} hr_times;

#define HR_NO_PARTNER SIZE_MAX

/* Two frames pair if each is the other's nearest, and they are less than half the faster camera's
 * usual interval apart. Sets each left frame's partner, and returns the number of pairs. */
size_t hr_pair_by_time(hr_times left, hr_times right, size_t *partners);

/* Fails with HR_BAD_INPUT if there are no pairs. Warns of left frames that are left out, and counts
 * them in the attribute `unpaired_frames`. */
hr_status hr_note_pairs(const hr_input *input, size_t left_frames, size_t pairs,
                        hr_cutting *cutting, hr_error *error);

/* Adds a pair to a batch that `holds_pairs`. The two pictures are where the batch's pixels are. */
hr_status hr_add_pair(hr_pictures *pictures, const uint8_t *left, const uint8_t *right,
                      uint32_t height, uint32_t width, hr_error *error);
