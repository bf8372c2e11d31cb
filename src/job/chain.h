/* How fields flow from a pipeline's source through its steps. */
#pragma once

#include "job/job.h"

/* Given the source and each stage's step and options, works out the pipeline's fields, margins and
 * halo. `steps` has a child for each stage; `keep` may be NULL. */
hr_status hr_resolve_chain(hr_pipeline *pipeline, const hr_node *steps, hr_node *keep,
                           const hr_registry *registry, hr_error *error);

void hr_stage_release(hr_stage *stage);
