/* The input again, with the result's classes, colours and other fields. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "formats/las/rewrite.h"
#include "formats/las/write.h"
#include "lidar/source.h"
#include "lidar/stored_points.h"

/* A 3 × 3 matrix passes; long lists, such as of neighbours, do not. */
enum { MOST_VALUES_PER_FIELD = 9 };

typedef struct {
    hr_result_reader *result;
    const hr_stored_field *classes, *ground, *noise, *rgb, *quality; /* any may be NULL */
    HR_LIST(const hr_stored_field *) others;
    HR_LIST(hr_las_extra) extras; /* one for each value of the others */
    hr_strings names;
} exporting;

static hr_type extra_type(const hr_stored_field *field)
{
    return field->spec.type == HR_F16 ? HR_F32 : field->spec.type;
}

static bool becomes_extra_bytes(const exporting *self, const hr_stored_field *field)
{
    for (const hr_field_spec *spec = hr_source_lidar.fields; spec->name; spec++)
        if (hr_equal(spec->name, field->spec.name))
            return false;
    bool is_in_class = self->classes && (field == self->ground || field == self->noise);
    return field != self->classes && field != self->rgb && !is_in_class &&
           field->spec.type != HR_TEXT && hr_spec_width(&field->spec) <= MOST_VALUES_PER_FIELD;
}

static char *name_of_value(const hr_field_spec *spec, uint32_t value)
{
    if (hr_spec_width(spec) == 1)
        return hr_copy(spec->name);
    if (hr_equal(spec->name, "normal") && value < 3)
        return hr_format("normal_%c", "xyz"[value]);
    return hr_format("%s_%u", spec->name, value);
}

static void choose_fields(const hr_export_call *call, exporting *self)
{
    *self = (exporting){.result = call->result,
                        .classes = hr_stored_numbers(call, "class", 1),
                        .ground = hr_stored_numbers(call, "ground", 1),
                        .noise = hr_stored_numbers(call, "noise", 1),
                        .rgb = hr_stored_numbers(call, "rgb", 3),
                        .quality = hr_stored_numbers(call, "rgb_quality", 1)};
    size_t count;
    const hr_stored_field *fields = hr_result_fields(call->result, &count);
    for (const hr_stored_field *field = fields; field < fields + count; field++) {
        if (!hr_equal(field->spec.table, call->table) || !becomes_extra_bytes(self, field))
            continue;
        HR_PUSH(self->others, field);
        const char *unit = field->spec.unit;
        for (uint32_t value = 0; value < hr_spec_width(&field->spec); value++) {
            char *name = name_of_value(&field->spec, value);
            HR_PUSH(self->names, name);
            HR_PUSH(self->extras,
                    (hr_las_extra){name, unit && !hr_equal(unit, "1") ? unit : "no unit",
                                   extra_type(field)});
        }
    }
}

typedef struct {
    const exporting *from;
    uint64_t first_row;
    size_t rows;
    hr_las_records *records;
    void *values; /* room for any field */
} batch;

static hr_status read_values(const batch *self, const hr_stored_field *field, hr_type type,
                             void *values, hr_error *error)
{
    return hr_result_read(self->from->result, field, self->first_row, self->rows, type, values,
                          error);
}

static hr_status set_classes(const batch *self, hr_error *error)
{
    const uint8_t *codes = self->values;
    HR_TRY(read_values(self, self->from->classes, HR_U8, self->values, error));
    for (size_t i = 0; i < self->rows; i++)
        hr_las_set_class(self->records, i, codes[i]);
    return HR_OK;
}

/* Class 2 becomes just what was found. Other points keep their classes. */
static hr_status mark_ground(const batch *self, hr_error *error)
{
    const uint8_t *ground = self->values;
    HR_TRY(read_values(self, self->from->ground, HR_U8, self->values, error));
    for (size_t i = 0; i < self->rows; i++)
        if (ground[i] || hr_las_class(self->records, i) == HR_ASPRS_GROUND)
            hr_las_set_class(self->records, i, ground[i] ? HR_ASPRS_GROUND : HR_ASPRS_OTHER);
    return HR_OK;
}

static hr_status mark_noise(const batch *self, hr_error *error)
{
    const uint8_t *noise = self->values;
    HR_TRY(read_values(self, self->from->noise, HR_U8, self->values, error));
    for (size_t i = 0; i < self->rows; i++)
        if (noise[i] && !hr_is_noise_class(hr_las_class(self->records, i)))
            hr_las_set_class(self->records, i, HR_ASPRS_NOISE);
    return HR_OK;
}

