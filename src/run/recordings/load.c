/* From a recording's stored parts to whole columns and side tables. */
#include <stdlib.h>
#include <unistd.h>

#include "run/recordings/finish.h"

/* Beyond this, going through a file costs little beside the work. */
static const uint64_t MOST_RESIDENT_BYTES = 64 << 20;

hr_status hr_lose_part(hr_recording *recording, uint64_t id, hr_error *error)
{
    for (int kind = 0; kind < HR_PART_KINDS; kind++) {
        char *path = hr_part_path(recording->folder, id, (hr_part_kind)kind);
        unlink(path);
        free(path);
    }
    recording->report.lost_work = true;
    return HR_FAIL(error, HR_BAD_INPUT, "what was stored of it in %s keeps getting damaged",
                   recording->folder);
}

bool hr_open_part_of(const hr_recording *recording, uint64_t id, hr_part_kind kind,
                     hr_part_file *part)
{
    char *path = hr_part_path(recording->folder, id, kind);
    bool opened = hr_part_open(part, path);
    free(path);
    return opened;
}

static const hr_field_spec *find_spec(const hr_field_specs *specs, const hr_part_column *column)
{
    for (size_t i = 0; i < specs->count; i++)
        if (hr_equal(specs->items[i]->name, column->name) &&
            hr_equal(specs->items[i]->table ? specs->items[i]->table : "", column->table))
            return specs->items[i];
    return NULL;
}

static void note_other_field(const hr_finishing *self, hr_recording *recording,
                             const hr_part_column *column)
{
    const hr_field_spec *any = self->pipeline->source->other_fields;
    if (!any || !self->is_final || *column->table ||
        find_spec(&self->stored.of[HR_SMALL], column) ||
        find_spec(&recording->other_fields, column) ||
        hr_written_spec(self->pipeline, "", column->name))
        return;
    hr_field_spec *spec = HR_NEW(hr_field_spec, 1);
    *spec = *any;
    spec->name = hr_copy(column->name);
    HR_PUSH(recording->other_fields, spec);
}

static void count_rows(const hr_finishing *self, hr_recording *recording, const hr_part_file *part)
{
    recording->used_device |= part->used_device;
    if (!*recording->damage && *part->damage) {
        free(recording->damage);
        recording->damage = hr_copy(part->damage);
    }
    const char *counted = "";
    for (const hr_part_column *column = part->columns.items;
         column < part->columns.items + part->columns.count; column++) {
        const hr_field_spec *spec = find_spec(&self->stored.of[HR_SMALL], column);
        note_other_field(self, recording, column);
        if (spec && spec->table && !hr_equal(spec->table, counted)) {
            counted = spec->table;
            hr_side_table_of(&recording->sides, spec->table)->rows += column->rows;
        }
    }
}

/* A pass that only gathers summaries leaves the other columns on disk. */
static bool is_needed(const hr_finishing *self, const hr_field_spec *spec)
{
    bool is_read = self->is_final;
    for (size_t i = 0; i < self->duties.count && !is_read; i++) {
        const hr_stage *stage = &self->pipeline->stages.items[self->duties.items[i].stage];
        is_read = hr_specs_contain(&stage->reads, spec);
    }
    return is_read;
}

static hr_status make_room(const hr_finishing *self, hr_recording *recording, size_t rows,
                           hr_error *error)
{
    hr_field_specs specs = {0};
    hr_status status = HR_OK;
    for (size_t i = 0; i < self->stored.of[HR_SMALL].count; i++) {
        const hr_field_spec *spec = self->stored.of[HR_SMALL].items[i];
        if (!spec->table && is_needed(self, spec))
            HR_PUSH(specs, spec);
        else if (spec->table && !hr_table_add(hr_side_table_of(&recording->sides, spec->table),
                                              spec->name, spec->type, hr_spec_width(spec), error))
            status = HR_NO_MEMORY;
    }
    for (size_t i = 0; i < recording->other_fields.count; i++)
        HR_PUSH(specs, recording->other_fields.items[i]);
    for (const hr_duty *duty = self->duties.items; duty < self->duties.items + self->duties.count;
         duty++) {
        const hr_field_specs *writes = &self->pipeline->stages.items[duty->stage].writes;
        for (size_t i = 0; duty->run && i < writes->count; i++)
            if (!writes->items[i]->table)
                HR_PUSH(specs, writes->items[i]);
    }
    const hr_workshop *workshop = self->task->workshop;
    uint64_t share = workshop->share.memory / (uint64_t)workshop->share.threads / 2;
    if (status == HR_OK)
        status = hr_columns_make(&recording->columns, &specs, rows,
                                 HR_MIN(share, MOST_RESIDENT_BYTES), workshop->scratch, error);
    free(specs.items);
    return status;
}

