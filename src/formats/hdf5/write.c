#include "formats/hdf5/write.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/hash.h"
#include "formats/hdf5/chunks.h"
#include "harrow/version.h"

hid_t hr_h5_make_group(hr_h5_file *file, hid_t parent, const char *path)
{
    if (file->draft)
        return HR_H5_DRAFT_TABLE;
    hid_t group = hr_h5_check(file, H5Gopen2(parent, ".", H5P_DEFAULT));
    char *names = hr_copy(path);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        hid_t above = group;
        group = hr_h5_check(file, H5Lexists(above, name, H5P_DEFAULT) > 0
                                      ? H5Gopen2(above, name, H5P_DEFAULT)
                                      : H5Gcreate2(above, name, hr_h5()->link_settings,
                                                   hr_h5()->group_settings, H5P_DEFAULT));
        hr_h5_release(file, above);
    }
    free(names);
    return group;
}

static void put_attribute(hr_h5_file *file, hid_t object, const char *name, hr_type type,
                          size_t count, const void *values)
{
    if (file->draft) {
        if (!hr_h5_draft_add_attribute(file->draft, object, name, type, count, values))
            hr_h5_fail(file, "an attribute is too large");
        return;
    }
    hid_t stored = hr_h5_type(type);
    hid_t space =
        count == HR_H5_SCALAR ? hr_h5()->scalar : H5Screate_simple(1, &(hsize_t){count}, NULL);
    hid_t attribute =
        hr_h5_check(file, H5Acreate2(object, name, stored, space, H5P_DEFAULT, H5P_DEFAULT));
    if (count > 0)
        hr_h5_check(file, H5Awrite(attribute, stored, values));
    hr_h5_release(file, attribute);
    if (count != HR_H5_SCALAR)
        hr_h5_release(file, space);
}

void hr_h5_put_integer(hr_h5_file *file, hid_t object, const char *name, uint64_t value)
{
    put_attribute(file, object, name, HR_U64, HR_H5_SCALAR, &value);
}

void hr_h5_put_texts(hr_h5_file *file, hid_t object, const hr_attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++)
        put_attribute(file, object, attributes->items[i].name, HR_TEXT, HR_H5_SCALAR,
                      (const void *)&attributes->items[i].value);
    hr_h5_put_integer(file, object, HR_H5_TEXT_CHECKSUM, hr_h5_text_checksum(attributes));
}

void hr_h5_put_array(hr_h5_file *file, hid_t object, const char *name, hr_type type,
                     const hr_bytes *values)
{
    HR_LIST(const char *) texts = {0};
    for (hr_cursor cursor = hr_cursor_over(values); type == HR_TEXT && cursor.left > 0;)
        HR_PUSH(texts, hr_take_text(&cursor));
    size_t count = type == HR_TEXT ? texts.count : values->count / hr_type_size(type);
    const void *first = type == HR_TEXT ? (const void *)texts.items : values->items;
    put_attribute(file, object, name, type, count, first);
    free((void *)texts.items);

    char *checksum = hr_format(HR_H5_ARRAY_CHECKSUM_FORMAT, name);
    hr_h5_put_integer(file, object, checksum, hr_hash(values->items, values->count, 0));
    free(checksum);
}

void hr_h5_put_root(hr_h5_file *file, const hr_attributes *attributes)
{
    int32_t version = HARROW_FORMAT_VERSION;
    put_attribute(file, file->id, HR_H5_FORMAT_VERSION, HR_I32, HR_H5_SCALAR, &version);
    hr_attributes all = {0};
    hr_attributes_add(&all, "program_version", HARROW_VERSION);
    for (size_t i = 0; attributes && i < attributes->count; i++)
        if (!hr_attributes_find(&all, attributes->items[i].name))
            hr_attributes_add(&all, attributes->items[i].name, attributes->items[i].value);
    hr_h5_put_texts(file, file->id, &all);
    hr_attributes_free(&all);
}

/* Returns the rank. */
static int fill_shape(const hr_field_spec *spec, uint64_t rows, hsize_t *shape)
{
    int rank = 1;
    shape[0] = rows;
    for (; rank <= HR_MAX_ROW_DIMENSIONS && spec->shape[rank - 1] > 0; rank++)
        shape[rank] = spec->shape[rank - 1];
    return rank;
}

