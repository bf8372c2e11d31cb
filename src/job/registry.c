#include "job/registry.h"

#include "base/text.h"
#include "lidar/source.h"

static const hr_source *const sources[] = {
    &hr_source_lidar,
    NULL,
};

/* In the order in which `harrow steps` lists them. */
static const hr_step *const steps[] = {
    &hr_step_features,
    &hr_step_stats,
    NULL,
};

const hr_registry hr_built_in = {sources, steps};

const hr_source *hr_find_source(const hr_registry *registry, const char *name)
{
    for (const hr_source *const *source = registry->sources; *source; source++)
        if (hr_equal((*source)->name, name))
            return *source;
    return NULL;
}

const hr_step *hr_find_step(const hr_registry *registry, const char *name)
{
    for (const hr_step *const *step = registry->steps; *step; step++)
        if (hr_equal((*step)->name, name))
            return *step;
    return NULL;
}
