#include "formats/index_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "formats/hdf5/checksum.h"
#include "formats/hdf5/read.h"
#include "formats/hdf5/write.h"

enum { BATCH_ROWS = 8192 };
enum { PATH, STATE, RESULT, CAUSE, TEXT_COLUMNS };

static const hr_field_spec text_specs[TEXT_COLUMNS] = {
    [PATH] = {.name = "path", .unit = "1", .meaning = "the input's name"},
    [STATE] = {.name = "state",
               .unit = "1",
               .meaning = "done, partial, pending, failed or vanished"},
    [RESULT] = {.name = "result",
                .unit = "1",
                .meaning = "the input's result file, from the folder of this one; empty for none"},
    [CAUSE] = {.name = "error", .unit = "1", .meaning = "why the input failed or is partial"},
};
static const hr_field_spec row_spec = {
    .name = "row", .type = HR_I64, .unit = "1", .meaning = "the input's first row in its result"};

struct hr_index_writer {
    hr_h5_file file;
};

typedef struct {
    hid_t dataset;
    hr_checksum *checksum;
    hr_bytes batch; /* values end to end; text with its NULs */
} input_column;

hr_status hr_index_create(const char *path, hr_index_writer **writer, hr_error *error)
{
    *writer = HR_NEW(hr_index_writer, 1);
    hr_status status = hr_h5_create(&(*writer)->file, path, error);
    if (status != HR_OK) {
        free(*writer);
        *writer = NULL;
    }
    return status;
}

static input_column open_column(hr_h5_file *file, hid_t group, const hr_field_spec *spec,
                                hid_t type, size_t rows)
{
    input_column column = {
        .dataset = hr_h5_make_dataset(file, group, spec, type, (hr_h5_storage){.rows = rows}),
        .checksum = hr_checksum_create()};
    return column;
}

static void close_column(hr_h5_file *file, input_column *column)
{
    hr_h5_seal_dataset(file, column->dataset, hr_checksum_value(column->checksum));
    hr_checksum_free(column->checksum);
    free(column->batch.items);
}

static void write_batch(hr_h5_file *file, input_column *column, bool is_text, hsize_t first,
                        hsize_t rows)
{
    hr_checksum_add(column->checksum, column->batch.items, column->batch.count);
    const char **texts = is_text ? HR_NEW(const char *, rows) : NULL;
    hr_cursor cursor = hr_cursor_over(&column->batch);
    for (size_t i = 0; is_text && i < rows; i++)
        texts[i] = hr_take_text(&cursor);

    hr_h5_enter();
    hid_t in_memory = H5Screate_simple(1, &rows, NULL);
    hid_t in_file = H5Dget_space(column->dataset);
    hr_h5_check(file, H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &first, NULL, &rows, NULL));
    hr_h5_check(file, H5Dwrite(column->dataset, is_text ? hr_h5()->text : hr_h5_type(row_spec.type),
                               in_memory, in_file, H5P_DEFAULT,
                               is_text ? (const void *)texts : column->batch.items));
    hr_h5_release(file, in_file);
    hr_h5_release(file, in_memory);
    hr_h5_leave();
    free((void *)texts);
    column->batch.count = 0;
}

hr_status hr_index_add_inputs(hr_index_writer *writer, const char *pipeline,
                              const hr_attributes *attributes, size_t count,
                              hr_index_entry (*next)(void *context), void *context, hr_error *error)
{
    hr_h5_file *file = &writer->file;
    HR_TRY(hr_h5_status(file, error));
    input_column texts[TEXT_COLUMNS];
    hr_h5_enter();
    hid_t group = hr_h5_make_group(file, file->id, pipeline);
    if (attributes)
        hr_h5_put_texts(file, group, attributes);
    hid_t inputs = hr_h5_make_group(file, group, "inputs");
    for (int i = 0; i < TEXT_COLUMNS; i++)
        texts[i] = open_column(file, inputs, &text_specs[i], hr_h5()->text, count);
    input_column row = open_column(file, inputs, &row_spec, hr_h5_type(row_spec.type), count);
    hr_h5_leave();

    for (size_t first = 0; first < count && !hr_h5_failed(file); first += BATCH_ROWS) {
        size_t rows = HR_MIN(count - first, BATCH_ROWS);
        for (size_t i = 0; i < rows; i++) {
            hr_index_entry entry = next(context);
            hr_put_as_utf8(&texts[PATH].batch, entry.path);
            hr_put_as_utf8(&texts[STATE].batch, entry.state);
            hr_put_as_utf8(&texts[RESULT].batch, entry.result);
            hr_put_as_utf8(&texts[CAUSE].batch, entry.error);
            HR_PUT(&row.batch, entry.row);
        }
        for (int i = 0; i < TEXT_COLUMNS; i++)
            write_batch(file, &texts[i], true, first, rows);
        write_batch(file, &row, false, first, rows);
    }

    hr_h5_enter();
    for (int i = 0; i < TEXT_COLUMNS; i++)
        close_column(file, &texts[i]);
    close_column(file, &row);
    hr_h5_release(file, inputs);
    hr_h5_release(file, group);
    hr_h5_leave();
    return hr_h5_status(file, error);
}

