#include "run/work/assembly.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/files.h"
#include "run/plan/budget.h"
#include "run/work/stages.h"

struct hr_assembly {
    const hr_pipeline *pipeline;
    hr_result_layout layout;
    atomic_uint next_part;
    char *temporary;
    hr_result_writer *writer;
    hr_attributes attributes;
    hr_bytes *summaries;
};

hr_assembly *hr_assembly_create(const hr_pipeline *pipeline, uint64_t rows)
{
    hr_assembly *assembly = HR_NEW(hr_assembly, 1);
    assembly->pipeline = pipeline;
    assembly->layout = hr_layout_of(pipeline, rows);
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
    free(assembly);
}

bool hr_assembly_awaits(const hr_assembly *assembly, uint32_t part)
{
    return assembly && atomic_load(&assembly->next_part) == part;
}

hr_attributes *hr_assembly_attributes(hr_assembly *assembly)
{
    return &assembly->attributes;
}

static hr_status finish(hr_assembly *assembly, hr_error *error)
{
    HR_LIST(hr_result_summary) summaries = {0};
    for (size_t i = 0; i < assembly->pipeline->stages.count; i++) {
        const hr_step *step = assembly->pipeline->stages.items[i].step;
        if (step->scope == HR_SCOPE_PIPELINE)
            HR_PUSH(summaries, (hr_result_summary){step->name, assembly->summaries[i]});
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

hr_status hr_assembly_end_part(hr_assembly *assembly, const hr_part *part, hr_error *error)
{
    HR_TRY(hr_merge_summaries(assembly->pipeline, assembly->summaries, part->summaries, error));
    if (part->piece.part + 1 == part->piece.parts)
        return finish(assembly, error);
    atomic_fetch_add(&assembly->next_part, 1);
    return HR_OK;
}

hr_status hr_assembly_publish(const hr_assembly *assembly, const char *path, hr_error *error)
{
    return hr_publish_file(assembly->temporary, path, error);
}
