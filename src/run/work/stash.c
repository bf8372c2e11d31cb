/* A ".part" file is each stage's summary with its size in front, then fields of the part's rows.
 * A ".region" file is its `starts`, then the outputs. */
#include "run/work/stash.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "run/folder/layout.h"
#include "run/work/rows.h"
#include "run/work/stages.h"

static const hr_field_spec REGION = {.name = "region of the row", .type = HR_U32};

char *hr_unfinished_path(const hr_part *part, uint32_t unit, const char *extension)
{
    char name[64];
    snprintf(name, sizeof name, "parts/%016" PRIx64 "-%" PRIu32 ".%s", part->token, unit,
             extension);
    return hr_private_path(part->output, name);
}

/* The kept fields that the source gives, or those that the steps do. Free its items. */
static hr_field_specs kept_fields(const hr_pipeline *pipeline, bool of_source)
{
    hr_field_specs fields = {0};
    for (size_t i = 0; i < pipeline->kept.count; i++)
        if (!pipeline->kept.items[i]->table &&
            hr_specs_contain(&pipeline->decoded, pipeline->kept.items[i]) == of_source)
            HR_PUSH(fields, pipeline->kept.items[i]);
    if (of_source)
        HR_PUSH(fields, &REGION);
    return fields;
}

static hr_status write_stash(const hr_part *part, const char *extension, const hr_bytes *head,
                             const hr_table *rows, const hr_field_specs *fields, hr_error *error)
{
    char *path = hr_unfinished_path(part, part->piece.unit, extension);
    FILE *file = fopen(path, "wbe");
    bool written = file && fwrite(head->items, 1, head->count, file) == head->count &&
                   fflush(file) == 0 &&
                   hr_write_rows(fileno(file), (off_t)head->count, rows, fields);
    hr_status status = written ? HR_OK : hr_output_failed(error, "write", path);
    if (file && fclose(file) != 0 && status == HR_OK)
        status = hr_output_failed(error, "write", path);
    free(path);
    return status;
}

static hr_status stash_fields(const hr_part *part, const hr_table *rows,
                              const hr_field_specs *fields, hr_error *error)
{
    hr_bytes head = {0};
    hr_put(&head, NULL, 0);
    for (size_t i = 0; i < part->pipeline->stages.count; i++) {
        HR_PUT(&head, part->summaries[i].count);
        hr_put(&head, part->summaries[i].items, part->summaries[i].count);
    }
    hr_status status = write_stash(part, "part", &head, rows, fields, error);
    free(head.items);
    return status;
}

static bool read_summaries(FILE *file, const hr_part *part)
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
    return true;
}

static hr_status unstash_fields(const hr_part *part, hr_table *rows, const hr_field_specs *fields,
                                hr_error *error)
{
    rows->rows = part->piece.rows;
    HR_TRY(hr_table_add_all(rows, fields, error));
    char *path = hr_unfinished_path(part, part->piece.unit, "part");
    FILE *file = fopen(path, "rbe");
    bool read = file && read_summaries(file, part) &&
                hr_read_rows(fileno(file), ftello(file), rows, fields);
    hr_status status = read ? HR_OK : hr_output_failed(error, "read back", path);
    if (file)
        fclose(file);
    unlink(path);
    free(path);
    return status;
}

hr_status hr_stash_part(const hr_part *part, const hr_table *rows, hr_error *error)
{
    return stash_fields(part, rows, &part->pipeline->kept, error);
}

hr_status hr_unstash_part(const hr_part *part, hr_table *rows, hr_error *error)
{
    return unstash_fields(part, rows, &part->pipeline->kept, error);
}

hr_status hr_stash_region(const hr_part *part, hr_table *rows, const hr_cut *cuts,
                          const hr_table *region, const uint64_t *starts, hr_error *error)
{
    uint32_t *regions = hr_table_add(rows, REGION.name, REGION.type, 1, error);
    if (!regions)
        return HR_NO_MEMORY;
    const double *positions = hr_table_find(rows, part->pipeline->source->position)->host;
    for (size_t row = 0; row < rows->rows; row++)
        regions[row] = hr_region_of(cuts, part->piece.parts, &positions[3 * row]);

    hr_field_specs own = kept_fields(part->pipeline, true),
                   outputs = kept_fields(part->pipeline, false);
    hr_bytes head = {0};
    hr_put(&head, starts, (part->piece.parts + 1) * sizeof *starts);
    hr_status status = stash_fields(part, rows, &own, error);
    if (status == HR_OK)
        status = write_stash(part, "region", &head, region, &outputs, error);
    free(head.items);
    free(outputs.items);
    free(own.items);
    return status;
}

