/* All that `detect` learns of its model before any work. */
#pragma once

#include "image/model/head.h"

typedef struct {
    hr_model_options model;
    int family;
    double threshold, iou; /* NaN for the family's own */
    hr_strings classes, names;
    char *names_file;
    int max_detections;
    bool across_classes, clip;
} hr_detector_options;

typedef struct {
    hr_model model;
    hr_head head;
    hr_box_rules rules;
    hr_strings
        names; /* `items` ends with NULL after `count`; none if nothing names or counts them */
    uint8_t *wanted;
} hr_detector;

/* Also sets the preparation's fingerprint and batch. Free the detector even if this fails. */
hr_status hr_detector_prepare(const hr_detector_options *options, hr_preparation *preparation,
                              hr_detector *detector, hr_error *error);
void hr_detector_free(hr_detector *detector);
