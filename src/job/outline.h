/* The shape of a job's document: which keys stand where. Values are checked later. */
#pragma once

#include "formats/tree.h"
#include "job/registry.h"

/* Afterwards every key is known, and `pipelines` is a map of maps. Each of those has one source
 * key, and `steps` as hr_outline_steps leaves it. */
hr_status hr_outline_job(hr_node *document, const hr_registry *registry, hr_error *error);

/* Rewrites `steps`, however it was written, as a map from steps' names to maps of options. */
hr_status hr_outline_steps(hr_node *steps, const hr_registry *registry, hr_error *error);

/* NULL if the pipeline has no source key. */
const hr_source *hr_outline_source(const hr_node *pipeline, const hr_registry *registry);
