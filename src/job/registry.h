/* The sources, steps and exporters that a job file can name. */
#pragma once

#include "job/exporter.h"
#include "job/source.h"
#include "job/step.h"

/* Each list ends with NULL. */
typedef struct {
    const hr_source *const *sources;
    const hr_step *const *steps;
    const hr_exporter *const *exporters;
} hr_registry;

extern const hr_registry hr_built_in;

/* NULL if there is none of that name. */
const hr_source *hr_find_source(const hr_registry *registry, const char *name);
const hr_step *hr_find_step(const hr_registry *registry, const char *name);
const hr_exporter *hr_find_exporter(const hr_registry *registry, const char *name);

bool hr_exporter_suits(const hr_exporter *exporter, const hr_source *source);
