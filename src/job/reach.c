#include "job/chain.h"

static double distance_read(const hr_stage *stage)
{
    return stage->margin + (stage->step->reach ? stage->step->reach(stage->options) : 0);
}

/* How far beyond a unit's own rows the stages from `first` on read the field. */
static double margin_of(const hr_pipeline *pipeline, const hr_field_spec *spec, size_t first)
{
    double margin = 0;
    for (size_t i = first; i < pipeline->stages.count; i++)
        if (hr_specs_contain(&pipeline->stages.items[i].reads, spec))
            margin = HR_MAX(margin, distance_read(&pipeline->stages.items[i]));
    return margin;
}

void hr_resolve_reach(hr_pipeline *pipeline)
{
    for (size_t i = pipeline->stages.count; i-- > 0;) {
        hr_stage *stage = &pipeline->stages.items[i];
        for (size_t j = 0; j < stage->writes.count; j++)
            stage->margin =
                HR_MAX(stage->margin, margin_of(pipeline, stage->writes.items[j], i + 1));
        pipeline->reach = HR_MAX(pipeline->reach, distance_read(stage));
    }
    const hr_source *source = pipeline->source;
    for (size_t i = 0; source->position && i < pipeline->read.count; i++)
        if (i == 0 || margin_of(pipeline, pipeline->read.items[i], 0) > 0)
            HR_PUSH(pipeline->lent, pipeline->read.items[i]);
    bool is_tiled = source->is_tiled && source->is_tiled(pipeline->source_options);
    pipeline->halo = is_tiled ? pipeline->reach : 0;
}
