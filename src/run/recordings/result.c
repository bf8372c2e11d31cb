/* Writing a recording's result. */
#include <inttypes.h>
#include <stdlib.h>

#include "run/plan/budget.h"
#include "run/recordings/finish.h"
#include "run/recordings/wide_file.h"

enum { STRETCH_BYTES = 32 << 20, LONG_ROW_BYTES = 256 << 10 };

typedef struct {
    const hr_finishing *finishing;
    hr_recording *recording;
    hr_pool *pool;
    hr_result_writer *file;
    hr_wide_file wide; /* closed if there are no such fields, or the earlier result has them */
} writing;

static hr_status write_field(const writing *self, const hr_field_spec *spec, hr_error *error)
{
    hr_recording *recording = self->recording;
    const hr_table *table =
        spec->table ? hr_side_table_of(&recording->sides, spec->table) : &recording->columns.table;
    const hr_field *field = hr_table_find(table, spec->name);
    size_t row_bytes = hr_spec_row_bytes(spec), stretch = STRETCH_BYTES / row_bytes + 1;
    for (size_t first = 0; field && first < table->rows; first += stretch) {
        HR_TRY(hr_result_append_field(self->file, spec, (char *)field->host + first * row_bytes,
                                      HR_MIN(stretch, table->rows - first), self->pool, error));
        hr_columns_shed(&recording->columns);
    }
    return HR_OK;
}

static hr_status add_listed_rows(const writing *self, uint64_t id, size_t field,
                                 const hr_row_place *places, size_t rows, void *row,
                                 hr_error *error)
{
    for (size_t i = 0; i < rows; i++) {
        if (!hr_wide_take(&self->wide, field, places[i], row))
            return hr_lose_part(self->recording, id, error);
        if (!self->recording->report.lost_work)
            HR_TRY(hr_result_append_stored(self->file, self->wide.layout.fields->items[field], row,
                                           places[i].offset, self->pool, error));
    }
    return HR_OK;
}

/* The part's columns are the wide fields, in their order. */
static hr_status add_part(const writing *self, uint64_t id, hr_part_file *part, void *row,
                          hr_error *error)
{
    hr_status status = HR_OK;
    while (part->bytes_left > 0 && status == HR_OK) {
        size_t field, rows;
        if (!hr_part_next(part, &field, &rows) || field >= self->wide.layout.fields->count)
            return hr_lose_part(self->recording, id, error);
        hr_row_place *places = HR_NEW(hr_row_place, rows);
        status = hr_part_take(part, places, rows * sizeof *places)
                     ? add_listed_rows(self, id, field, places, rows, row, error)
                     : hr_lose_part(self->recording, id, error);
        free(places);
    }
    return status;
}

/* After a lost part the rest are only checked, so that all that are lost are made again at once. */
static hr_status add_wide_from_parts(const writing *self, hr_error *error)
{
    hr_recording *recording = self->recording;
    void *row = hr_alloc_data(self->wide.slot_bytes, 1, error);
    hr_status status = row ? HR_OK : HR_NO_MEMORY;
    for (size_t i = 0;
         i < recording->item.parts && (status == HR_OK || recording->report.lost_work); i++) {
        hr_part_file part;
        status = hr_open_part_of(recording, recording->parts[i], HR_WIDE, &part)
                     ? add_part(self, recording->parts[i], &part, row, error)
                     : hr_lose_part(recording, recording->parts[i], error);
        hr_part_close(&part);
        hr_task_moves_on(self->finishing->task, &recording->label);
    }
    free(row);
    return recording->report.lost_work ? HR_BAD_INPUT : status;
}

/* Verified first, as a copy would give damaged values a good checksum. */
static hr_status copy_wide_from_result(const writing *self, hr_error *error)
{
    const hr_field_specs *wide = &self->finishing->stored.of[HR_WIDE];
    hr_recording *recording = self->recording;
    hr_result_reader *earlier = NULL;
    hr_status status = hr_result_verify(recording->result_path, error);
    if (status == HR_OK)
        status = hr_result_open(recording->result_path, &earlier, error);
    for (size_t i = 0; i < wide->count && status == HR_OK; i++)
        status = hr_result_copy_field(self->file, wide->items[i], earlier, 0,
                                      recording->columns.table.rows, self->pool, error);
    hr_result_close(earlier);
    recording->report.lost_work = status == HR_BAD_INPUT;
    return status;
}

static void add_hashes(hr_attributes *attributes, const char *name, const uint64_t *hashes,
                       int count)
{
    char *text = hr_format("%016" PRIx64, hashes[0]);
    for (int i = 1; i < count; i++) {
        char *longer = hr_format("%s %016" PRIx64, text, hashes[i]);
        free(text);
        text = longer;
    }
    hr_attributes_add(attributes, name, text);
    free(text);
}

