#include "formats/hdf5/read.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "harrow/version.h"

/* Whether an attribute is there and is one integer. Needs the lock. */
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

static hr_status check_version(hr_h5_file *file, hr_error *error)
{
    uint64_t version = 0;
    hr_h5_enter();
    get_integer(file, file->id, HR_H5_FORMAT_VERSION, &version);
    hr_h5_leave();
    HR_TRY(hr_h5_status(file, error));
    if (version == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it was not written by Harrow");
    if (version > HARROW_FORMAT_VERSION)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it has format version %llu and this Harrow reads up to %d; use a newer one",
                       (unsigned long long)version, HARROW_FORMAT_VERSION);
    return HR_OK;
}

hr_status hr_h5_reader_open(hr_h5_reader *reader, const char *path, hr_error *error)
{
    reader->heap = (hr_heap){0};
    HR_TRY(hr_h5_open(&reader->file, path, error));
    hr_status status = check_version(&reader->file, error);
    if (status != HR_OK)
        hr_h5_reader_close(reader);
    return status;
}

void hr_h5_reader_close(hr_h5_reader *reader)
{
    hr_error ignored;
    (void)hr_h5_close(&reader->file, true, &ignored);
    hr_heap_free(&reader->heap);
}

typedef struct {
    hr_h5_file *file;
    const char *top;
    hr_h5_objects *objects;
} object_search;

static herr_t note_object(hid_t top, const char *name, const H5L_info_t *link, void *context)
{
    object_search *search = context;
    if (link->type != H5L_TYPE_HARD)
        return 0;
    hid_t object = hr_h5_check(search->file, H5Oopen(top, name, H5P_DEFAULT));
    if (object < 0)
        return -1;
    char *path = hr_format("%s%s/%s", *search->top ? "/" : "", search->top, name);
    HR_PUSH(*search->objects, (hr_h5_object){path, H5Iget_type(object) == H5I_DATASET});
    hr_h5_release(search->file, object);
    return 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const hr_h5_object *)a)->path, ((const hr_h5_object *)b)->path);
}

hr_status hr_h5_list(hr_h5_reader *reader, const char *top, hr_h5_objects *objects, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    char *top_path = hr_format("/%s", top);
    HR_PUSH(*objects, (hr_h5_object){top_path, false});
    object_search search = {file, top, objects};
    hr_h5_enter();
    hr_h5_check(file, H5Lvisit_by_name(file->id, top_path, H5_INDEX_NAME, H5_ITER_NATIVE,
                                       note_object, &search, H5P_DEFAULT));
    hr_h5_leave();
    qsort(objects->items, objects->count, sizeof *objects->items, by_path);
    return hr_h5_status(file, error);
}

void hr_h5_objects_free(hr_h5_objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        free(objects->items[i].path);
    free(objects->items);
    *objects = (hr_h5_objects){0};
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
    if (H5Tis_variable_str(type) > 0 &&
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

hr_status hr_h5_get_bytes(hr_h5_reader *reader, const char *name, hr_bytes *bytes, bool *found,
                          hr_error *error)
{
    hr_h5_file *file = &reader->file;
    hr_h5_enter();
    *found = hr_h5_check(file, H5Aexists(file->id, name)) > 0;
    if (*found) {
        hid_t attribute = hr_h5_check(file, H5Aopen(file->id, name, H5P_DEFAULT));
        hid_t space = H5Aget_space(attribute);
        hssize_t size = hr_h5_check(file, H5Sget_simple_extent_npoints(space));
        bytes->count = (size_t)HR_MAX(size, 0);
        bytes->items = hr_grow(bytes->items, &bytes->capacity, bytes->count, 1);
        hr_h5_check(file, H5Aread(attribute, H5T_NATIVE_UINT8, bytes->items));
        hr_h5_release(file, space);
        hr_h5_release(file, attribute);
    }
    hr_h5_leave();
    return hr_h5_status(file, error);
}

static hr_status verify_values(hr_h5_reader *reader, const char *path, hr_error *error)
{
    hr_h5_dataset dataset;
    hr_status status = hr_h5_dataset_open(reader, path, &dataset, error);
    hr_bytes values = {0};
    XXH3_state_t *checksum = hr_must(XXH3_createState());
    XXH3_64bits_reset(checksum);
    for (uint64_t row = 0; status == HR_OK && row < dataset.shape[0]; row += dataset.batch_rows) {
        status = hr_h5_dataset_read(reader, &dataset, row, dataset.batch_rows, &values, error);
        if (status == HR_OK)
            XXH3_64bits_update(checksum, values.items, values.count);
    }
    uint64_t stored = 0;
    hr_h5_enter();
    bool found = get_integer(&reader->file, dataset.id, HR_H5_CHECKSUM, &stored);
    hr_h5_leave();
    if (status == HR_OK && (!found || stored != XXH3_64bits_digest(checksum)))
        status =
            HR_FAIL(error, HR_BAD_INPUT, "it is damaged: %s does not match its checksum", path);
    XXH3_freeState(checksum);
    free(values.items);
    hr_h5_dataset_close(reader, &dataset);
    return status;
}

hr_status hr_h5_verify(hr_h5_reader *reader, const char *top, hr_error *error)
{
    hr_h5_objects objects = {0};
    hr_status status = hr_h5_list(reader, top, &objects, error);
    for (size_t i = 0; i < objects.count && status == HR_OK; i++) {
        hr_attributes texts = {0};
        status = hr_h5_get_texts(reader, objects.items[i].path, true, &texts, error);
        hr_attributes_free(&texts);
        if (status == HR_OK && objects.items[i].is_dataset)
            status = verify_values(reader, objects.items[i].path, error);
    }
    hr_h5_objects_free(&objects);
    return status;
}