static uint64_t checksum_of(const hr_field_spec *spec, const void *values, size_t rows)
{
    if (spec->type != HR_TEXT)
        return hr_hash(values, rows * hr_spec_row_bytes(spec), 0);
    const char *const *texts = values;
    hr_checksum *checksum = hr_checksum_create();
    for (size_t i = 0; i < rows; i++)
        hr_checksum_add(checksum, texts[i], strlen(texts[i]) + 1);
    uint64_t value = hr_checksum_value(checksum);
    hr_checksum_free(checksum);
    return value;
}

hr_status hr_index_add_table(hr_index_writer *writer, const char *pipeline, const char *path,
                             const hr_field_spec *specs, const hr_table *table, hr_error *error)
{
    hr_h5_file *file = &writer->file;
    hr_h5_enter();
    hid_t above = hr_h5_make_group(file, file->id, pipeline);
    hid_t group = hr_h5_make_group(file, above, path);
    for (const hr_field_spec *spec = specs; spec->name && !hr_h5_failed(file); spec++) {
        const void *values = table->rows > 0 ? hr_h5_values_of(file, table, spec) : NULL;
        hid_t type = hr_h5_type(spec->type);
        hid_t dataset =
            hr_h5_make_dataset(file, group, spec, type, (hr_h5_storage){.rows = table->rows});
        if (values)
            hr_h5_check(file, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
        hr_h5_seal_dataset(file, dataset, checksum_of(spec, values, values ? table->rows : 0));
    }
    hr_h5_release(file, group);
    hr_h5_release(file, above);
    hr_h5_leave();
    return hr_h5_status(file, error);
}

hr_status hr_index_copy_pipeline(hr_index_writer *writer, const char *earlier, const char *pipeline,
                                 hr_error *error)
{
    hr_h5_file *file = &writer->file;
    HR_TRY(hr_h5_status(file, error));
    hr_h5_reader reader;
    HR_TRY(hr_h5_reader_open(&reader, earlier, error));
    hr_h5_enter();
    bool present = H5Lexists(reader.file.id, pipeline, H5P_DEFAULT) > 0;
    hr_h5_leave();
    /* HDF5's copy trusts what it reads. */
    hr_status status = present ? hr_h5_verify(&reader, pipeline, error)
                               : HR_FAIL(error, HR_BAD_INPUT, "it has no pipeline '%s'", pipeline);
    if (status == HR_OK) {
        hr_h5_enter();
        hr_h5_check(file, H5Ocopy(reader.file.id, pipeline, file->id, pipeline, H5P_DEFAULT,
                                  hr_h5()->link_settings));
        hr_h5_leave();
        status = hr_h5_status(file, error);
    }
    hr_h5_reader_close(&reader);
    return status;
}

hr_status hr_index_finish(hr_index_writer *writer, const hr_attributes *attributes, hr_error *error)
{
    hr_h5_enter();
    hr_h5_put_root(&writer->file, attributes);
    hr_h5_leave();
    hr_status status = hr_h5_close(&writer->file, true, error);
    free(writer);
    return status;
}

void hr_index_abandon(hr_index_writer *writer)
{
    hr_error ignored;
    if (writer)
        (void)hr_h5_close(&writer->file, false, &ignored);
    free(writer);
}
