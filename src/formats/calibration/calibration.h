/* Calibrations of one camera or a stereo pair, as KITTI, Middlebury, ROS and OpenCV save them. */
#pragma once

#include "base/text.h"
#include "kernels/rectify/rectify.h"

/* As in ROS's CameraInfo. Matrices are by rows, and all zeros where they are not given. A
 * lens with only a projection is that of pictures which are rectified already. */
typedef struct {
    uint32_t height, width; /* 0 if not stated */
    double intrinsics[9];   /* K */
    bool is_fisheye;
    double distortion[HR_DISTORTION_TERMS]; /* D */
    double rectification[9];                /* R */
    double projection[12];                  /* P, with the baseline in metres */
} hr_lens;

typedef struct {
    int count; /* of lenses: 1 or 2 */
    hr_lens lenses[HR_EYES];
    /* Take a point from the left camera's frame to the right one's, in metres. They are needed
     * only where the lenses have no projections. */
    double rotation[9], translation[3];
    bool is_applied; /* the pictures are the rectified ones */
} hr_calibration;

/* `model` is ROS's name for it, or another usual one; "" is `plumb_bob`. Fails with HR_BAD_INPUT.
 */
hr_status hr_lens_set_distortion(hr_lens *lens, const char *model, const double *terms,
                                 size_t count, hr_error *error);

/* What decides between the cameras of a file that has several. */
typedef struct {
    const char *path;       /* of the recording, which may name one, as KITTI's image_2 does */
    uint32_t height, width; /* of its pictures */
    bool is_pair;
} hr_calibration_use;

/* Adds the files that `path` stands for: itself, or those of a folder, and for a pair the other
 * half of left and right, or of intrinsics and extrinsics, where that lies beside it. */
hr_status hr_list_calibration_files(const char *path, bool is_pair, hr_strings *files,
                                    hr_error *error);

/* Of two files that describe one camera each, the first is the left. Fails with HR_BAD_INPUT. */
hr_status hr_read_calibration(const hr_strings *files, const hr_calibration_use *use,
                              hr_calibration *calibration, hr_error *error);
