/* The camera of a recording's pictures, as steps see them: undistorted, and for a pair rectified.
 * x points right, y down and z forward. A pixel's centre has whole coordinates. */
#pragma once

typedef struct {
    double fx, fy, cx, cy; /* in pixels; all 0 if it is not calibrated */
    double right_cx;       /* so depth is fx × baseline / (disparity + right_cx - cx) */
    double baseline;       /* metres from the left camera to the right one; 0 if unknown */
} hr_camera;
