#include "job/reach.h"

#include "job/chain.h"

/* Regions get their rows as borders, which only a pipeline with a reach has. */
static const double LEAST_REACH_BY_AREA = 1e-3;

const hr_field_spec hr_picked_field = {
    .name = "seen from afar", .type = HR_U8, .keeping = HR_NEVER_KEPT};

bool hr_runs_on_loading(const hr_stage *stage)
{
    const hr_tile_step *tile = stage->step->tile;
    return tile && tile->needs_whole_input && tile->needs_whole_input(stage->options);
}

double hr_distance_read(const hr_stage *stage)
{
    if (hr_runs_on_loading(stage))
        return 0;
    return stage->margin + (stage->step->reach ? stage->step->reach(stage->options) : 0);
}

double hr_inner_distance(const hr_stage *stage)
{
    const hr_tile_step *tile = stage->step->tile;
    return stage->margin + (tile && tile->inner_reach ? tile->inner_reach(stage->options) : 0);
}

double hr_wide_reach(const hr_stage *stage)
{
    const hr_tile_step *tile = stage->step->tile;
    return tile && tile->wide_reach ? tile->wide_reach(stage->options) : 0;
}

double hr_raster_cell(const hr_stage *stage)
{
    for (size_t i = 0; stage->step->tile && i < stage->writes.count; i++)
        if (hr_is_raster(stage->writes.items[i]))
            return stage->step->tile->raster_cell(stage->options);
    return 0;
}

double hr_cell_of_raster(const hr_pipeline *pipeline, const hr_field_spec *raster)
{
    const hr_stage *stage = pipeline->stages.items;
    while (!hr_specs_contain(&stage->writes, raster))
        stage++;
    return hr_raster_cell(stage);
}

bool hr_keeps_sides(const hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->kept.count; i++)
        if (pipeline->kept.items[i]->table)
            return true;
    return false;
}

/* How far beyond a unit's own rows the stages from `first` on read the field in full. */
static double margin_of(const hr_pipeline *pipeline, const hr_field_spec *spec, size_t first)
{
    double margin = 0;
    for (size_t i = first; i < pipeline->stages.count; i++)
        if (hr_specs_contain(&pipeline->stages.items[i].reads, spec))
            margin = HR_MAX(margin, hr_distance_read(&pipeline->stages.items[i]));
    return margin;
}

static bool is_read_afar(const hr_pipeline *pipeline, const hr_field_spec *spec)
{
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        if (hr_wide_reach(stage) > 0 &&
            (spec == &hr_picked_field || hr_specs_contain(&stage->reads, spec)))
            return true;
    }
    return false;
}

/* A raster's cells reach up to their own width beyond the box that they cover. */
static void resolve_stage(hr_pipeline *pipeline, size_t index)
{
    hr_stage *stage = &pipeline->stages.items[index];
    if (hr_runs_on_loading(stage))
        return;
    stage->margin = hr_raster_cell(stage);
    for (size_t i = 0; i < stage->writes.count; i++) {
        const hr_field_spec *spec = stage->writes.items[i];
        stage->margin = HR_MAX(stage->margin, margin_of(pipeline, spec, index + 1));
        pipeline->by_area |= spec->table != NULL;
    }
    pipeline->reach = HR_MAX(pipeline->reach, hr_distance_read(stage));
    if (hr_wide_reach(stage) > 0)
        pipeline->wide_reach = HR_MAX(pipeline->wide_reach, stage->margin + hr_wide_reach(stage));
    pipeline->by_area |= hr_inner_distance(stage) > 0 || hr_wide_reach(stage) > 0;
}

/* What is made as an input is decoded travels with the source's fields. */
static void add_decoded(hr_pipeline *pipeline, const hr_field_spec *spec)
{
    HR_PUSH(pipeline->decoded, spec);
    HR_PUSH(pipeline->read, spec);
}

static void resolve_fields(hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        for (size_t j = 0; hr_runs_on_loading(stage) && j < stage->writes.count; j++)
            add_decoded(pipeline, stage->writes.items[j]);
    }
    if (pipeline->wide_reach > 0)
        add_decoded(pipeline, &hr_picked_field);
    for (size_t i = 0; i < pipeline->read.count; i++) {
        const hr_field_spec *spec = pipeline->read.items[i];
        if (i == 0 || margin_of(pipeline, spec, 0) > 0 || is_read_afar(pipeline, spec))
            HR_PUSH(pipeline->lent, spec);
    }
}

void hr_resolve_reach(hr_pipeline *pipeline)
{
    for (size_t i = pipeline->stages.count; i-- > 0;)
        resolve_stage(pipeline, i);
    const hr_source *source = pipeline->source;
    pipeline->by_area &= source->position != NULL;
    if (pipeline->by_area)
        pipeline->reach = HR_MAX(pipeline->reach, LEAST_REACH_BY_AREA);
    if (source->position)
        resolve_fields(pipeline);
    bool is_tiled = source->is_tiled && source->is_tiled(pipeline->source_options);
    pipeline->halo = is_tiled ? HR_MAX(pipeline->reach, pipeline->wide_reach) : 0;
}
