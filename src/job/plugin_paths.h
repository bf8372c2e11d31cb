/* The key `plugins`, which is read before the rest of a job because it decides what steps exist. */
#pragma once

#include "job/job.h"

/* Makes a list of absolute paths, for the caller to destroy even after a failure. `path` is the
 * job file's, and `overrides` may be NULL. Fails with HR_BAD_USAGE. */
hr_status hr_plugin_paths(const hr_node *document, const char *path, const hr_overrides *overrides,
                          hr_node **list, hr_error *error);
