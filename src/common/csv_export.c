/* `csv`: a file for each table, with a column for each value of its scalar and short fields. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text_output.h"
#include "job/exporter.h"

enum { MOST_WIDTH = 64, BATCH_VALUES = 1 << 19, PIECE_ROWS = 1024 };

/* It is stored only so that buildings can be joined again. */
#define WORKING_TABLE "building_points"

static const struct {
    const char *field, *headings[4];
} known_components[] = {
    {"xyz", {"x", "y", "z"}},
    {"normal", {"normal_x", "normal_y", "normal_z"}},
    {"box", {"box_x1", "box_y1", "box_x2", "box_y2"}},
    {"size", {"size_height", "size_width"}},
};

typedef struct {
    char *name;
    hr_type type; /* as it is read */
    uint32_t width;
    const char *const *names;
    size_t name_count;
    const void *values;
    hr_bytes room;
    /* For a row number: the field of the main table that is shown in its place, read whole. */
    const char *shows;
    hr_type shown_type;
    void *shown;
    uint64_t shown_rows;
} column;

typedef struct {
    char *table;
    HR_LIST(column) columns;
    size_t width;
    hr_text_file file;
    size_t rows; /* in hand */
    HR_LIST(hr_bytes) pieces;
} sheet;

typedef HR_LIST(sheet) sheet_list;

static hr_type type_to_read(hr_type stored)
{
    if (stored == HR_F16)
        return HR_F32;
    return stored <= HR_I32 ? HR_I64 : stored;
}

static void put_heading(hr_bytes *out, const column *own, uint32_t component)
{
    char *heading = own->shows && own->shown_type != HR_TEXT
                        ? hr_format("%s_%s", own->name, own->shows)
                    : own->width == 1 ? hr_copy(own->name)
                                      : hr_format("%s_%u", own->name, component);
    const char *chosen = heading;
    for (size_t i = 0; i < HR_COUNT_OF(known_components); i++) {
        const char *const *headings = known_components[i].headings;
        bool fits = own->width == 4
                        ? headings[3] != NULL
                        : own->width < 4 && headings[own->width - 1] && !headings[own->width];
        if (fits && hr_equal(known_components[i].field, own->name))
            chosen = headings[component];
    }
    hr_put_csv_text(out, chosen);
    free(heading);
}

static void put_value(hr_bytes *out, hr_type type, const void *values, size_t at)
{
    if (type == HR_TEXT)
        hr_put_csv_text(out, ((const char *const *)values)[at]);
    else if (type == HR_I64)
        hr_put_signed(out, ((const int64_t *)values)[at]);
    else if (type == HR_U64)
        hr_put_unsigned(out, ((const uint64_t *)values)[at]);
    else if (type == HR_F32 && !isnan(((const float *)values)[at]))
        hr_put_float(out, ((const float *)values)[at]);
    else if (type == HR_F64 && !isnan(((const double *)values)[at]))
        hr_put_double(out, ((const double *)values)[at]);
}

static void put_cell(hr_bytes *out, const column *own, size_t at)
{
    uint64_t number = own->type == HR_I64 ? ((const uint64_t *)own->values)[at] : UINT64_MAX;
    if (own->shown_type == HR_TEXT)
        put_value(out, HR_TEXT, own->values, 0);
    else if (own->shows && number < own->shown_rows)
        put_value(out, own->shown_type, own->shown, number);
    else if (number < own->name_count)
        hr_put_csv_text(out, own->names[number]);
    else if (!own->shows)
        put_value(out, own->type, own->values, at);
}

static void format_piece(void *context, size_t piece)
{
    sheet *self = context;
    hr_bytes out = self->pieces.items[piece]; /* a copy, as threads share the list's cache lines */
    for (size_t row = piece * PIECE_ROWS; row < HR_MIN(self->rows, (piece + 1) * PIECE_ROWS);
         row++) {
        size_t start = out.count;
        for (size_t i = 0; i < self->columns.count; i++) {
            const column *own = &self->columns.items[i];
            for (size_t at = row * own->width; at < (row + 1) * own->width; at++) {
                put_cell(&out, own, at);
                HR_PUSH(out, ',');
            }
        }
        /* Readers skip a blank line. */
        out.count--;
        hr_put_words(&out, out.count == start ? "\"\"\n" : "\n");
    }
    self->pieces.items[piece] = out;
}

