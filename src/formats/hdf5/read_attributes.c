/* The attributes of read.h. */
#include <stdlib.h>

#include "formats/hash.h"
#include "formats/hdf5/read.h"

static bool get_integer(hr_h5_file *file, hid_t object, const char *name, uint64_t *value)
{
    if (hr_h5_check(file, H5Aexists(object, name)) <= 0)
        return false;
    hid_t attribute = hr_h5_check(file, H5Aopen(object, name, H5P_DEFAULT));
    hid_t type = H5Aget_type(attribute);
    hid_t space = H5Aget_space(attribute);
    bool found = H5Tget_class(type) == H5T_INTEGER && H5Sget_simple_extent_npoints(space) == 1 &&
                 hr_h5_check(file, H5Aread(attribute, H5T_NATIVE_UINT64, value)) >= 0;
    hr_h5_release(file, space);
    hr_h5_release(file, type);
    hr_h5_release(file, attribute);
    return found;
}

bool hr_h5_get_integer(hr_h5_reader *reader, hid_t object, const char *name, uint64_t *value)
{
    hr_h5_enter();
    bool found = get_integer(&reader->file, object, name, value);
    hr_h5_leave();
    return found;
}

static int rank_of(hr_h5_file *file, hid_t attribute)
{
    hid_t space = H5Aget_space(attribute);
    int rank = H5Sget_simple_extent_ndims(space);
    hr_h5_release(file, space);
    return rank;
}

typedef struct {
    hr_h5_reader *reader;
    hr_attributes *attributes;
} text_search;

static herr_t note_text(hid_t object, const char *name, const H5A_info_t *about, void *context)
{
    text_search *search = context;
    hr_h5_file *file = &search->reader->file;
    hr_h5_text_reference reference;
    if (about->data_size != sizeof reference)
        return 0;
    hid_t attribute = hr_h5_check(file, H5Aopen(object, name, H5P_DEFAULT));
    hid_t type = H5Aget_type(attribute);
    hr_bytes text = {0};
    if (rank_of(file, attribute) == 0 && H5Tis_variable_str(type) > 0 &&
        hr_h5_check(file, H5Aread(attribute, hr_h5()->text_reference, &reference)) >= 0 &&
        hr_heap_read(&search->reader->heap, file, &reference, &text))
        hr_attributes_add(search->attributes, name, (const char *)text.items);
    free(text.items);
    hr_h5_release(file, type);
    hr_h5_release(file, attribute);
    return 0;
}

hr_status hr_h5_get_texts(hr_h5_reader *reader, const char *object, bool checked,
                          hr_attributes *attributes, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    text_search search = {reader, attributes};
    uint64_t checksum = 0;
    hr_h5_enter();
    hid_t id = hr_h5_check(file, H5Oopen(file->id, object, H5P_DEFAULT));
    hr_h5_check(file, H5Aiterate2(id, H5_INDEX_NAME, H5_ITER_INC, NULL, note_text, &search));
    get_integer(file, id, HR_H5_TEXT_CHECKSUM, &checksum);
    hr_h5_release(file, id);
    hr_h5_leave();
    HR_TRY(hr_h5_status(file, error));
    if (checked && checksum != hr_h5_text_checksum(attributes))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it is damaged: the attributes of %s do not match their checksum", object);
    return HR_OK;
}

static void read_array(hr_h5_reader *reader, hid_t attribute, hr_type type, hr_bytes *values)
{
    hr_h5_file *file = &reader->file;
    hid_t space = H5Aget_space(attribute);
    hssize_t count = hr_h5_check(file, H5Sget_simple_extent_npoints(space));
    hr_h5_release(file, space);
    values->count = 0;
    if (count > 0 && (uint64_t)count > file->disk.size)
        hr_h5_fail(file, "an attribute is larger than the file");
    if (count <= 0 || hr_h5_failed(file))
        return;
    if (type != HR_TEXT) {
        values->count = (size_t)count * hr_type_size(type);
        values->items = hr_grow(values->items, &values->capacity, values->count, 1);
        hr_h5_check(file, H5Aread(attribute, hr_h5_type(type), values->items));
        return;
    }
    hr_h5_text_reference *references = HR_NEW(hr_h5_text_reference, (size_t)count);
    hr_h5_check(file, H5Aread(attribute, hr_h5()->text_reference, references));
    for (hssize_t i = 0; i < count && !hr_h5_failed(file); i++)
        hr_heap_read(&reader->heap, file, &references[i], values);
    free(references);
}

hr_status hr_h5_get_array(hr_h5_reader *reader, const char *object, const char *name, hr_type type,
                          hr_bytes *values, bool *found, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    uint64_t checksum = 0;
    bool summed = false; /* the first results' summaries were not */
    hr_h5_enter();
    hid_t id = hr_h5_check(file, H5Oopen(file->id, object, H5P_DEFAULT));
    *found = hr_h5_check(file, H5Aexists(id, name)) > 0;
    if (*found) {
        hid_t attribute = hr_h5_check(file, H5Aopen(id, name, H5P_DEFAULT));
        read_array(reader, attribute, type, values);
        hr_h5_release(file, attribute);
        char *checksum_name = hr_format(HR_H5_ARRAY_CHECKSUM_FORMAT, name);
        summed = get_integer(file, id, checksum_name, &checksum);
        free(checksum_name);
    }
    hr_h5_release(file, id);
    hr_h5_leave();
    HR_TRY(hr_h5_status(file, error));
    if (summed && checksum != hr_hash(values->items, values->count, 0))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it is damaged: the attribute '%s' of %s does not match its checksum", name,
                       object);
    return HR_OK;
}

typedef struct {
    hr_h5_file *file;
    hr_h5_arrays *arrays;
} array_search;

static herr_t note_array(hid_t object, const char *name, const H5A_info_t *about, void *context)
{
    (void)about;
    array_search *search = context;
    hid_t attribute = hr_h5_check(search->file, H5Aopen(object, name, H5P_DEFAULT));
    if (rank_of(search->file, attribute) == 1) {
        hid_t stored = H5Aget_type(attribute);
        hr_type type = H5Tis_variable_str(stored) > 0 ? HR_TEXT
                       : H5Tget_size(stored) == 1     ? HR_U8
                                                      : HR_F64;
        if (type == HR_TEXT || H5Tequal(stored, hr_h5_type(type)) > 0)
            HR_PUSH(*search->arrays, (hr_h5_array){hr_copy(name), type});
        hr_h5_release(search->file, stored);
    }
    hr_h5_release(search->file, attribute);
    return 0;
}

hr_status hr_h5_list_arrays(hr_h5_reader *reader, const char *object, hr_h5_arrays *arrays,
                            hr_error *error)
{
    hr_h5_file *file = &reader->file;
    array_search search = {file, arrays};
    hr_h5_enter();
    hr_h5_check(file, H5Aiterate_by_name(file->id, object, H5_INDEX_NAME, H5_ITER_INC, NULL,
                                         note_array, &search, H5P_DEFAULT));
    hr_h5_leave();
    return hr_h5_status(file, error);
}

void hr_h5_arrays_free(hr_h5_arrays *arrays)
{
    for (size_t i = 0; i < arrays->count; i++)
        free(arrays->items[i].name);
    free(arrays->items);
    *arrays = (hr_h5_arrays){0};
}
