/* From a calibration to the warps that rectify its pictures. */
#pragma once

#include "formats/calibration/calibration.h"

/* Uses the lenses' own projections where they have them. Otherwise one camera keeps its matrix, and
 * a pair gets the common one that OpenCV's stereoRectify chooses by default. The rig is of a pair
 * if the calibration has two lenses. Fails with HR_BAD_INPUT. */
hr_status hr_find_rig(const hr_calibration *calibration, uint32_t height, uint32_t width,
                      hr_rig *rig, hr_error *error);
