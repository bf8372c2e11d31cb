/* The parts that results and the index are made of. All need the lock, and leave their failures in
 * the file. */
#pragma once

#include "formats/hdf5/file.h"

/* Opens the group at `path` below `parent`, making each level that is missing. */
hid_t hr_h5_make_group(hr_h5_file *file, hid_t parent, const char *path);

typedef struct {
    uint64_t rows;       /* H5S_UNLIMITED for one that starts empty and grows, in chunks */
    uint64_t chunk_rows; /* with 0 it is contiguous, and has its place in the file at once */
    bool deflate;        /* chunks are shuffled and deflated */
    const char *rows_of; /* the table whose rows the values number; may be NULL */
} hr_h5_storage;

/* A dataset of `type` with the spec's name, row shape, unit, meaning and names. */
hid_t hr_h5_make_dataset(hr_h5_file *file, hid_t group, const hr_field_spec *spec, hid_t type,
                         hr_h5_storage storage);

/* The same in a draft's table. `offset` is where its values belong. */
hid_t hr_h5_make_drafted_dataset(hr_h5_file *file, const hr_field_spec *spec, hr_type type,
                                 hr_h5_storage storage, uint64_t *offset);

void hr_h5_set_rows(hr_h5_file *file, hid_t dataset, const hr_field_spec *spec, uint64_t rows);

/* Stores the checksum of the dataset's values, and closes it. */
void hr_h5_seal_dataset(hr_h5_file *file, hid_t dataset, uint64_t checksum);

/* All of an object's text attributes, at once. */
void hr_h5_put_texts(hr_h5_file *file, hid_t object, const hr_attributes *attributes);

void hr_h5_put_integer(hr_h5_file *file, hid_t object, const char *name, uint64_t value);

/* An attribute of any number of values, given end to end; each text ends with a NUL. HDF5 keeps
 * large ones outside its checksummed metadata, so each has a checksum of its own. */
void hr_h5_put_array(hr_h5_file *file, hid_t object, const char *name, hr_type type,
                     const hr_bytes *values);

/* The root's attributes, with the versions of the format and the program. */
void hr_h5_put_root(hr_h5_file *file, const hr_attributes *attributes);

/* The values of `spec` in `table`, or NULL and a failure if they are not on the host as it says.
 * Needs no lock. */
const void *hr_h5_values_of(hr_h5_file *file, const hr_table *table, const hr_field_spec *spec);