static hr_attributes describe(const hr_finishing *finishing, const hr_recording *recording)
{
    hr_attributes attributes = {0};
    bool used_device = recording->used_device || finishing->stepper.figures.used_device;
    char *entry = hr_entry_text(recording->item.key, hr_box_empty());
    hr_attributes_add(&attributes, "source", recording->input.name);
    hr_attributes_add(&attributes, "options", finishing->pipeline->recipe);
    hr_attributes_add(&attributes, "device", used_device ? "cuda" : "cpu");
    hr_attributes_add(&attributes, HR_ENTRY_ATTRIBUTE, entry);
    free(entry);
    add_hashes(&attributes, HR_DECODING_ATTRIBUTE, &recording->item.decoding.key, 1);
    if (finishing->pipeline->levels > 0)
        add_hashes(&attributes, HR_OUTCOMES_ATTRIBUTE, finishing->outcome_hashes,
                   finishing->pipeline->levels);
    for (size_t i = 0; i < finishing->pipeline->stages.count; i++) {
        const hr_stage *stage = &finishing->pipeline->stages.items[i];
        if (stage->step->describe)
            stage->step->describe(stage->options, &finishing->outcomes[i], &attributes);
    }
    if (*recording->damage)
        hr_attributes_add(&attributes, "partial", recording->damage);
    hr_cursor cursor = hr_cursor_over(&recording->description);
    hr_take_text(&cursor);
    while (cursor.left > 0) {
        const char *name = hr_take_text(&cursor);
        hr_attributes_add(&attributes, name, hr_take_text(&cursor));
    }
    return attributes;
}

static hr_status finish(writing *self, hr_error *error)
{
    const hr_pipeline *pipeline = self->finishing->pipeline;
    HR_LIST(hr_result_summary) summaries = {0};
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].scope == HR_SCOPE_PIPELINE)
            HR_PUSH(summaries, (hr_result_summary){pipeline->stages.items[i].label,
                                                   self->recording->summaries[i]});
    hr_attributes attributes = describe(self->finishing, self->recording);
    hr_status status =
        hr_result_finish(self->file, &attributes, summaries.items, summaries.count, error);
    self->file = NULL;
    hr_attributes_free(&attributes);
    free(summaries.items);
    return status;
}

static bool has_long_rows(const hr_field_specs *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        if (hr_spec_row_bytes(fields->items[i]) >= LONG_ROW_BYTES)
            return true;
    return false;
}

/* Long rows stay where they lie in the wide file, or else go past the cache. For either they must
 * be stored one by one, as in a table of unknown length. */
static hr_status create(writing *self, const hr_field_specs *fields, hr_error *error)
{
    hr_recording *recording = self->recording;
    hr_result_layout layout = hr_layout_of(self->finishing->pipeline, HR_ROWS_UNKNOWN);
    layout.fields = fields;
    if (self->wide.path && hr_wide_becomes_result(&self->wide)) {
        layout.adopted_bytes = self->wide.bytes;
        free(recording->temporary);
        recording->temporary = hr_copy(self->wide.path);
    } else if (has_long_rows(fields)) {
        layout.bypasses_cache = true;
    } else {
        layout.rows = recording->columns.table.rows;
    }
    return hr_result_create(recording->temporary, &layout, &self->file, error);
}

static hr_status write_all(writing *self, const hr_field_specs *fields, hr_error *error)
{
    hr_recording *recording = self->recording;
    const hr_field_specs *wide = &self->finishing->stored.of[HR_WIDE];
    if (wide->count > 0 && !recording->item.wide_in_result &&
        hr_wide_open(&self->wide, recording->folder, self->finishing->pipeline, wide,
                     recording->item.decoding, false, error) != HR_OK)
        return hr_lose_part(recording, recording->parts[0], error);
    HR_TRY(create(self, fields, error));
    for (size_t i = 0; i < fields->count; i++)
        HR_TRY(write_field(self, fields->items[i], error));
    if (wide->count > 0)
        HR_TRY((self->wide.path ? add_wide_from_parts : copy_wide_from_result)(self, error));
    return finish(self, error);
}

hr_status hr_write_recording(const hr_finishing *self, hr_recording *recording, hr_error *error)
{
    const hr_field_specs *kept = &self->pipeline->kept;
    hr_field_specs fields = {0};
    size_t of_source = 0;
    for (; of_source < kept->count &&
           hr_specs_contain(&self->pipeline->decoded, kept->items[of_source]);
         of_source++)
        HR_PUSH(fields, kept->items[of_source]);
    for (size_t i = 0; i < recording->other_fields.count; i++)
        HR_PUSH(fields, recording->other_fields.items[i]);
    for (size_t i = of_source; i < kept->count; i++)
        HR_PUSH(fields, kept->items[i]);
    writing state = {self, recording, .pool = self->task->workshop->pool};
    hr_status status = write_all(&state, &fields, error);
    hr_result_abandon(state.file);
    hr_error nothing_written;
    (void)hr_wide_close(&state.wide, &nothing_written);
    free(fields.items);
    return status;
}