static hr_status read_column(const hr_export_call *call, const sheet *self, column *own,
                             uint64_t first, hr_error *error)
{
    bool is_image = own->shown_type == HR_TEXT;
    const hr_stored_field *field = is_image ? hr_result_find(call->result, call->table, own->shows)
                                            : hr_result_find(call->result, self->table, own->name);
    if (!field || hr_spec_width(&field->spec) != own->width)
        return HR_FAIL(error, HR_BAD_INPUT, "its field '%s' is unlike that of the images before",
                       own->name);
    own->names = field->spec.names;
    for (own->name_count = 0; own->names && own->names[own->name_count];)
        own->name_count++;
    size_t size = self->rows * own->width * hr_type_size(own->type);
    own->values = own->room.items = hr_grow(own->room.items, &own->room.capacity, size, 1);
    return hr_result_read(call->result, field, is_image ? call->row : first,
                          is_image ? 1 : self->rows, own->type, own->room.items, error);
}

static hr_status write_rows(const hr_export_call *call, sheet *self, hr_row_range range,
                            hr_error *error)
{
    /* A power of two, as the rows of a compressed chunk are. */
    size_t batch = 1;
    while (2 * batch * self->width <= BATCH_VALUES)
        batch *= 2;
    for (uint64_t done = 0; done < range.count; done += batch) {
        self->rows = HR_MIN(batch, range.count - done);
        for (size_t i = 0; i < self->columns.count; i++)
            HR_TRY(read_column(call, self, &self->columns.items[i], range.first + done, error));
        size_t pieces = HR_DIVIDE_UP(self->rows, PIECE_ROWS);
        while (self->pieces.count < pieces)
            HR_PUSH(self->pieces, (hr_bytes){0});
        hr_parallel_for(pieces > 1 ? call->pool : NULL, pieces, format_piece, self);
        for (size_t i = 0; i < pieces; i++)
            HR_TRY(hr_text_file_write(&self->file, &self->pieces.items[i], error));
    }
    return HR_OK;
}

static column *add_column(sheet *self, const hr_field_spec *spec)
{
    HR_PUSH(self->columns, (column){.name = hr_copy(spec->name),
                                    .type = type_to_read(spec->type),
                                    .width = hr_spec_width(spec)});
    self->width += hr_spec_width(spec);
    return &self->columns.items[self->columns.count - 1];
}

/* A row number alone says little, least of all where frames were sampled. */
static hr_status add_shown(const hr_export_call *call, sheet *self, const hr_field_spec *spec,
                           const char *name, hr_error *error)
{
    const hr_stored_field *field = hr_result_find(call->result, call->table, name);
    if (!field || field->spec.type == HR_TEXT || hr_spec_width(&field->spec) != 1)
        return HR_OK;
    column *own = add_column(self, spec);
    own->shows = name;
    own->shown_type = type_to_read(field->spec.type);
    own->shown_rows = field->rows;
    own->shown = hr_alloc_data(field->rows, hr_type_size(own->shown_type), error);
    if (!own->shown)
        return HR_NO_MEMORY;
    return hr_result_read(call->result, field, 0, field->rows, own->shown_type, own->shown, error);
}

static hr_status add_field(const hr_export_call *call, sheet_list *sheets,
                           const hr_field_spec *spec, hr_error *error)
{
    if (hr_spec_width(spec) > MOST_WIDTH || hr_equal(spec->table, HR_RASTERS) ||
        hr_equal(spec->table, WORKING_TABLE))
        return HR_OK;
    size_t at = 0;
    while (at < sheets->count && !hr_equal(sheets->items[at].table, spec->table))
        at++;
    if (at == sheets->count)
        HR_PUSH(*sheets, (sheet){.table = hr_copy(spec->table)});
    column *own = add_column(&sheets->items[at], spec);
    if (!spec->is_row_number || own->width != 1)
        return HR_OK;
    if (call->next_image) {
        own->shows = "path";
        own->type = own->shown_type = HR_TEXT;
        return HR_OK;
    }
    HR_TRY(add_shown(call, &sheets->items[at], spec, "index", error));
    return add_shown(call, &sheets->items[at], spec, "time", error);
}

