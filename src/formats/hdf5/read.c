#include "formats/hdf5/read.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "harrow/version.h"

enum { BATCH_BYTES = 1 << 20, MOST_ROW_BYTES = 1 << 30 };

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

static bool find_type(hid_t stored, hr_h5_dataset *dataset)
{
    dataset->value_size = H5Tget_size(stored);
    if (H5Tis_variable_str(stored) > 0) {
        dataset->kind = HR_H5_TEXT;
        dataset->value_size = sizeof(hr_h5_text_reference);
        return true;
    }
    if (H5Tequal(stored, hr_h5()->float16) > 0) {
        dataset->kind = HR_H5_FLOAT16;
        return true;
    }
    for (int type = HR_U8; type <= HR_F64; type++) {
        dataset->type = (hr_type)type;
        if (H5Tequal(stored, hr_h5_type(dataset->type)) > 0)
            return true;
    }
    return false;
}

static bool find_shape(hid_t space, hr_h5_dataset *dataset)
{
    dataset->rank = H5Sget_simple_extent_dims(space, dataset->shape, NULL);
    dataset->row_bytes = dataset->value_size;
    for (int axis = 1; axis < dataset->rank; axis++)
        if (__builtin_mul_overflow(dataset->row_bytes, dataset->shape[axis], &dataset->row_bytes))
            return false;
    if (dataset->rank < 1 || dataset->row_bytes == 0 || dataset->row_bytes > MOST_ROW_BYTES)
        return false;
    /* A power of two, as a chunk's rows are, so that no chunk is unpacked twice. */
    dataset->batch_rows = 1;
    while (2 * dataset->batch_rows * dataset->row_bytes <= BATCH_BYTES)
        dataset->batch_rows *= 2;
    return true;
}

hr_status hr_h5_dataset_open(hr_h5_reader *reader, const char *path, hr_h5_dataset *dataset,
                             hr_error *error)
{
    hr_h5_file *file = &reader->file;
    hr_h5_enter();
    *dataset = (hr_h5_dataset){.id = hr_h5_check(file, H5Dopen2(file->id, path, H5P_DEFAULT))};
    hid_t type = H5Dget_type(dataset->id);
    hid_t space = H5Dget_space(dataset->id);
    bool known = find_type(type, dataset) && find_shape(space, dataset);
    dataset->offset = H5Dget_offset(dataset->id);
    hr_h5_release(file, space);
    hr_h5_release(file, type);
    hr_h5_leave();
    HR_TRY(hr_h5_status(file, error));
    if (!known)
        return HR_FAIL(error, HR_BAD_INPUT, "%s has a type or shape that Harrow does not write",
                       path);
    return HR_OK;
}

void hr_h5_dataset_close(hr_h5_reader *reader, hr_h5_dataset *dataset)
{
    hr_h5_enter();
    hr_h5_release(&reader->file, dataset->id);
    hr_h5_leave();
    dataset->id = H5I_INVALID_HID;
}

static void read_through_library(hr_h5_file *file, const hr_h5_dataset *dataset, uint64_t first,
                                 size_t rows, void *stored)
{
    hsize_t corner[H5S_MAX_RANK] = {first};
    hsize_t shape[H5S_MAX_RANK];
    memcpy(shape, dataset->shape, sizeof shape);
    shape[0] = rows;
    hr_h5_enter();
    hid_t type = dataset->kind == HR_H5_TEXT      ? hr_h5()->text_reference
                 : dataset->kind == HR_H5_FLOAT16 ? hr_h5()->float16
                                                  : hr_h5_type(dataset->type);
    hid_t in_memory = H5Screate_simple(dataset->rank, shape, NULL);
    hid_t in_file = H5Dget_space(dataset->id);
    hr_h5_check(file, H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner, NULL, shape, NULL));
    hr_h5_check(file, H5Dread(dataset->id, type, in_memory, in_file, H5P_DEFAULT, stored));
    hr_h5_release(file, in_file);
    hr_h5_release(file, in_memory);
    hr_h5_leave();
}

static void read_stored(hr_h5_file *file, const hr_h5_dataset *dataset, uint64_t first, size_t rows,
                        hr_bytes *stored)
{
    stored->count = rows * dataset->row_bytes;
    stored->items = hr_grow(stored->items, &stored->capacity, stored->count, 1);
    if (dataset->offset == HADDR_UNDEF) {
        memset(stored->items, 0, stored->count); /* HDF5 skips chunks that were never written */
        read_through_library(file, dataset, first, rows, stored->items);
    } else if (!hr_disk_read(&file->disk, dataset->offset + first * dataset->row_bytes,
                             stored->items, stored->count)) {
        hr_h5_fail(file, "it ends before its data does");
    }
}

hr_status hr_h5_dataset_read(hr_h5_reader *reader, const hr_h5_dataset *dataset, uint64_t first,
                             size_t most, hr_bytes *values, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    size_t rows = HR_MIN(most, dataset->shape[0] - first);
    if (dataset->kind != HR_H5_TEXT) {
        read_stored(file, dataset, first, rows, values);
        return hr_h5_status(file, error);
    }
    hr_bytes stored = {0};
    read_stored(file, dataset, first, rows, &stored);
    const hr_h5_text_reference *references = (const hr_h5_text_reference *)stored.items;
    values->count = 0;
    for (size_t i = 0; i < stored.count / sizeof *references && !hr_h5_failed(file); i++)
        hr_heap_read(&reader->heap, file, &references[i], values);
    free(stored.items);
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
