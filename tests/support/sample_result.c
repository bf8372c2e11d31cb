#include "tests/support/sample_result.h"

#include <stdio.h>

#include "base/random.h"

static const hr_field_spec specs[] = {
    {"xyz", HR_F64, {3}, "m", "position", .keeping = HR_KEPT_BY_DEFAULT},
    {"normal", HR_F32, {3}, "m²", "direction", .keeping = HR_KEPT_BY_DEFAULT},
    {"class", HR_U8, {0}, "1", "kind", .keeping = HR_KEPT_BY_DEFAULT},
    {"pose", HR_I16, {2, 2}, "1", "matrix", .keeping = HR_KEPT_BY_DEFAULT},
};
enum { FIELDS = HR_COUNT_OF(specs) };

hr_table sample_rows(size_t count)
{
    hr_error error;
    hr_table table = {.rows = count};
    double *xyz = hr_must(hr_table_add(&table, "xyz", HR_F64, 3, &error));
    float *normal = hr_must(hr_table_add(&table, "normal", HR_F32, 3, &error));
    uint8_t *kind = hr_must(hr_table_add(&table, "class", HR_U8, 1, &error));
    int16_t *pose = hr_must(hr_table_add(&table, "pose", HR_I16, 4, &error));
    hr_random random = {1};
    for (size_t i = 0; i < 3 * count; i++) {
        xyz[i] = 6e6 + 0.25 * (double)hr_random_below(&random, 4000);
        normal[i] = (float)hr_random_between(&random, -1, 1);
    }
    for (size_t i = 0; i < 4 * count; i++) {
        kind[i / 4] = (uint8_t)(i / 4 % 7);
        pose[i] = (int16_t)((int)(i % 1000) - 500);
    }
    return table;
}

static hr_status append_part(hr_result_writer *writer, const hr_table *rows, size_t first,
                             size_t count, hr_pool *pool, hr_error *error)
{
    hr_field fields[FIELDS];
    for (size_t i = 0; i < rows->fields.count; i++) {
        fields[i] = rows->fields.items[i];
        fields[i].host = (char *)fields[i].host + first * hr_field_row_bytes(&fields[i]);
    }
    hr_table part = {.rows = count, .fields = {fields, rows->fields.count, FIELDS}};
    return hr_result_append(writer, &part, pool, error);
}

hr_status write_sample_result(const char *path, const hr_table *rows, sample_storage storage,
                              hr_error *error)
{
    const hr_field_spec *pointers[FIELDS] = {&specs[0], &specs[1], &specs[2], &specs[3]};
    hr_field_specs fields = {pointers, rows->fields.count, FIELDS};
    hr_result_layout layout = {"points", &fields, rows->rows, .float16 = storage.float16,
                               .deflate = storage.deflate};
    hr_result_writer *writer = NULL;
    HR_TRY(hr_result_create(path, &layout, &writer, error));
    size_t step = storage.rows_per_call ? storage.rows_per_call : rows->rows;
    for (size_t first = 0; first < rows->rows; first += step) {
        hr_status status =
            append_part(writer, rows, first, HR_MIN(step, rows->rows - first), storage.pool, error);
        if (status != HR_OK) {
            hr_result_abandon(writer);
            return status;
        }
    }
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "crs", storage.crs ? storage.crs : "EPSG:2154");
    hr_attributes_add(&attributes, "device", storage.device ? storage.device : "cpu");
    unsigned char bytes[] = {'a', 'b', 'c'};
    hr_result_summary summary = {"stats", {bytes, sizeof bytes, sizeof bytes}};
    hr_status status = hr_result_finish(writer, &attributes, &summary, 1, error);
    hr_attributes_free(&attributes);
    return status;
}

typedef struct {
    size_t next, count;
    const char *cause;
    char path[32], result[48];
} input_maker;

static hr_index_entry next_input(void *context)
{
    input_maker *maker = context;
    snprintf(maker->path, sizeof maker->path, "t%zu.laz", maker->next);
    snprintf(maker->result, sizeof maker->result, "city/%s.h5", maker->path);
    if (++maker->next == maker->count)
        return (hr_index_entry){maker->path, "failed", "", maker->cause, -1};
    return (hr_index_entry){maker->path, "done", maker->result, "", 0};
}

hr_status write_sample_index(const char *path, size_t inputs, const char *cause, double mean,
                             hr_error *error)
{
    static const hr_field_spec mean_specs[] = {
        {"mean", HR_F64, {0}, "m", "average", .keeping = HR_KEPT_BY_DEFAULT}, {0}};
    hr_field field = {.name = "mean", .type = HR_F64, .width = 1, .host = &mean};
    hr_table table = {.rows = 1, .fields = {&field, 1, 1}};
    input_maker maker = {.count = inputs, .cause = cause};
    hr_index_writer *writer = NULL;
    HR_TRY(hr_index_create(path, &writer, error));
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "options", cause);
    hr_status status =
        hr_index_add_inputs(writer, "city", &attributes, inputs, next_input, &maker, error);
    if (status == HR_OK)
        status = hr_index_add_table(writer, "city", "stats/z", mean_specs, &table, error);
    if (status == HR_OK)
        status = hr_index_finish(writer, &attributes, error);
    else
        hr_index_abandon(writer);
    hr_attributes_free(&attributes);
    return status;
}
