#include "run/work/assembly.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "run/folder/layout.h"
#include "run/plan/budget.h"
#include "run/work/rows.h"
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

static char *unfinished_path(const hr_part *part, const char *extension)
{
    char name[64];
    snprintf(name, sizeof name, "parts/%016" PRIx64 "-%" PRIu32 ".%s", part->token,
             part->piece.unit, extension);
    return hr_private_path(part->output, name);
}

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
        assembly->temporary = unfinished_path(part, "tmp");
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

/* A stash is each stage's summary with its size in front, then the kept fields. */

static bool write_stash(FILE *file, const hr_part *part, const hr_table *rows)
{
    for (size_t i = 0; i < part->pipeline->stages.count; i++) {
        const hr_bytes *summary = &part->summaries[i];
        fwrite(&summary->count, sizeof summary->count, 1, file);
        if (summary->count > 0)
            fwrite(summary->items, 1, summary->count, file);
    }
    return fflush(file) == 0 && !ferror(file) &&
           hr_write_rows(fileno(file), ftello(file), rows, &part->pipeline->kept);
}

static bool read_stash(FILE *file, const hr_part *part, const hr_table *rows)
{
    errno = EIO;
    for (size_t i = 0; i < part->pipeline->stages.count; i++) {
        hr_bytes *summary = &part->summaries[i];
        if (fread(&summary->count, sizeof summary->count, 1, file) != 1)
            return false;
        summary->items = hr_grow(NULL, &summary->capacity, summary->count, 1);
        if (fread(summary->items, 1, summary->count, file) != summary->count)
            return false;
    }
    return hr_read_rows(fileno(file), ftello(file), rows, &part->pipeline->kept);
}

hr_status hr_part_stash(const hr_part *part, const hr_table *rows, hr_error *error)
{
    char *path = unfinished_path(part, "part");
    FILE *file = fopen(path, "wbe");
    hr_status status =
        file && write_stash(file, part, rows) ? HR_OK : hr_output_failed(error, "write", path);
    if (file && fclose(file) != 0 && status == HR_OK)
        status = hr_output_failed(error, "write", path);
    free(path);
    return status;
}

hr_status hr_part_unstash(const hr_part *part, hr_table *rows, hr_error *error)
{
    rows->rows = part->piece.rows;
    HR_TRY(hr_table_add_all(rows, &part->pipeline->kept, error));
    char *path = unfinished_path(part, "part");
    FILE *file = fopen(path, "rbe");
    hr_status status =
        file && read_stash(file, part, rows) ? HR_OK : hr_output_failed(error, "read back", path);
    if (file)
        fclose(file);
    unlink(path);
    free(path);
    return status;
}
