/* A file of one table of numbers, laid out without the library, whose calls would take longer than
 * all else that is done for a short recording. Only its values reach the disk before it is
 * written. */
#pragma once

#include "base/table.h"
#include "formats/hdf5/disk.h"

typedef struct hr_h5_draft hr_h5_draft;

/* Its objects are numbered: these two, and then the datasets. */
enum { HR_H5_DRAFT_ROOT = 1, HR_H5_DRAFT_TABLE };

/* For an attribute's values, unless they are text. */
enum { HR_H5_DRAFT_MOST_BYTES = 60000 };

/* The count of an attribute that is no array. */
#define HR_H5_SCALAR SIZE_MAX

/* `data_bytes` is what the values of all its `datasets` take. */
hr_h5_draft *hr_h5_draft_create(const char *table, size_t datasets, uint64_t data_bytes);
void hr_h5_draft_free(hr_h5_draft *draft); /* accepts NULL */

/* Contiguous, with one number in each of at least one row. `offset` is where those belong. */
hid_t hr_h5_draft_add_dataset(hr_h5_draft *draft, const char *name, hr_type type, uint64_t rows,
                              uint64_t *offset);

/* Texts are given as pointers. False if it is too large. */
bool hr_h5_draft_add_attribute(hr_h5_draft *draft, hid_t object, const char *name, hr_type type,
                               size_t count, const void *values);

/* Once only. Failures are left in the disk. */
void hr_h5_draft_write(hr_h5_draft *draft, hr_disk *disk);
