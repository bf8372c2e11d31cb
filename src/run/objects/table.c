/* The pipeline-wide table of objects, put together from the tiles' own. */
#include <stdlib.h>

#include "base/log.h"
#include "run/folder/layout.h"
#include "run/objects/joining.h"
#include "run/objects/members.h"

typedef struct {
    HR_LIST(hr_field_spec) specs;
    hr_bytes *columns;
    hr_strings texts;
    size_t rows;
} gathering;

static hr_status add_column(gathering *self, size_t column, hr_result_reader *result, size_t *rows,
                            hr_error *error)
{
    const hr_field_spec *spec = &self->specs.items[column];
    const hr_stored_field *field = hr_result_find(result, spec->table, spec->name);
    if (!field || hr_spec_width(&field->spec) != hr_spec_width(spec) ||
        (column > 0 && field->rows != *rows))
        return HR_FAIL(error, HR_BAD_INPUT, "/%s/%s is missing", spec->table, spec->name);
    *rows = field->rows;
    void *values = hr_alloc_data(*rows, hr_spec_row_bytes(spec), error);
    hr_status status =
        values ? hr_result_read(result, field, 0, *rows, spec->type, values, error) : HR_NO_MEMORY;
    for (size_t i = 0; status == HR_OK && spec->type == HR_TEXT && i < *rows; i++) {
        HR_PUSH(self->texts, hr_copy(((const char **)values)[i]));
        ((const char **)values)[i] = self->texts.items[self->texts.count - 1];
    }
    if (status == HR_OK)
        hr_put(&self->columns[column], values, *rows * hr_spec_row_bytes(spec));
    free(values);
    return status;
}

static hr_status add_result(gathering *self, const char *path, hr_error *error)
{
    hr_result_reader *result = NULL;
    size_t rows = 0;
    hr_status status = hr_result_open(path, &result, error);
    for (size_t i = 0; self->specs.items[i].name && status == HR_OK; i++)
        status = add_column(self, i, result, &rows, error);
    self->rows += rows;
    hr_result_close(result);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    return status;
}

static int compare_ids(const void *first, const void *second, void *ids)
{
    int64_t a = ((const int64_t *)ids)[*(const uint32_t *)first];
    int64_t b = ((const int64_t *)ids)[*(const uint32_t *)second];
    return (a > b) - (a < b);
}

static hr_status sort_by_id(const gathering *self, hr_table *sorted, hr_error *error)
{
    hr_table all = {.rows = self->rows};
    for (const hr_field_spec *spec = self->specs.items; spec->name; spec++) {
        hr_field *field = hr_table_declare(&all, spec->name, spec->type, hr_spec_width(spec));
        field->host = self->columns[spec - self->specs.items].items;
        field->borrowed = true;
    }
    uint32_t *order = HR_NEW(uint32_t, self->rows + 1);
    for (uint32_t i = 0; i < self->rows; i++)
        order[i] = i;
    qsort_r(order, self->rows, sizeof *order, compare_ids, self->columns[0].items);
    hr_status status = hr_add_members(sorted, &all, order, self->rows, error);
    free(order);
    hr_table_free(&all);
    return status;
}

hr_status hr_index_objects(const char *output, const hr_pipeline *pipeline,
                           const hr_section *section, hr_index_writer *writer, hr_error *error)
{
    const char *name = hr_finder_of(pipeline)->table;
    gathering self = {0};
    for (size_t i = 0; i < pipeline->kept_of_objects.count; i++) {
        const hr_field_spec *spec = pipeline->kept_of_objects.items[i];
        if (spec->table && hr_equal(spec->table, name))
            HR_PUSH(self.specs, *spec);
    }
    HR_PUSH(self.specs, (hr_field_spec){0});
    self.columns = HR_NEW(hr_bytes, self.specs.count);
    hr_status status = HR_OK;
    size_t results = 0;
    for (size_t i = 0; i < section->records.count && status == HR_OK; i++) {
        if (!hr_record_is_finished(&section->records.items[i]))
            continue;
        char *path = hr_result_path(output, section->name, section->records.items[i].name);
        status = add_result(&self, path, error);
        free(path);
        results++;
    }
    if (status == HR_OK && results > 0 && self.rows == 0)
        hr_log_warning("%s: no %s were found: %s", pipeline->name, name,
                       hr_finder_of(pipeline)->if_none);
    hr_table sorted = {0};
    if (status == HR_OK)
        status = sort_by_id(&self, &sorted, error);
    if (status == HR_OK)
        status = hr_index_add_table(writer, pipeline->name, name, self.specs.items, &sorted, error);
    hr_table_free(&sorted);
    for (size_t i = 0; i < self.specs.count; i++)
        free(self.columns[i].items);
    free(self.columns);
    free(self.specs.items);
    hr_strings_free(&self.texts);
    return status;
}
