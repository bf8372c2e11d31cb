/* Undistorts pictures, and turns those of a stereo pair so that their rows correspond. */
#pragma once

#include "kernels/camera.h"
#include "kernels/pictures.h"

typedef enum {
    HR_NO_WARP,          /* the picture is used as it is */
    HR_WARP_POLYNOMIAL,  /* k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4, as in OpenCV */
    HR_WARP_EQUIDISTANT, /* k1 k2 k3 k4, of a fisheye lens */
} hr_warp_kind;

enum { HR_DISTORTION_TERMS = 12 };

/* Where each pixel of a rectified picture lies in the one that was taken. It has no padding. */
typedef struct {
    int64_t kind;   /* hr_warp_kind */
    double rays[9]; /* by rows; takes a pixel's (x, y, 1) to a direction in the real camera */
    double distortion[HR_DISTORTION_TERMS];
    double fx, fy, cx, cy, skew; /* of the real camera */
} hr_warp;

enum { HR_LEFT, HR_RIGHT, HR_EYES };

/* A recording's cameras. All zeros is not calibrated. */
typedef struct {
    hr_camera camera; /* of the rectified pictures */
    hr_warp warps[HR_EYES];
} hr_rig;

static inline bool hr_rig_warps(const hr_rig *rig)
{
    return rig->warps[HR_LEFT].kind != HR_NO_WARP || rig->warps[HR_RIGHT].kind != HR_NO_WARP;
}

/* All zeros but the rig is ready for use, on pictures of one size and by one caller at a time. */
typedef struct {
    hr_rig rig;
    struct hr_warp_tap *taps[HR_EYES]; /* for each pixel, kept by the CPU from its first call */
} hr_rectifier;

/* Adds each picture of the view to `rectified`, or each pair if that holds pairs, starting with the
 * previous one if there is one. Both are where `exec` runs. Sampling is bilinear, at 1/32 of a
 * pixel, and black outside. */
hr_status hr_rectify(const hr_exec *exec, hr_rectifier *rectifier, const hr_picture_view *taken,
                     hr_pictures *rectified, hr_error *error);

void hr_rectifier_free(hr_rectifier *rectifier);
