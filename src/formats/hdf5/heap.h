/* Reading text from a file's global heaps. They have no checksum, and HDF5 crashes or hangs on a
 * damaged one, so we follow the references ourselves. Needs no lock. */
#pragma once

#include "formats/hdf5/file.h"

typedef struct {
    size_t start, size; /* in the heap's bytes; a start of 0 marks an unused number */
} hr_heap_object;

/* The heap last read. All zeros is none. */
typedef struct {
    uint64_t address;
    hr_bytes bytes;
    HR_LIST(hr_heap_object) objects;
} hr_heap;

/* Adds the text and a NUL to `texts`, or leaves a failure in the file. */
bool hr_heap_read(hr_heap *heap, hr_h5_file *file, const hr_h5_text_reference *reference,
                  hr_bytes *texts);

void hr_heap_free(hr_heap *heap);