static hr_status set_colours(const batch *self, hr_error *error)
{
    float *quality = self->values;
    uint16_t *levels = (uint16_t *)(quality + self->rows);
    if (self->from->quality)
        HR_TRY(read_values(self, self->from->quality, HR_F32, quality, error));
    HR_TRY(read_values(self, self->from->rgb, HR_U16, levels, error));
    for (size_t i = 0; i < 3 * self->rows; i++)
        levels[i] *= UINT16_MAX / UINT8_MAX;
    for (size_t i = 0; i < self->rows; i++)
        if (!self->from->quality || quality[i] > 0)
            hr_las_set_colour(self->records, i, levels + 3 * i);
    return HR_OK;
}

static hr_status set_extras(const batch *self, hr_error *error)
{
    size_t extra = 0;
    for (size_t i = 0; i < self->from->others.count; i++) {
        const hr_stored_field *field = self->from->others.items[i];
        size_t size = hr_type_size(extra_type(field)), width = hr_spec_width(&field->spec);
        HR_TRY(read_values(self, field, extra_type(field), self->values, error));
        for (size_t value = 0; value < width; value++)
            hr_las_set_extra(self->records, extra++, (char *)self->values + value * size,
                             width * size);
    }
    return HR_OK;
}

static hr_status change_batch(const batch *self, hr_error *error)
{
    const exporting *from = self->from;
    if (from->classes)
        HR_TRY(set_classes(self, error));
    if (!from->classes && from->ground)
        HR_TRY(mark_ground(self, error));
    if (!from->classes && from->noise)
        HR_TRY(mark_noise(self, error));
    if (from->rgb)
        HR_TRY(set_colours(self, error));
    return set_extras(self, error);
}

static hr_status change(void *context, uint64_t first_row, size_t rows, hr_las_records *records,
                        hr_error *error)
{
    batch self = {context, first_row, rows, records,
                  hr_alloc_data(rows, MOST_VALUES_PER_FIELD * sizeof(double), error)};
    hr_status status = self.values ? change_batch(&self, error) : HR_NO_MEMORY;
    free(self.values);
    return status;
}

static hr_status copy_file(FILE *from, const char *path, hr_error *error)
{
    FILE *to = fopen(path, "wbe");
    if (!to)
        return hr_output_failed(error, "create", path);
    char bytes[BUFSIZ];
    while (!feof(from) && !ferror(from) && !ferror(to))
        (void)fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, from), to);
    bool failed = ferror(to);
    if (fclose(to) != 0 || failed)
        return hr_output_failed(error, "write", path);
    return ferror(from) ? HR_FAIL(error, HR_BAD_INPUT, "cannot read its .wdp file") : HR_OK;
}

/* Waveforms may lie in a file beside the points, which readers find by its name. */
static hr_status copy_waveforms(const hr_export_call *call, hr_error *error)
{
    char *path = hr_companion_path("{dir}/{stem}.wdp", &call->input);
    FILE *from = fopen(path, "rbe");
    hr_status status = HR_OK;
    if (from) {
        status = copy_file(from, call->file(call, ".wdp"), error);
        fclose(from);
    } else if (errno != ENOENT && errno != ENAMETOOLONG) {
        status = HR_FAIL(error, HR_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    }
    free(path);
    return status;
}

static hr_status write_laz(hr_export_call *call, hr_error *error)
{
    exporting self;
    choose_fields(call, &self);
    hr_las_changes changes = {.compressed = HR_LAZ_IS_AVAILABLE,
                              .needs_colour = self.rgb != NULL,
                              .extras = self.extras.items,
                              .extra_count = self.extras.count,
                              .pool = call->pool,
                              .change = change,
                              .context = &self};
    if (!changes.compressed)
        hr_log_warning("%s: this build has no LASzip, so the export is uncompressed LAS",
                       call->input.name);
    hr_las_file file;
    hr_status status = hr_open_exported_input(call, &file, error);
    if (status == HR_OK)
        status = hr_las_rewrite(&file, &changes,
                                call->file(call, changes.compressed ? ".laz" : ".las"), error);
    if (status == HR_OK)
        status = copy_waveforms(call, error);
    hr_las_close(&file);
    hr_strings_free(&self.names);
    free(self.extras.items);
    free((void *)self.others.items);
    return status;
}

const hr_exporter hr_exporter_laz = {
    .name = "laz",
    .summary =
        "the input's points with their new classes and colours, and other fields as extra bytes",
    .version = 1,
    .sources = (const char *const[]){"lidar", NULL},
    .needs = (const char *const[]){"?class", "?ground", "?noise", "?rgb", "?rgb_quality", NULL},
    .reads_input = true,
    .write = write_laz,
};
