#include "formats/hdf5/read.h"

#include <stdlib.h>
#include <string.h>

#include "harrow/version.h"

static hr_status check_version(hr_h5_reader *reader, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    uint64_t version = 0;
    hr_h5_get_integer(reader, file->id, HR_H5_FORMAT_VERSION, &version);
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
    hr_status status = check_version(reader, error);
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

static hr_status verify_attributes(hr_h5_reader *reader, const char *path, hr_error *error)
{
    hr_attributes texts = {0};
    hr_h5_arrays arrays = {0};
    hr_bytes values = {0};
    hr_status status = hr_h5_get_texts(reader, path, true, &texts, error);
    if (status == HR_OK)
        status = hr_h5_list_arrays(reader, path, &arrays, error);
    for (size_t i = 0; i < arrays.count && status == HR_OK; i++) {
        bool found;
        status = hr_h5_get_array(reader, path, arrays.items[i].name, arrays.items[i].type, &values,
                                 &found, error);
    }
    free(values.items);
    hr_h5_arrays_free(&arrays);
    hr_attributes_free(&texts);
    return status;
}

static hr_status verify_values(hr_h5_reader *reader, const char *path, hr_error *error)
{
    hr_h5_dataset dataset;
    hr_status status = hr_h5_dataset_open(reader, path, &dataset, error);
    if (status == HR_OK)
        status = hr_h5_dataset_verify(reader, &dataset, path, error);
    hr_h5_dataset_close(reader, &dataset);
    return status;
}

hr_status hr_h5_verify(hr_h5_reader *reader, const char *top, hr_error *error)
{
    hr_h5_objects objects = {0};
    hr_status status = hr_h5_list(reader, top, &objects, error);
    for (size_t i = 0; i < objects.count && status == HR_OK; i++) {
        status = verify_attributes(reader, objects.items[i].path, error);
        if (status == HR_OK && objects.items[i].is_dataset)
            status = verify_values(reader, objects.items[i].path, error);
    }
    hr_h5_objects_free(&objects);
    return status;
}
