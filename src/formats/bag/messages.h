/* Reading sensor_msgs. Failures are HR_BAD_INPUT. What is read points into the message. */
#pragma once

#include "formats/bag/bag.h"
#include "formats/calibration/calibration.h"

/* Of any message that starts with a header, from its first bytes. */
enum { HR_STAMP_BYTES = 12 };
bool hr_read_stamp(hr_span start, int64_t *nanoseconds);

/* An Image, or a CompressedImage, whose size is taken from its data. */
typedef struct {
    bool is_compressed, big_endian;
    hr_span frame_id, data;
    char encoding[64]; /* or a CompressedImage's format; in lower case */
    uint32_t height, width, step;
} hr_image_message;

hr_status hr_read_image_message(hr_span message, bool is_compressed, hr_image_message *image,
                                hr_error *error);

/* The lens of the pictures as they are published: after binning and the region of interest, and
 * if `is_rectified`, after rectifying. Its intrinsics are zeros if the camera is not calibrated. */
hr_status hr_read_camera_info(hr_span message, bool is_rectified, hr_lens *lens, hr_error *error);
