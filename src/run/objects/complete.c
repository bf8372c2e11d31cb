/* From a tile's draft and the verdicts on its pieces to its result. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "job/reach.h"
#include "run/folder/layout.h"
#include "run/objects/drafts.h"
#include "run/objects/tasks.h"
#include "run/plan/budget.h"

enum { LABELS_AT_ONCE = 1 << 21 };

/* Pieces and verdicts are both in order of their anchors. */
static hr_status take_verdicts(hr_joined_tile *tile, hr_error *error)
{
    const hr_pipeline *pipeline = tile->pipeline;
    const hr_object_pieces *pieces = &tile->linked.pieces;
    uint64_t left = tile->report.order.verdict_count;
    tile->verdicts = HR_NEW(hr_verdict, pieces->count + 1);
    for (size_t i = 0; i < pieces->count; i++) {
        const hr_object_piece *piece = &pieces->items[i];
        hr_verdict *verdict = &tile->verdicts[i];
        hr_cursor ahead = tile->task->rest;
        HR_TAKE(&ahead, *verdict);
        if (left > 0 && hr_compare_cells(verdict->anchor, piece->anchor) == 0) {
            tile->task->rest = ahead;
            left--;
            continue;
        }
        bool is_object = hr_finder_of(pipeline)->accepts(pipeline->finder->options, &piece->tally);
        int64_t id = hr_object_id(pipeline, tile->task->label.input, piece->anchor);
        *verdict = (hr_verdict){piece->anchor, is_object ? id : 0, is_object};
    }
    return left == 0 ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "its stored points have changed");
}

static void take_loans(hr_joined_tile *tile)
{
    uint64_t count = tile->report.order.loan_count;
    tile->loans = HR_NEW(hr_loan, count + 1);
    tile->lenders = HR_NEW(const char *, count + 1);
    for (uint64_t i = 0; i < count; i++) {
        HR_TAKE(&tile->task->rest, tile->loans[i]);
        tile->lenders[i] = hr_take_text(&tile->task->rest);
    }
}

/* What the draft has, as the result is to store it. */
typedef struct {
    hr_field_specs specs;
    HR_LIST(const hr_stored_field *) stored;
    hr_field_spec *rasters; /* with this tile's width */
    uint64_t rows;
} drafted_fields;

static hr_status find_drafted(const hr_joined_tile *tile, drafted_fields *fields, hr_error *error)
{
    const hr_pipeline *pipeline = tile->pipeline;
    fields->rasters = HR_NEW(hr_field_spec, pipeline->kept.count);
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        const hr_stored_field *field = hr_result_find(
            tile->stored, spec->table ? spec->table : pipeline->source->table, spec->name);
        if (!field)
            return HR_FAIL(error, HR_BAD_INPUT, "its field '%s' is missing", spec->name);
        if (hr_is_raster(spec)) {
            fields->rasters[i] = *spec;
            fields->rasters[i].shape[0] = field->spec.shape[0];
            spec = &fields->rasters[i];
        }
        HR_PUSH(fields->specs, spec);
        HR_PUSH(fields->stored, field);
    }
    for (size_t i = 0; i < pipeline->kept_of_objects.count; i++)
        HR_PUSH(fields->specs, pipeline->kept_of_objects.items[i]);
    fields->rows = tile->report.order.rows;
    return HR_OK;
}

static hr_status copy_drafted(hr_joined_tile *tile, const drafted_fields *fields, hr_error *error)
{
    for (size_t i = 0; i < fields->stored.count; i++) {
        const hr_field_spec *spec = fields->specs.items[i];
        const hr_stored_field *field = fields->stored.items[i];
        HR_TRY(hr_result_copy_field(tile->writer, spec, tile->stored, 0, field->rows,
                                    tile->task->workshop->pool, error));
        if (!hr_is_raster(spec))
            continue;
        double place[6];
        HR_TRY(hr_result_read_numbers(tile->stored, field, "geotransform", place, 6, error));
        hr_result_describe_field(tile->writer, spec, "geotransform", place, 6);
    }
    return HR_OK;
}

