/* The two families of calibration files. Both fail with HR_BAD_INPUT, and do not name the file. */
#pragma once

#include "formats/calibration/calibration.h"

/* KITTI's and Middlebury's: a name and numbers on each line. */
bool hr_is_calibration_list(const char *text);
hr_status hr_read_calibration_list(const char *text, const hr_calibration_use *use,
                                   hr_calibration *calibration, hr_error *error);

/* ROS's, OpenCV's and Kalibr's YAML, of which several documents may make one calibration. */
typedef struct hr_calibration_draft hr_calibration_draft;

hr_calibration_draft *hr_calibration_draft_create(void);
hr_status hr_add_calibration_yaml(hr_calibration_draft *draft, const char *text, hr_error *error);
hr_status hr_finish_calibration(const hr_calibration_draft *draft, const char *path,
                                hr_calibration *calibration, hr_error *error);
