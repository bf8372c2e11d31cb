#include "job/registry.h"

#include "base/text.h"

#define SOURCE(name) extern const hr_source hr_source_##name;
#define STEP(name) extern const hr_step hr_step_##name;
#define EXPORTER(name) extern const hr_exporter hr_exporter_##name;
#include "job/built_in.def"
#undef SOURCE
#undef STEP
#undef EXPORTER

static const hr_source *const sources[] = {
#define SOURCE(name) &hr_source_##name,
#define STEP(name)
#define EXPORTER(name)
#include "job/built_in.def"
#undef SOURCE
#undef STEP
    NULL,
};

static const hr_step *const steps[] = {
#define SOURCE(name)
#define STEP(name) &hr_step_##name,
#include "job/built_in.def"
#undef STEP
#undef EXPORTER
    NULL,
};

static const hr_exporter *const exporters[] = {
#define STEP(name)
#define EXPORTER(name) &hr_exporter_##name,
#include "job/built_in.def"
    NULL,
};

const hr_registry hr_built_in = {sources, steps, exporters};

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
        if (hr_equal((*step)->name, name) ||
            ((*step)->other_name && hr_equal((*step)->other_name, name)))
            return *step;
    return NULL;
}

const hr_exporter *hr_find_exporter(const hr_registry *registry, const char *name)
{
    for (const hr_exporter *const *exporter = registry->exporters; *exporter; exporter++)
        if (hr_equal((*exporter)->name, name))
            return *exporter;
    return NULL;
}

bool hr_exporter_suits(const hr_exporter *exporter, const hr_source *source)
{
    for (const char *const *name = exporter->sources; *name; name++)
        if (hr_equal(*name, source->name))
            return true;
    return false;
}
