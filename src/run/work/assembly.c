#include "run/work/assembly.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "job/reach.h"
#include "run/plan/budget.h"
#include "run/rasters.h"

struct hr_assembly {
    const hr_pipeline *pipeline;
    hr_result_layout layout;
    atomic_uint next_part;
    char *temporary;
    hr_result_writer *writer;
    hr_attributes attributes;
    hr_bytes *summaries;

    /* The kept fields, with this input's own specs for rasters; the arrays follow them. */
    hr_field_specs fields;
    hr_field_spec *rasters;
    hr_window *windows;
    double metres_per_unit;
};

hr_assembly *hr_assembly_create(const hr_pipeline *pipeline, uint64_t rows)
{
    hr_assembly *assembly = HR_NEW(hr_assembly, 1);
    assembly->pipeline = pipeline;
    assembly->layout = hr_layout_of(pipeline, rows);
    assembly->layout.deflate &= !pipeline->finder; /* a draft is soon read again */
    assembly->summaries = HR_NEW(hr_bytes, pipeline->stages.count);
    return assembly;
}

void hr_assembly_destroy(hr_assembly *assembly)
{
    if (!assembly)
        return;
    hr_result_abandon(assembly->writer);
    hr_free_summaries(assembly->pipeline, assembly->summaries);
    hr_attributes_free(&assembly->attributes);
    free(assembly->temporary);
    free(assembly->fields.items);
    free(assembly->rasters);
    free(assembly->windows);
    free(assembly);
}

bool hr_assembly_awaits(const hr_assembly *assembly, uint32_t part)
{
    return assembly && atomic_load(&assembly->next_part) == part;
}

static hr_window window_of(const hr_unit_run *run, const hr_field_spec *raster)
{
    double cell = hr_cell_of_raster(run->pipeline, raster);
    hr_box box = run->input_box;
    if (!hr_raster_fits(box, run->input_rows, cell))
        hr_log_warning("%s: its points span %.0f m by %.0f m, too much for cells of %g m, so its "
                       "raster '%s' is left empty",
                       run->input.name, box.high[0] - box.low[0], box.high[1] - box.low[1], cell,
                       raster->name);
    return hr_input_window(box, run->input_rows, cell);
}

void hr_assembly_place(hr_assembly *assembly, const hr_unit_run *run)
{
    const hr_field_specs *kept = &assembly->pipeline->kept;
    assembly->rasters = HR_NEW(hr_field_spec, kept->count);
    assembly->windows = HR_NEW(hr_window, kept->count);
    assembly->metres_per_unit = run->loaded->metres_per_unit[0];
    for (size_t i = 0; i < kept->count; i++) {
        const hr_field_spec *spec = kept->items[i];
        if (hr_is_raster(spec)) {
            assembly->windows[i] = window_of(run, spec);
            assembly->rasters[i] = *spec;
            assembly->rasters[i].shape[0] = (uint32_t)HR_MAX(assembly->windows[i].width, 1);
            spec = &assembly->rasters[i];
        }
        HR_PUSH(assembly->fields, spec);
    }
    assembly->layout.fields = &assembly->fields;
}

static void describe_rasters(const hr_assembly *assembly)
{
    for (size_t i = 0; i < assembly->fields.count; i++) {
        if (!hr_is_raster(assembly->fields.items[i]))
            continue;
        hr_window window = assembly->windows[i];
        double side = window.cell / assembly->metres_per_unit;
        const double geotransform[] = {(double)window.west * side,        side, 0,
                                       (double)(window.north + 1) * side, 0,    -side};
        hr_result_describe_field(assembly->writer, assembly->fields.items[i], "geotransform",
                                 geotransform, HR_COUNT_OF(geotransform));
    }
}

hr_attributes *hr_assembly_attributes(hr_assembly *assembly)
{
    return &assembly->attributes;
}

static hr_status finish(hr_assembly *assembly, const hr_part *part, hr_pool *pool, hr_error *error)
{
    HR_TRY(
        hr_merge_sides(part, &assembly->fields, assembly->windows, assembly->writer, pool, error));
    describe_rasters(assembly);
    HR_LIST(hr_result_summary) summaries = {0};
    for (size_t i = 0; i < assembly->pipeline->stages.count; i++) {
        const hr_stage *stage = &assembly->pipeline->stages.items[i];
        if (stage->scope == HR_SCOPE_PIPELINE)
            HR_PUSH(summaries, (hr_result_summary){stage->label, assembly->summaries[i]});
    }
    hr_status status = hr_result_finish(assembly->writer, &assembly->attributes, summaries.items,
                                        summaries.count, error);
    assembly->writer = NULL;
    free(summaries.items);
    return status;
}

hr_status hr_assembly_append(hr_assembly *assembly, const hr_part *part, const hr_table *rows,
                             hr_pool *pool, hr_error *error)
{
    if (!assembly->temporary) {
        assembly->temporary = hr_unfinished_path(part, part->piece.unit, "tmp");
        HR_TRY(hr_result_create(assembly->temporary, &assembly->layout, &assembly->writer, error));
    }
    return hr_result_append(assembly->writer, rows, pool, error);
}

hr_status hr_assembly_end_part(hr_assembly *assembly, const hr_part *part, hr_pool *pool,
                               hr_error *error)
{
    HR_TRY(hr_merge_summaries(assembly->pipeline, assembly->summaries, part->summaries, error));
    if (part->piece.part + 1 == part->piece.parts)
        return finish(assembly, part, pool, error);
    atomic_fetch_add(&assembly->next_part, 1);
    return HR_OK;
}

hr_status hr_assembly_publish(const hr_assembly *assembly, const char *path, hr_error *error)
{
    return hr_publish_file(assembly->temporary, path, error);
}
