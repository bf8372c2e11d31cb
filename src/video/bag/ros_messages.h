/* A result's rows as ROS 2 messages. Each function replaces the bytes of `message`. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "kernels/camera.h"

typedef struct {
    int64_t stamp;
    const char *camera; /* the id of its optical frame */
} hr_ros_header;

/* Poses are 4×4 by rows, from the camera to the frame named `world`. */
void hr_make_pose_stamped(hr_bytes *message, int64_t stamp, const char *world, const double *pose);

/* The twist is the mean since the pose `before`, `seconds` earlier, in the camera's frame. It is
 * unknown if that is NULL. */
void hr_make_odometry(hr_bytes *message, hr_ros_header header, const char *world,
                      const double *pose, const double *before, double seconds);

/* Changes `disparity` to ROS's convention. */
void hr_make_disparity_image(hr_bytes *message, hr_ros_header header, const hr_camera *camera,
                             float *disparity, uint32_t height, uint32_t width);

void hr_begin_detections(hr_bytes *message, hr_ros_header header, uint32_t count);

/* Adds to such a message. `box` is left, top, width and height, and track 0 is none. */
void hr_add_detection(hr_bytes *message, hr_ros_header header, const float box[4], float score,
                      const char *label, int32_t track);
