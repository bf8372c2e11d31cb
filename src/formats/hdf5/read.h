/* Reading any file that Harrow wrote, whatever has happened to it since. These take the lock as
 * they need it, and fail with HR_BAD_INPUT and a message that does not name the file. */
#pragma once

#include "base/text.h"
#include "formats/hdf5/heap.h"

typedef struct {
    hr_h5_file file;
    hr_heap heap;
} hr_h5_reader;

/* Refuses a file that Harrow did not write, or wrote in a newer format. */
hr_status hr_h5_reader_open(hr_h5_reader *reader, const char *path, hr_error *error);
void hr_h5_reader_close(hr_h5_reader *reader);

typedef struct {
    char *path; /* from the root, which is "/" */
    bool is_dataset;
} hr_h5_object;
typedef HR_LIST(hr_h5_object) hr_h5_objects;

/* The group at `top` ("" for the root) and all below it, sorted by path. */
hr_status hr_h5_list(hr_h5_reader *reader, const char *top, hr_h5_objects *objects,
                     hr_error *error);
void hr_h5_objects_free(hr_h5_objects *objects);

/* Adds an object's text attributes to an empty list, which is the caller's to free even on failure.
 * If `checked`, they must match their checksum. */
hr_status hr_h5_get_texts(hr_h5_reader *reader, const char *object, bool checked,
                          hr_attributes *attributes, hr_error *error);

/* Whether an attribute is there and is one integer. */
bool hr_h5_get_integer(hr_h5_reader *reader, hid_t object, const char *name, uint64_t *value);

/* Reads what hr_h5_put_array wrote, and checks it. Sets `found`, and replaces `values` if so. */
hr_status hr_h5_get_array(hr_h5_reader *reader, const char *object, const char *name, hr_type type,
                          hr_bytes *values, bool *found, hr_error *error);

/* An object's attributes that are arrays of bytes, float64 or text. The list owns the names. */
typedef struct {
    char *name;
    hr_type type;
} hr_h5_array;
typedef HR_LIST(hr_h5_array) hr_h5_arrays;

hr_status hr_h5_list_arrays(hr_h5_reader *reader, const char *object, hr_h5_arrays *arrays,
                            hr_error *error);
void hr_h5_arrays_free(hr_h5_arrays *arrays);

typedef struct {
    hid_t id;
    hr_type type;
    int rank;
    hsize_t shape[H5S_MAX_RANK];
    size_t value_size, row_bytes; /* as stored; for text, of its references */
    uint64_t offset;              /* if contiguous, else HADDR_UNDEF */
    size_t chunk_rows;            /* if compressed as Harrow does it, else 0 */
    size_t batch_rows;            /* a good number to read at once */
} hr_h5_dataset;

/* A dataset needs closing even if it failed to open. */
hr_status hr_h5_dataset_open(hr_h5_reader *reader, const char *path, hr_h5_dataset *dataset,
                             hr_error *error);
void hr_h5_dataset_close(hr_h5_reader *reader, hr_h5_dataset *dataset);

/* Replaces `values` with up to `most` rows from `first`, end to end; each text ends with a NUL. */
hr_status hr_h5_dataset_read(hr_h5_reader *reader, const hr_h5_dataset *dataset, uint64_t first,
                             size_t most, hr_bytes *values, hr_error *error);

/* Reads exactly `rows` rows of numbers into the caller's memory. */
hr_status hr_h5_dataset_read_stored(hr_h5_reader *reader, const hr_h5_dataset *dataset,
                                    uint64_t first, size_t rows, void *values, hr_error *error);

/* Compares the stored checksum with `checksum`, or with that of the values, which it reads. */
hr_status hr_h5_dataset_check(hr_h5_reader *reader, const hr_h5_dataset *dataset, const char *path,
                              uint64_t checksum, hr_error *error);
hr_status hr_h5_dataset_verify(hr_h5_reader *reader, const hr_h5_dataset *dataset, const char *path,
                               hr_error *error);

/* Compares all that hr_h5_list gives with its checksums. */
hr_status hr_h5_verify(hr_h5_reader *reader, const char *top, hr_error *error);
