#include "run/steps/fitted.h"

#include <stdlib.h>

typedef struct {
    hr_field_specs originals;
    const hr_field_specs *fitted;
} substitution;

static hr_field_specs substituted(const substitution *changes, const hr_field_specs *specs)
{
    hr_field_specs copy = {0};
    for (size_t i = 0; i < specs->count; i++) {
        const hr_field_spec *spec = specs->items[i];
        for (size_t j = 0; j < changes->originals.count; j++)
            spec = spec == changes->originals.items[j] ? changes->fitted->items[j] : spec;
        HR_PUSH(copy, spec);
    }
    return copy;
}

hr_pipeline *hr_fit_pipeline(const hr_pipeline *pipeline, uint32_t height, uint32_t width)
{
    hr_pipeline *fitted = HR_NEW(hr_pipeline, 1);
    *fitted = *pipeline;
    fitted->made = (hr_field_specs){0};
    fitted->stages.items = HR_NEW(hr_stage, pipeline->stages.count);
    substitution changes = {.fitted = &fitted->made};
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        hr_stage stage = pipeline->stages.items[i];
        for (size_t j = 0; j < stage.writes.count; j++) {
            if (!stage.writes.items[j]->follows_picture)
                continue;
            hr_field_spec *spec = HR_NEW(hr_field_spec, 1);
            *spec = *stage.writes.items[j];
            stage.step->fit(stage.options, height, width, spec);
            HR_PUSH(changes.originals, stage.writes.items[j]);
            HR_PUSH(fitted->made, spec);
        }
        stage.reads = substituted(&changes, &stage.reads);
        stage.writes = substituted(&changes, &stage.writes);
        fitted->stages.items[i] = stage;
    }
    fitted->kept = substituted(&changes, &pipeline->kept);
    free(changes.originals.items);
    return fitted;
}

void hr_fitted_destroy(hr_pipeline *fitted)
{
    if (!fitted)
        return;
    for (size_t i = 0; i < fitted->stages.count; i++) {
        free(fitted->stages.items[i].reads.items);
        free(fitted->stages.items[i].writes.items);
    }
    for (size_t i = 0; i < fitted->made.count; i++)
        free((hr_field_spec *)fitted->made.items[i]);
    free(fitted->made.items);
    free(fitted->stages.items);
    free(fitted->kept.items);
    free(fitted);
}
