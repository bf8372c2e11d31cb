/* The datasets of read.h. Numbers stored as Harrow stores them are read outside the library's lock;
 * text, and whatever another program has repacked, go through the library. */
#include <stdlib.h>
#include <string.h>

#include "formats/hdf5/checksum.h"
#include "formats/hdf5/chunks.h"
#include "formats/hdf5/read.h"

enum { BATCH_BYTES = 1 << 20, MOST_ROW_BYTES = 1 << 30 };

static bool find_type(hid_t stored, hr_h5_dataset *dataset)
{
    dataset->value_size = H5Tget_size(stored);
    if (H5Tis_variable_str(stored) > 0) {
        dataset->type = HR_TEXT;
        dataset->value_size = sizeof(hr_h5_text_reference);
        return true;
    }
    for (int type = HR_U8; type <= HR_F16; type++) {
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

static H5Z_filter_t filter_at(hid_t settings, unsigned index)
{
    return H5Pget_filter2(settings, index, NULL, NULL, NULL, 0, NULL, NULL);
}

/* The rows in a chunk if chunks are as Harrow writes them and a batch holds whole ones, else 0. */
static size_t find_chunk_rows(const hr_h5_dataset *dataset, hid_t settings)
{
    hsize_t shape[H5S_MAX_RANK];
    if (H5Pget_layout(settings) != H5D_CHUNKED || H5Pget_nfilters(settings) != 2 ||
        filter_at(settings, 0) != H5Z_FILTER_SHUFFLE ||
        filter_at(settings, 1) != H5Z_FILTER_DEFLATE ||
        H5Pget_chunk(settings, H5S_MAX_RANK, shape) != dataset->rank ||
        memcmp(shape + 1, dataset->shape + 1, (size_t)(dataset->rank - 1) * sizeof *shape) != 0)
        return 0;
    return shape[0] <= dataset->batch_rows ? shape[0] : 0;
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
    if (known && dataset->offset == HADDR_UNDEF && dataset->type != HR_TEXT) {
        hid_t settings = H5Dget_create_plist(dataset->id);
        dataset->chunk_rows = find_chunk_rows(dataset, settings);
        hr_h5_release(file, settings);
    }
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
    memset(stored, 0, rows * dataset->row_bytes); /* HDF5 skips chunks that were never written */
    hr_h5_enter();
    hid_t type = dataset->type == HR_TEXT ? hr_h5()->text_reference : hr_h5_type(dataset->type);
    hid_t in_memory = H5Screate_simple(dataset->rank, shape, NULL);
    hid_t in_file = H5Dget_space(dataset->id);
    hr_h5_check(file, H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner, NULL, shape, NULL));
    hr_h5_check(file, H5Dread(dataset->id, type, in_memory, in_file, H5P_DEFAULT, stored));
    hr_h5_release(file, in_file);
    hr_h5_release(file, in_memory);
    hr_h5_leave();
}

/* The stored bytes of the chunk that starts at `row`, if it is there and went through all filters.
 */
static bool read_packed(const hr_h5_dataset *dataset, uint64_t row, hr_bytes *packed)
{
    hsize_t corner[H5S_MAX_RANK] = {row};
    hsize_t size = 0;
    uint32_t skipped_filters = 0;
    hr_h5_enter();
    bool found = H5Dget_chunk_storage_size(dataset->id, corner, &size) >= 0 && size > 0 &&
                 size <= 2 * hr_chunk_bound(dataset->chunk_rows * dataset->row_bytes);
    if (found) {
        packed->count = size;
        packed->items = hr_grow(packed->items, &packed->capacity, size, 1);
#if H5_VERSION_GE(2, 0, 0)
        found = H5Dread_chunk2(dataset->id, H5P_DEFAULT, corner, &skipped_filters, packed->items,
                               &packed->count) >= 0;
#else
        found =
            H5Dread_chunk(dataset->id, H5P_DEFAULT, corner, &skipped_filters, packed->items) >= 0;
#endif
    }
    hr_h5_leave();
    return found && skipped_filters == 0;
}

static void read_chunks(hr_h5_file *file, const hr_h5_dataset *dataset, uint64_t first, size_t rows,
                        unsigned char *stored)
{
    hr_bytes packed = {0};
    for (size_t done = 0, wanted; done < rows && !hr_h5_failed(file); done += wanted) {
        size_t skipped = (first + done) % dataset->chunk_rows;
        wanted = HR_MIN(rows - done, dataset->chunk_rows - skipped);
        unsigned char *place = stored + done * dataset->row_bytes;
        /* The library keeps the last chunk, which suits a reader that takes it in parts. */
        if (skipped > 0 || !read_packed(dataset, first + done, &packed))
            read_through_library(file, dataset, first + done, wanted, place);
        else if (!hr_chunk_unpack(packed.items, packed.count,
                                  dataset->chunk_rows * dataset->row_bytes, dataset->value_size,
                                  place, wanted * dataset->row_bytes))
            hr_h5_fail(file, "a compressed chunk cannot be unpacked");
    }
    free(packed.items);
}

hr_status hr_h5_dataset_read_stored(hr_h5_reader *reader, const hr_h5_dataset *dataset,
                                    uint64_t first, size_t rows, void *values, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    if (dataset->chunk_rows > 0)
        read_chunks(file, dataset, first, rows, values);
    else if (dataset->offset == HADDR_UNDEF)
        read_through_library(file, dataset, first, rows, values);
    else if (!hr_disk_read(&file->disk, dataset->offset + first * dataset->row_bytes, values,
                           rows * dataset->row_bytes))
        hr_h5_fail(file, "it ends before its data does");
    return hr_h5_status(file, error);
}

static hr_status read_stored(hr_h5_reader *reader, const hr_h5_dataset *dataset, uint64_t first,
                             size_t rows, hr_bytes *stored, hr_error *error)
{
    stored->count = rows * dataset->row_bytes;
    stored->items = hr_grow(stored->items, &stored->capacity, stored->count, 1);
    return hr_h5_dataset_read_stored(reader, dataset, first, rows, stored->items, error);
}

hr_status hr_h5_dataset_read(hr_h5_reader *reader, const hr_h5_dataset *dataset, uint64_t first,
                             size_t most, hr_bytes *values, hr_error *error)
{
    hr_h5_file *file = &reader->file;
    size_t rows = HR_MIN(most, dataset->shape[0] - first);
    if (dataset->type != HR_TEXT)
        return read_stored(reader, dataset, first, rows, values, error);
    hr_bytes stored = {0};
    (void)read_stored(reader, dataset, first, rows, &stored, error);
    const hr_h5_text_reference *references = (const hr_h5_text_reference *)stored.items;
    values->count = 0;
    for (size_t i = 0; i < stored.count / sizeof *references && !hr_h5_failed(file); i++)
        hr_heap_read(&reader->heap, file, &references[i], values);
    free(stored.items);
    return hr_h5_status(file, error);
}

hr_status hr_h5_dataset_check(hr_h5_reader *reader, const hr_h5_dataset *dataset, const char *path,
                              uint64_t checksum, hr_error *error)
{
    uint64_t stored = 0;
    if (!hr_h5_get_integer(reader, dataset->id, HR_H5_CHECKSUM, &stored) || stored != checksum)
        return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: %s does not match its checksum", path);
    return HR_OK;
}

hr_status hr_h5_dataset_verify(hr_h5_reader *reader, const hr_h5_dataset *dataset, const char *path,
                               hr_error *error)
{
    hr_status status = HR_OK;
    hr_bytes values = {0};
    hr_checksum *checksum = hr_checksum_create();
    for (uint64_t row = 0; status == HR_OK && row < dataset->shape[0]; row += dataset->batch_rows) {
        status = hr_h5_dataset_read(reader, dataset, row, dataset->batch_rows, &values, error);
        if (status == HR_OK)
            hr_checksum_add(checksum, values.items, values.count);
    }
    if (status == HR_OK)
        status = hr_h5_dataset_check(reader, dataset, path, hr_checksum_value(checksum), error);
    hr_checksum_free(checksum);
    free(values.items);
    return status;
}