typedef struct {
    const hr_part *part;
    const hr_field_specs *outputs;
    hr_table *rows;
    uint32_t *by_region; /* the part's rows, those of one region after another */
    size_t *starts;      /* of each region's among them */
    hr_pool *pool;
} merge;

static void sort_by_region(const merge *self)
{
    const uint32_t *regions = hr_table_find(self->rows, REGION.name)->host;
    /* Counted two places on, so that filling moves each start into its own place. */
    for (size_t row = 0; row < self->rows->rows; row++)
        self->starts[regions[row] + 2]++;
    for (uint32_t i = 0; i < self->part->piece.parts; i++)
        self->starts[i + 2] += self->starts[i + 1];
    for (size_t row = 0; row < self->rows->rows; row++)
        self->by_region[self->starts[regions[row] + 1]++] = (uint32_t)row;
}

static bool read_share(const merge *self, int file, const hr_table *share)
{
    const hr_piece *piece = &self->part->piece;
    uint64_t own[2], total;
    errno = EIO;
    if (pread(file, own, sizeof own, (off_t)(piece->part * sizeof total)) != sizeof own ||
        pread(file, &total, sizeof total, (off_t)(piece->parts * sizeof total)) != sizeof total ||
        own[1] - own[0] != share->rows)
        return false;
    uint64_t offset = (piece->parts + 1) * sizeof total;
    for (size_t i = 0; i < self->outputs->count; i++) {
        size_t row_bytes = hr_spec_row_bytes(self->outputs->items[i]);
        hr_field_specs one = {&self->outputs->items[i], 1, 1};
        if (!hr_read_rows(file, (off_t)(offset + own[0] * row_bytes), share, &one))
            return false;
        offset += total * row_bytes;
    }
    return true;
}

static hr_status merge_region(const merge *self, uint32_t region, hr_error *error)
{
    const hr_piece *piece = &self->part->piece;
    char *path = hr_unfinished_path(self->part, piece->unit - piece->part + region, "region");
    hr_table share = {.rows = self->starts[region + 1] - self->starts[region]};
    hr_status status = hr_table_add_all(&share, self->outputs, error);
    FILE *file = fopen(path, "rbe");
    if (status == HR_OK && !(file && read_share(self, fileno(file), &share)))
        status = hr_output_failed(error, "read back", path);
    for (size_t i = 0; i < share.fields.count && status == HR_OK; i++) {
        const hr_field *field = &share.fields.items[i];
        hr_scatter_rows(hr_table_find(self->rows, field->name)->host, field->host,
                        self->by_region + self->starts[region], share.rows,
                        hr_field_row_bytes(field), self->pool);
    }
    if (file)
        fclose(file);
    if (piece->part + 1 == piece->parts)
        unlink(path);
    hr_table_free(&share);
    free(path);
    return status;
}

hr_status hr_unstash_regions(const hr_part *part, hr_table *rows, hr_pool *pool, hr_error *error)
{
    hr_field_specs own = kept_fields(part->pipeline, true),
                   outputs = kept_fields(part->pipeline, false);
    merge self = {part,
                  &outputs,
                  rows,
                  hr_alloc_data(part->piece.rows, sizeof(uint32_t), error),
                  HR_NEW(size_t, part->piece.parts + 2),
                  pool};
    hr_status status = self.by_region ? unstash_fields(part, rows, &own, error) : HR_NO_MEMORY;
    if (status == HR_OK)
        status = hr_table_add_all(rows, &outputs, error);
    if (status == HR_OK)
        sort_by_region(&self);
    for (uint32_t region = 0; region < part->piece.parts && status == HR_OK; region++)
        status = merge_region(&self, region, error);
    free(self.starts);
    free(self.by_region);
    free(outputs.items);
    free(own.items);
    return status;
}
