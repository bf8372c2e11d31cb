#include "formats/result_reader.h"

#include <stdlib.h>
#include <string.h>

#include "formats/convert.h"
#include "formats/hdf5/checksum.h"
#include "formats/hdf5/read.h"

/* What stands behind the hr_stored_field of the same index. */
typedef struct {
    char *path, *table;
    uint64_t position;
    hr_h5_dataset dataset;
    hr_attributes texts;
    hr_bytes names;
    HR_LIST(const char *) name_list;
    hr_bytes values;          /* the text last read */
    HR_LIST(uint64_t) starts; /* of row numbers: where each begins, and then the end */

    hr_checksum *checksum; /* of the first `summed_rows` */
    uint64_t summed_rows;
    bool checked;
} field_state;

struct hr_result_reader {
    hr_h5_reader h5;
    hr_attributes attributes;
    HR_LIST(field_state) states;
    hr_stored_field *fields;
    hr_bytes unconverted;
};

static hr_status open_field(hr_result_reader *reader, field_state *state, hr_error *error)
{
    hr_h5_dataset *dataset = &state->dataset;
    HR_TRY(hr_h5_dataset_open(&reader->h5, state->path, dataset, error));
    if (dataset->rank > 1 + HR_MAX_ROW_DIMENSIONS)
        return HR_FAIL(error, HR_BAD_INPUT, "%s has a shape that Harrow does not write",
                       state->path);
    hr_h5_get_integer(&reader->h5, dataset->id, HR_H5_POSITION, &state->position);
    HR_TRY(hr_h5_get_texts(&reader->h5, state->path, true, &state->texts, error));
    bool named = false;
    HR_TRY(hr_h5_get_array(&reader->h5, state->path, HR_H5_NAMES, HR_TEXT, &state->names, &named,
                           error));
    for (hr_cursor cursor = hr_cursor_over(&state->names); cursor.left > 0;)
        HR_PUSH(state->name_list, hr_take_text(&cursor));
    if (named)
        HR_PUSH(state->name_list, NULL);
    return HR_OK;
}

static hr_stored_field describe_field(const field_state *state)
{
    const char *unit = hr_attributes_find(&state->texts, "unit");
    const char *meaning = hr_attributes_find(&state->texts, "meaning");
    hr_stored_field field = {
        .spec = {.name = strrchr(state->path, '/') + 1,
                 .type = state->dataset.type,
                 .unit = unit ? unit : "",
                 .meaning = meaning ? meaning : "",
                 .table = state->table,
                 .is_row_number = hr_attributes_find(&state->texts, HR_H5_ROWS_OF) != NULL,
                 .names = state->name_list.items},
        .rows = state->dataset.shape[0]};
    for (int axis = 1; axis < state->dataset.rank; axis++)
        field.spec.shape[axis - 1] = (uint32_t)state->dataset.shape[axis];
    return field;
}

/* A file that records no positions is read in the order of its names. */
static int by_position(const void *first, const void *second)
{
    const field_state *a = first, *b = second;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return strcmp(a->path, b->path);
}

static hr_status open_fields(hr_result_reader *reader, hr_error *error)
{
    hr_h5_objects objects = {0};
    hr_status status = hr_h5_list(&reader->h5, "", &objects, error);
    for (size_t i = 0; i < objects.count && status == HR_OK; i++) {
        const char *path = objects.items[i].path;
        if (!objects.items[i].is_dataset)
            continue;
        int table_length = HR_MAX((int)(strrchr(path, '/') - path) - 1, 0);
        HR_PUSH(reader->states, (field_state){.path = hr_copy(path),
                                              .table = hr_format("%.*s", table_length, path + 1)});
        status = open_field(reader, &reader->states.items[reader->states.count - 1], error);
    }
    hr_h5_objects_free(&objects);
    HR_TRY(status);
    if (reader->states.count > 0)
        qsort(reader->states.items, reader->states.count, sizeof(field_state), by_position);
    reader->fields = HR_NEW(hr_stored_field, reader->states.count);
    for (size_t i = 0; i < reader->states.count; i++)
        reader->fields[i] = describe_field(&reader->states.items[i]);
    return HR_OK;
}

