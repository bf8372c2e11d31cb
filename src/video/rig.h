/* What the sources of calibrated cameras share. Such a source has these options, and in `cut` sets
 * the cutting's size and then calls hr_calibrate or hr_calibrate_from_files. The runner does the
 * rectifying. For stereo pairs see also video/pairing.h. */
#pragma once

#include "formats/calibration/calibration.h"
#include "job/option.h"
#include "job/preparation.h"
#include "job/sequence_source.h"

/* NULL where not given. */
typedef struct {
    char *calibration, *right_calibration;
} hr_rig_options;

/* For a struct `type` whose `member` is an hr_rig_options. */
#define HR_RIG_OPTIONS(type, member)                                                               \
    {.name = "calibration",                                                                        \
     .help = "KITTI's or Middlebury's calib.txt, or ROS's or OpenCV's YAML, or a folder of those", \
     .kind = HR_OPTION_COMPANION,                                                                  \
     .offset = offsetof(type, member) + offsetof(hr_rig_options, calibration)},                    \
    {                                                                                              \
        .name = "right_calibration", .help = "the right camera's, where it has a file of its own", \
        .kind = HR_OPTION_COMPANION,                                                               \
        .offset = offsetof(type, member) + offsetof(hr_rig_options, right_calibration)             \
    }

/* A part of a source's `prepare`, once it has set `has_pairs`. Sets `may_be_calibrated` if a file
 * is given; a source with calibrations of its own sets that itself. */
hr_status hr_prepare_rig(const hr_rig_options *options, hr_preparation *preparation,
                         hr_error *error);

/* A part of a source's `companions`. Adds nothing if no file is given. */
hr_status hr_list_rig_files(const hr_rig_options *options, const hr_input *input, bool is_pair,
                            hr_strings *paths, hr_error *error);

/* Sets the cutting's rig, and its attribute `camera`, and warns of a pair without a baseline.
 * Fails with HR_BAD_INPUT. */
hr_status hr_calibrate(const hr_calibration *calibration, const hr_input *input, bool is_pair,
                       hr_cutting *cutting, hr_error *error);

/* The same from the options' files. Does nothing if none is given. */
hr_status hr_calibrate_from_files(const hr_rig_options *options, const hr_input *input,
                                  bool is_pair, hr_cutting *cutting, hr_error *error);

/* For exporters: the camera that a result's attributes give; all 0 if it was not calibrated. */
hr_camera hr_stored_camera(const hr_attributes *attributes);