/* How far the tables have been filled by the parts before. */
typedef struct {
    size_t rows;
    size_t *side_rows; /* for each of the recording's side tables */
} filling;

/* Where the column's first row in this part goes; NULL if it is not needed. */
static char *place_of(const hr_recording *recording, const filling *filled,
                      const hr_part_column *column)
{
    const hr_table *table = *column->table ? NULL : &recording->columns.table;
    size_t first = filled->rows;
    for (size_t i = 0; !table && i < recording->sides.count; i++) {
        if (hr_equal(recording->sides.items[i].name, column->table)) {
            table = &recording->sides.items[i].table;
            first = filled->side_rows[i];
        }
    }
    const hr_field *field = table ? hr_table_find(table, column->name) : NULL;
    bool fits = field && hr_field_row_bytes(field) == column->row_bytes &&
                first + column->rows <= table->rows;
    return fits ? (char *)field->host + first * column->row_bytes : NULL;
}

static bool take_pieces(const hr_finishing *self, hr_recording *recording, hr_part_file *part,
                        char **places, int64_t first_row)
{
    while (part->bytes_left > 0) {
        size_t number, rows;
        if (!hr_part_next(part, &number, &rows))
            return false;
        const hr_part_column *column = &part->columns.items[number];
        size_t bytes = rows * column->row_bytes;
        if (!(places[number] ? hr_part_take(part, places[number], bytes)
                             : hr_part_skip(part, bytes)))
            return false;
        const hr_field_spec *spec =
            *column->table ? find_spec(&self->stored.of[HR_SMALL], column) : NULL;
        for (size_t row = 0; places[number] && spec && spec->is_row_number && row < rows; row++)
            ((int64_t *)places[number])[row] += first_row;
        places[number] = places[number] ? places[number] + bytes : NULL;
        hr_columns_shed(&recording->columns);
    }
    return true;
}

static bool load_part(const hr_finishing *self, hr_recording *recording, hr_part_file *part,
                      filling *filled)
{
    char **places = HR_NEW(char *, part->columns.count);
    for (size_t i = 0; i < part->columns.count; i++)
        places[i] = place_of(recording, filled, &part->columns.items[i]);
    for (size_t side = 0; side < recording->sides.count; side++) {
        size_t rows = 0;
        for (size_t i = 0; i < part->columns.count; i++)
            if (hr_equal(part->columns.items[i].table, recording->sides.items[side].name))
                rows = part->columns.items[i].rows;
        filled->side_rows[side] += rows;
    }
    bool whole = take_pieces(self, recording, part, places, (int64_t)filled->rows);
    filled->rows += part->rows;
    free(places);
    return whole;
}

hr_status hr_load_recording(const hr_finishing *self, hr_recording *recording, hr_error *error)
{
    hr_status status = HR_OK;
    size_t rows = 0;
    hr_part_file part;
    for (size_t i = 0; i < recording->item.parts; i++) {
        if (hr_open_part_of(recording, recording->parts[i], HR_SMALL, &part))
            count_rows(self, recording, &part);
        else
            status = hr_lose_part(recording, recording->parts[i], error);
        rows += part.rows;
        hr_part_close(&part);
    }
    HR_TRY(status);
    HR_TRY(make_room(self, recording, rows, error));
    filling filled = {.side_rows = HR_NEW(size_t, recording->sides.count)};
    for (size_t i = 0; i < recording->item.parts; i++) {
        if (!hr_open_part_of(recording, recording->parts[i], HR_SMALL, &part) ||
            !load_part(self, recording, &part, &filled))
            status = hr_lose_part(recording, recording->parts[i], error);
        hr_part_close(&part);
    }
    free(filled.side_rows);
    return status;
}
