#pragma once

#include "job/job.h"

/* Reads `node`, one of the pipelines of an outlined `document` in `folder`. `pipeline` starts
 * zeroed, and is to be released even on failure. It may be left without inputs. */
hr_status hr_pipeline_read(const hr_node *document, const hr_node *node, const char *folder,
                           const hr_registry *registry, hr_pipeline *pipeline, hr_error *error);

void hr_pipeline_release(hr_pipeline *pipeline);
