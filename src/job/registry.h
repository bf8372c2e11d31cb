/* The sources and steps that a job file can name. */
#pragma once

#include "job/source.h"
#include "job/step.h"

extern const hr_step hr_step_features;
extern const hr_step hr_step_stats;

/* Both lists end with NULL. */
typedef struct {
    const hr_source *const *sources;
    const hr_step *const *steps;
} hr_registry;

extern const hr_registry hr_built_in;

/* NULL if there is none of that name. */
const hr_source *hr_find_source(const hr_registry *registry, const char *name);
const hr_step *hr_find_step(const hr_registry *registry, const char *name);