static hr_status open_sheet(const hr_export_call *call, sheet *self, hr_error *error)
{
    char *suffix = call->next_image                     ? hr_format("%s.csv", self->table)
                   : hr_equal(self->table, call->table) ? hr_copy(".csv")
                                                        : hr_format(".%s.csv", self->table);
    hr_status status = hr_text_file_open(&self->file, call->file(call, suffix), error);
    free(suffix);
    HR_TRY(status);
    hr_bytes line = {0};
    for (size_t i = 0; i < self->columns.count; i++) {
        for (uint32_t component = 0; component < self->columns.items[i].width; component++) {
            hr_put_words(&line, i + component > 0 ? "," : "");
            put_heading(&line, &self->columns.items[i], component);
        }
    }
    hr_put_words(&line, "\n");
    status = hr_text_file_write(&self->file, &line, error);
    free(line.items);
    return status;
}

static hr_status open_sheets(const hr_export_call *call, sheet_list *sheets, hr_error *error)
{
    size_t count;
    const hr_stored_field *fields = hr_result_fields(call->result, &count);
    for (size_t i = 0; i < count; i++)
        HR_TRY(add_field(call, sheets, &fields[i].spec, error));
    if (sheets->count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no field of up to %d values a row", MOST_WIDTH);
    for (size_t i = 0; i < sheets->count; i++)
        HR_TRY(open_sheet(call, &sheets->items[i], error));
    return HR_OK;
}

static hr_status write_result(hr_export_call *call, sheet_list *sheets, hr_error *error)
{
    HR_TRY(open_sheets(call, sheets, error));
    for (sheet *self = sheets->items; self < sheets->items + sheets->count; self++) {
        uint64_t rows = hr_result_find(call->result, self->table, self->columns.items->name)->rows;
        HR_TRY(write_rows(call, self, (hr_row_range){0, rows}, error));
    }
    return HR_OK;
}

static hr_status write_images(hr_export_call *call, sheet_list *sheets, hr_error *error)
{
    HR_TRY(call->next_image(call, error));
    if (call->result)
        HR_TRY(open_sheets(call, sheets, error));
    while (call->result) {
        for (size_t i = 0; i < sheets->count; i++) {
            hr_row_range range;
            HR_TRY(hr_result_rows_of(call->result, sheets->items[i].table, call->table, call->row,
                                     &range, error));
            HR_TRY(write_rows(call, &sheets->items[i], range, error));
        }
        HR_TRY(call->next_image(call, error));
    }
    return HR_OK;
}

static void free_sheet(sheet *self)
{
    for (size_t i = 0; i < self->columns.count; i++) {
        free(self->columns.items[i].name);
        free(self->columns.items[i].room.items);
        free(self->columns.items[i].shown);
    }
    for (size_t i = 0; i < self->pieces.count; i++)
        free(self->pieces.items[i].items);
    free(self->pieces.items);
    free(self->columns.items);
    free(self->table);
}

static hr_status write_csv(hr_export_call *call, hr_error *error)
{
    sheet_list sheets = {0};
    hr_status status =
        call->next_image ? write_images(call, &sheets, error) : write_result(call, &sheets, error);
    for (size_t i = 0; i < sheets.count; i++) {
        status = hr_text_file_close(&sheets.items[i].file, status, error);
        free_sheet(&sheets.items[i]);
    }
    free(sheets.items);
    return status;
}

const hr_exporter hr_exporter_csv = {
    .name = "csv",
    .summary = "each table as comma-separated text",
    .version = 1,
    .sources = (const char *const[]){"lidar", "images", "video", "frames", "bag", "csv", NULL},
    .needs = (const char *const[]){NULL},
    .write = write_csv,
};
