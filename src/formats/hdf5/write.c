#include "formats/hdf5/write.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/hdf5/chunks.h"
#include "harrow/version.h"

hid_t hr_h5_make_group(hr_h5_file *file, hid_t parent, const char *path)
{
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

static void put_attribute(hr_h5_file *file, hid_t object, const char *name, hid_t type, hid_t space,
                          const void *value)
{
    hid_t attribute =
        hr_h5_check(file, H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (value)
        hr_h5_check(file, H5Awrite(attribute, type, value));
    hr_h5_release(file, attribute);
}

void hr_h5_put_texts(hr_h5_file *file, hid_t object, const hr_attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++)
        put_attribute(file, object, attributes->items[i].name, hr_h5()->text, hr_h5()->scalar,
                      (const void *)&attributes->items[i].value);
    uint64_t checksum = hr_h5_text_checksum(attributes);
    put_attribute(file, object, HR_H5_TEXT_CHECKSUM, H5T_NATIVE_UINT64, hr_h5()->scalar, &checksum);
}

void hr_h5_put_bytes(hr_h5_file *file, hid_t object, const char *name, const hr_bytes *bytes)
{
    hid_t space = H5Screate_simple(1, (hsize_t[]){bytes->count}, NULL);
    put_attribute(file, object, name, H5T_NATIVE_UINT8, space, bytes->count ? bytes->items : NULL);
    hr_h5_release(file, space);
}

void hr_h5_put_root(hr_h5_file *file, const hr_attributes *attributes)
{
    int32_t version = HARROW_FORMAT_VERSION;
    put_attribute(file, file->id, HR_H5_FORMAT_VERSION, H5T_NATIVE_INT32, hr_h5()->scalar,
                  &version);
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
                              uint64_t chunk_rows)
{
    hid_t settings = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(settings, false);
    if (type != hr_h5()->text)
        H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER);
    if (chunk_rows == 0) {
        H5Pset_alloc_time(settings, H5D_ALLOC_TIME_EARLY);
        return settings;
    }
    hsize_t shape[1 + HR_MAX_ROW_DIMENSIONS];
    int rank = fill_shape(spec, chunk_rows, shape);
    hr_h5_check(file, H5Pset_chunk(settings, rank, shape));
    hr_h5_check(file, H5Pset_shuffle(settings));
    hr_h5_check(file, H5Pset_deflate(settings, HR_DEFLATE_LEVEL));
    return settings;
}

hid_t hr_h5_make_dataset(hr_h5_file *file, hid_t group, const hr_field_spec *spec, hid_t type,
                         uint64_t rows, uint64_t chunk_rows)
{
    hsize_t shape[1 + HR_MAX_ROW_DIMENSIONS];
    int rank = fill_shape(spec, rows, shape);
    hid_t space = H5Screate_simple(rank, shape, NULL);
    hid_t settings = dataset_settings(file, spec, type, chunk_rows);
    hid_t dataset = hr_h5_check(file, H5Dcreate2(group, spec->name, type, space,
                                                 hr_h5()->link_settings, settings, H5P_DEFAULT));
    hr_h5_release(file, settings);
    hr_h5_release(file, space);

    hr_attributes texts = {0};
    hr_attributes_add(&texts, "unit", spec->unit ? spec->unit : "");
    hr_attributes_add(&texts, "meaning", spec->meaning ? spec->meaning : "");
    hr_h5_put_texts(file, dataset, &texts);
    hr_attributes_free(&texts);
    return dataset;
}

void hr_h5_seal_dataset(hr_h5_file *file, hid_t dataset, uint64_t checksum)
{
    put_attribute(file, dataset, HR_H5_CHECKSUM, H5T_NATIVE_UINT64, hr_h5()->scalar, &checksum);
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
