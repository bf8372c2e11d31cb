/* The keys of a job file that belong to no source or step. */
#pragma once

#include "job/job.h"

/* Of hr_settings, at the top level. */
extern const hr_option hr_setting_keys[];

/* Also at the top level; plugin_paths.h reads them. */
extern const hr_option hr_plugin_keys[];

typedef struct {
    hr_node *steps, *keep, *only, *export;
    char *root;
    double settle;
    int dtype, compression;
} hr_pipeline_values;

/* Of hr_pipeline_values. The shared ones may also stand at the top level, for every pipeline. */
extern const hr_option hr_pipeline_keys[];
extern const hr_option hr_shared_keys[];

/* Defaults, then the preset's, then what `document` gives. */
hr_status hr_read_settings(const hr_node *document, const char *folder, hr_settings *settings,
                           hr_error *error);
