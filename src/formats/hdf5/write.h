/* The parts that results and the index are made of. All need the lock, and leave their failures in
 * the file. */
#pragma once

#include "formats/hdf5/file.h"

/* Opens the group at `path` below `parent`, making each level that is missing. */
hid_t hr_h5_make_group(hr_h5_file *file, hid_t parent, const char *path);

/* A dataset of `type` with the spec's name, row shape, unit and meaning. With `chunk_rows` it is
 * shuffled and deflated; with 0 it is contiguous and has its place in the file at once. */
hid_t hr_h5_make_dataset(hr_h5_file *file, hid_t group, const hr_field_spec *spec, hid_t type,
                         uint64_t rows, uint64_t chunk_rows);

/* Stores the checksum of the dataset's values, and closes it. */
void hr_h5_seal_dataset(hr_h5_file *file, hid_t dataset, uint64_t checksum);

/* All of an object's text attributes, at once. */
void hr_h5_put_texts(hr_h5_file *file, hid_t object, const hr_attributes *attributes);

void hr_h5_put_bytes(hr_h5_file *file, hid_t object, const char *name, const hr_bytes *bytes);

/* The root's attributes, with the versions of the format and the program. */
void hr_h5_put_root(hr_h5_file *file, const hr_attributes *attributes);

/* The values of `spec` in `table`, or NULL and a failure if they are not on the host as it says.
 * Needs no lock. */
const void *hr_h5_values_of(hr_h5_file *file, const hr_table *table, const hr_field_spec *spec);