static hr_status write_labels(hr_joined_tile *tile, const hr_field_spec *spec, uint64_t rows,
                              hr_error *error)
{
    const int64_t *row_of = hr_table_find(&tile->members, HR_MEMBER_ROW)->host;
    int64_t *labels = hr_alloc_data(HR_MIN(rows, LABELS_AT_ONCE), sizeof *labels, error);
    hr_status status = labels ? HR_OK : HR_NO_MEMORY;
    for (uint64_t first = 0; first < rows && status == HR_OK; first += LABELS_AT_ONCE) {
        size_t count = HR_MIN(rows - first, LABELS_AT_ONCE);
        memset(labels, 0, count * sizeof *labels);
        for (size_t i = 0; i < tile->members.rows; i++)
            if ((uint64_t)row_of[i] - first < count)
                labels[(uint64_t)row_of[i] - first] = tile->verdicts[tile->linked.piece_of[i]].id;
        status = hr_result_append_field(tile->writer, spec, labels, count,
                                        tile->task->workshop->pool, error);
    }
    free(labels);
    return status;
}

static hr_attributes describe(const hr_joined_tile *tile)
{
    const hr_attributes *drafted = hr_result_attributes(tile->stored);
    hr_attributes attributes = {0};
    char *entry = hr_entry_text(tile->report.order.key, tile->report.order.box);
    hr_attributes_add(&attributes, HR_ENTRY_ATTRIBUTE, entry);
    free(entry);
    hr_attributes_add(&attributes, "options", tile->pipeline->full_recipe);
    if (tile->figures.used_device)
        hr_attributes_add(&attributes, "device", "cuda");
    if (*tile->partial)
        hr_attributes_add(&attributes, "partial", tile->partial);
    for (const hr_attribute *own = drafted->items; own < drafted->items + drafted->count; own++)
        if (!hr_equal(own->name, "partial") && !hr_attributes_find(&attributes, own->name))
            hr_attributes_add(&attributes, own->name, own->value);
    return attributes;
}

static hr_status finish(hr_joined_tile *tile, hr_error *error)
{
    const hr_pipeline *pipeline = tile->pipeline;
    hr_result_summary *summaries = HR_NEW(hr_result_summary, pipeline->stages.count);
    size_t count = 0;
    hr_status status = HR_OK;
    for (size_t i = 0; i < pipeline->stages.count && status == HR_OK; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        if (stage != pipeline->finder && stage->scope != HR_SCOPE_PIPELINE)
            continue;
        hr_result_summary *summary = &summaries[count++];
        summary->step = stage->label;
        if (stage == pipeline->finder)
            hr_put_border(&summary->bytes, pipeline, &tile->linked, &tile->others);
        else
            status = hr_result_read_summary(tile->path, stage->label, &summary->bytes, error);
    }
    hr_attributes attributes = describe(tile);
    if (status == HR_OK) {
        status = hr_result_finish(tile->writer, &attributes, summaries, count, error);
        tile->writer = NULL;
    }
    hr_attributes_free(&attributes);
    for (size_t i = 0; i < count; i++)
        free(summaries[i].bytes.items);
    free(summaries);
    return status;
}

static hr_status write_result(hr_joined_tile *tile, const drafted_fields *fields, hr_error *error)
{
    const hr_pipeline *pipeline = tile->pipeline;
    double start = hr_now();
    hr_result_layout layout = hr_layout_of(pipeline, fields->rows);
    layout.fields = &fields->specs;
    HR_TRY(hr_result_create(tile->temporary, &layout, &tile->writer, error));
    HR_TRY(copy_drafted(tile, fields, error));
    for (size_t i = 0; i < pipeline->kept_of_objects.count; i++)
        if (!pipeline->kept_of_objects.items[i]->table)
            HR_TRY(write_labels(tile, pipeline->kept_of_objects.items[i], fields->rows, error));
    tile->figures.write_seconds += hr_now() - start;
    HR_TRY(hr_write_objects(tile, error));
    if (tile->short_of_memory > 0) {
        /* No joining gives this key, so the next run tries again. */
        tile->report.order.key = hr_key_with_outcome(tile->report.order.key, HR_UNSETTLED_OUTCOME);
        if (!*tile->partial)
            tile->partial = "an object in it needs a larger --memory; the log names it";
    }
    return finish(tile, error);
}

hr_status hr_complete_tile(hr_joined_tile *tile, hr_error *error)
{
    tile->partial = hr_take_text(&tile->task->rest);
    HR_TRY(take_verdicts(tile, error));
    take_loans(tile);
    tile->temporary = hr_temporary_path(tile->output, tile->task->workshop->token,
                                        tile->report.order.record, "tmp");
    drafted_fields fields = {0};
    hr_status status = find_drafted(tile, &fields, error);
    if (status == HR_OK)
        status = write_result(tile, &fields, error);
    /* It borrows the specs. */
    hr_result_abandon(tile->writer);
    tile->writer = NULL;
    free(fields.specs.items);
    free((void *)fields.stored.items);
    free(fields.rasters);
    return status;
}