hr_status hr_result_open(const char *path, hr_result_reader **reader, hr_error *error)
{
    *reader = NULL;
    hr_result_reader *made = HR_NEW(hr_result_reader, 1);
    hr_status status = hr_h5_reader_open(&made->h5, path, error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    status = hr_h5_get_texts(&made->h5, "/", true, &made->attributes, error);
    if (status == HR_OK)
        status = open_fields(made, error);
    if (status == HR_OK)
        *reader = made;
    else
        hr_result_close(made);
    return status;
}

void hr_result_close(hr_result_reader *reader)
{
    if (!reader)
        return;
    hr_h5_reader_close(&reader->h5);
    for (size_t i = 0; i < reader->states.count; i++) {
        field_state *state = &reader->states.items[i];
        free(state->path);
        free(state->table);
        hr_attributes_free(&state->texts);
        free(state->names.items);
        free((void *)state->name_list.items);
        free(state->values.items);
        free(state->starts.items);
        hr_checksum_free(state->checksum);
    }
    hr_attributes_free(&reader->attributes);
    free(reader->states.items);
    free(reader->fields);
    free(reader->unconverted.items);
    free(reader);
}

const hr_attributes *hr_result_attributes(const hr_result_reader *reader)
{
    return &reader->attributes;
}

const hr_stored_field *hr_result_fields(const hr_result_reader *reader, size_t *count)
{
    *count = reader->states.count;
    return reader->fields;
}

const hr_stored_field *hr_result_find(const hr_result_reader *reader, const char *table,
                                      const char *name)
{
    for (size_t i = 0; i < reader->states.count; i++)
        if (hr_equal(reader->fields[i].spec.name, name) &&
            hr_equal(reader->fields[i].spec.table, table))
            return &reader->fields[i];
    return NULL;
}

static field_state *state_of(const hr_result_reader *reader, const hr_stored_field *field)
{
    return &reader->states.items[field - reader->fields];
}

hr_status hr_result_read_numbers(hr_result_reader *reader, const hr_stored_field *field,
                                 const char *name, double *numbers, size_t count, hr_error *error)
{
    const char *path = state_of(reader, field)->path;
    hr_bytes *stored = &reader->unconverted;
    bool found = false;
    HR_TRY(hr_h5_get_array(&reader->h5, path, name, HR_F64, stored, &found, error));
    if (!found || stored->count != count * sizeof *numbers)
        return HR_FAIL(error, HR_BAD_INPUT, "%s has no attribute '%s' of %zu number%s", path, name,
                       count, hr_plural(count));
    if (count > 0)
        memcpy(numbers, stored->items, stored->count);
    return HR_OK;
}

/* Checks a field that is read in order from its first row to its last. */
static hr_status sum_rows(hr_result_reader *reader, field_state *state, uint64_t first, size_t rows,
                          const void *stored, size_t size, hr_error *error)
{
    if (state->checked || (first != 0 && first != state->summed_rows))
        return HR_OK;
    if (first == 0) {
        hr_checksum_free(state->checksum);
        state->checksum = hr_checksum_create();
    }
    hr_checksum_add(state->checksum, stored, size);
    state->summed_rows = first + rows;
    if (state->summed_rows < state->dataset.shape[0])
        return HR_OK;
    HR_TRY(hr_h5_dataset_check(&reader->h5, &state->dataset, state->path,
                               hr_checksum_value(state->checksum), error));
    state->checked = true;
    return HR_OK;
}

hr_status hr_result_check_field(hr_result_reader *reader, const hr_stored_field *field,
                                hr_error *error)
{
    field_state *state = state_of(reader, field);
    if (!state->checked)
        HR_TRY(hr_h5_dataset_verify(&reader->h5, &state->dataset, state->path, error));
    state->checked = true;
    return HR_OK;
}

static hr_status read_texts(hr_result_reader *reader, field_state *state, uint64_t first,
                            size_t rows, const char **texts, hr_error *error)
{
    hr_bytes *values = &state->values;
    HR_TRY(hr_h5_dataset_read(&reader->h5, &state->dataset, first, rows, values, error));
    for (hr_cursor cursor = hr_cursor_over(values); cursor.left > 0;)
        *texts++ = hr_take_text(&cursor);
    return sum_rows(reader, state, first, rows, values->items, values->count, error);
}

static hr_status read_converted(hr_result_reader *reader, field_state *state, uint64_t first,
                                size_t rows, hr_type type, char *values, hr_error *error)
{
    const hr_h5_dataset *dataset = &state->dataset;
    hr_bytes *stored = &reader->unconverted;
    for (uint64_t row = first; row < first + rows;) {
        size_t batch = HR_MIN(first + rows - row, dataset->batch_rows - row % dataset->batch_rows);
        HR_TRY(hr_h5_dataset_read(&reader->h5, dataset, row, batch, stored, error));
        HR_TRY(sum_rows(reader, state, row, batch, stored->items, stored->count, error));
        size_t count = stored->count / dataset->value_size;
        hr_convert(stored->items, dataset->type, count, values, type);
        values += count * hr_type_size(type);
        row += batch;
    }
    return HR_OK;
}

hr_status hr_result_read(hr_result_reader *reader, const hr_stored_field *field, uint64_t first,
                         size_t rows, hr_type type, void *values, hr_error *error)
{
    field_state *state = state_of(reader, field);
    if (first > field->rows || rows > field->rows - first)
        return HR_FAIL(error, HR_BAD_INPUT, "%s has too few rows", state->path);
    if ((type == HR_TEXT) != (field->spec.type == HR_TEXT))
        return HR_FAIL(error, HR_BAD_INPUT, "%s is %s, not %s", state->path,
                       hr_type_name(field->spec.type), hr_type_name(type));
    if (rows == 0)
        return HR_OK;
    if (type == HR_TEXT)
        return read_texts(reader, state, first, rows, (const char **)values, error);
    if (type != field->spec.type)
        return read_converted(reader, state, first, rows, type, values, error);
    HR_TRY(hr_h5_dataset_read_stored(&reader->h5, &state->dataset, first, rows, values, error));
    return sum_rows(reader, state, first, rows, values, rows * state->dataset.row_bytes, error);
}

static hr_status find_starts(hr_result_reader *reader, const hr_stored_field *numbers,
                             uint64_t main_rows, hr_error *error)
{
    field_state *state = state_of(reader, numbers);
    size_t batch = HR_MIN(state->dataset.batch_rows, numbers->rows);
    int64_t *values = HR_NEW(int64_t, batch);
    hr_status status = HR_OK;
    for (uint64_t first = 0; first < numbers->rows && status == HR_OK; first += batch) {
        size_t rows = HR_MIN(batch, numbers->rows - first);
        status = hr_result_read(reader, numbers, first, rows, HR_I64, values, error);
        for (size_t i = 0; i < rows && status == HR_OK; i++) {
            uint64_t owner = (uint64_t)values[i];
            if (owner >= main_rows || owner + 1 < state->starts.count)
                status =
                    HR_FAIL(error, HR_BAD_INPUT, "%s is out of order or of range", state->path);
            while (status == HR_OK && state->starts.count <= owner)
                HR_PUSH(state->starts, first + i);
        }
    }
    while (state->starts.count <= main_rows)
        HR_PUSH(state->starts, numbers->rows);
    if (status != HR_OK)
        state->starts.count = 0;
    free(values);
    return status;
}

hr_status hr_result_rows_of(hr_result_reader *reader, const char *table, const char *main_table,
                            uint64_t row, hr_row_range *range, hr_error *error)
{
    const hr_stored_field *numbers = NULL, *owner = NULL;
    for (size_t i = reader->states.count; i-- > 0;) {
        const hr_field_spec *spec = &reader->fields[i].spec;
        if (hr_equal(spec->table, main_table))
            owner = &reader->fields[i];
        else if (spec->is_row_number && hr_spec_width(spec) == 1 && hr_equal(spec->table, table))
            numbers = &reader->fields[i];
    }
    if (!owner || row >= owner->rows)
        return HR_FAIL(error, HR_BAD_INPUT, "/%s has too few rows", main_table);
    *range = (hr_row_range){row, 1};
    if (hr_equal(table, main_table))
        return HR_OK;
    if (!numbers)
        return HR_FAIL(error, HR_BAD_INPUT, "/%s does not say which of the %s its rows belong to",
                       table, main_table);
    field_state *state = state_of(reader, numbers);
    if (state->starts.count == 0)
        HR_TRY(find_starts(reader, numbers, owner->rows, error));
    const uint64_t *starts = state->starts.items;
    *range = (hr_row_range){starts[row], starts[row + 1] - starts[row]};
    return HR_OK;
}
