/* Loading plug-ins, and jobs that may name some. All failures are HR_BAD_USAGE. */
#pragma once

#include "harrow/step.h"
#include "job/job.h"

typedef struct hr_plugins hr_plugins;

typedef struct {
    void (*define)(harrow_plugin *plugin, void *data);
    void *data;
} hr_definer;

hr_plugins *hr_plugins_create(void);

/* After every job that uses their steps. */
void hr_plugins_destroy(hr_plugins *plugins);

/* `path` is absolute. A plug-in that is there already is not added again. */
hr_status hr_plugins_load(hr_plugins *plugins, const char *path, hr_error *error);

/* For steps whose code is in the process already. */
hr_status hr_plugins_define(hr_plugins *plugins, hr_definer definer, hr_error *error);

/* All that is built in, and then the plug-ins' steps. It lasts until one is added. */
hr_registry hr_plugins_registry(const hr_plugins *plugins);

/* hr_job_load, with the plug-ins that the job names. The job takes over `plugins`, even if it
 * fails; NULL is an empty set. */
hr_status hr_job_load_with_plugins(const char *name, const hr_overrides *overrides,
                                   hr_plugins *plugins, hr_job **job, hr_error *error);
