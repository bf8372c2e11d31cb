/* The images in a folder of frames. Failures do not name the folder. */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* Lists them in order, and takes the size from the first image that has one. */
hr_status hr_survey_frames(const char *folder, hr_strings *names, uint32_t *height, uint32_t *width,
                           hr_error *error);

/* Fails if the image is of another size. */
hr_status hr_decode_frame_file(const char *folder, const char *name, uint32_t height,
                               uint32_t width, uint8_t *rgb, hr_error *error);

/* As hr_pair_by_time, with the numbers in the names as times, so that a missing file costs only its
 * own pair. Two lists of one length whose numbers mostly differ are paired in order. */
size_t hr_pair_frame_files(const hr_strings *left, const hr_strings *right, size_t *partners);