static hid_t dataset_settings(hr_h5_file *file, const hr_field_spec *spec, hid_t type,
                              hr_h5_storage storage)
{
    hid_t settings = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(settings, false);
    H5Pset_attr_phase_change(settings, HR_H5_MOST_IN_HEADER, HR_H5_MOST_IN_HEADER);
    if (type != hr_h5()->text)
        H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER);
    if (storage.chunk_rows == 0) {
        H5Pset_alloc_time(settings, H5D_ALLOC_TIME_EARLY);
        return settings;
    }
    hsize_t shape[1 + HR_MAX_ROW_DIMENSIONS];
    int rank = fill_shape(spec, storage.chunk_rows, shape);
    hr_h5_check(file, H5Pset_chunk(settings, rank, shape));
    if (storage.deflate) {
        hr_h5_check(file, H5Pset_shuffle(settings));
        hr_h5_check(file, H5Pset_deflate(settings, HR_DEFLATE_LEVEL));
    }
    return settings;
}

static void describe_dataset(hr_h5_file *file, hid_t dataset, const hr_field_spec *spec,
                             const char *rows_of)
{
    hr_attributes texts = {0};
    hr_attributes_add(&texts, "unit", spec->unit ? spec->unit : "");
    hr_attributes_add(&texts, "meaning", spec->meaning ? spec->meaning : "");
    if (rows_of)
        hr_attributes_add(&texts, HR_H5_ROWS_OF, rows_of);
    hr_h5_put_texts(file, dataset, &texts);
    hr_attributes_free(&texts);
    if (!spec->names)
        return;
    hr_bytes names = {0};
    for (const char *const *name = spec->names; *name; name++)
        hr_put_as_utf8(&names, *name);
    hr_h5_put_array(file, dataset, HR_H5_NAMES, HR_TEXT, &names);
    free(names.items);
}

hid_t hr_h5_make_dataset(hr_h5_file *file, hid_t group, const hr_field_spec *spec, hid_t type,
                         hr_h5_storage storage)
{
    hsize_t shape[1 + HR_MAX_ROW_DIMENSIONS], limits[1 + HR_MAX_ROW_DIMENSIONS];
    fill_shape(spec, storage.rows, limits);
    int rank = fill_shape(spec, storage.rows == H5S_UNLIMITED ? 0 : storage.rows, shape);
    hid_t space = H5Screate_simple(rank, shape, limits);
    hid_t settings = dataset_settings(file, spec, type, storage);
    hid_t dataset = hr_h5_check(file, H5Dcreate2(group, spec->name, type, space,
                                                 hr_h5()->link_settings, settings, H5P_DEFAULT));
    hr_h5_release(file, settings);
    hr_h5_release(file, space);
    describe_dataset(file, dataset, spec, storage.rows_of);
    return dataset;
}

hid_t hr_h5_make_drafted_dataset(hr_h5_file *file, const hr_field_spec *spec, hr_type type,
                                 hr_h5_storage storage, uint64_t *offset)
{
    hid_t dataset = hr_h5_draft_add_dataset(file->draft, spec->name, type, storage.rows, offset);
    describe_dataset(file, dataset, spec, storage.rows_of);
    return dataset;
}

void hr_h5_set_rows(hr_h5_file *file, hid_t dataset, const hr_field_spec *spec, uint64_t rows)
{
    hsize_t shape[1 + HR_MAX_ROW_DIMENSIONS];
    fill_shape(spec, rows, shape);
    hr_h5_check(file, H5Dset_extent(dataset, shape));
}

void hr_h5_seal_dataset(hr_h5_file *file, hid_t dataset, uint64_t checksum)
{
    hr_h5_put_integer(file, dataset, HR_H5_CHECKSUM, checksum);
    hr_h5_release(file, dataset);
}

const void *hr_h5_values_of(hr_h5_file *file, const hr_table *table, const hr_field_spec *spec)
{
    const hr_field *field = hr_table_find(table, spec->name);
    if (field && field->host && field->type == spec->type && field->width == hr_spec_width(spec))
        return field->host;
    char *cause = hr_format("the field '%s' is missing, or not as declared", spec->name);
    hr_h5_fail(file, cause);
    free(cause);
    return NULL;
}
