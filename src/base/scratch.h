/* Working memory that is kept from one call to the next, as fresh pages must first be zeroed. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

/* All zeros is empty, and free(scratch.memory) releases it. */
typedef struct {
    void *memory;
    size_t bytes;
} hr_scratch;

/* As hr_alloc_data. It is the caller's until the next taking. */
static inline void *hr_scratch_take(hr_scratch *scratch, size_t bytes, hr_error *error)
{
    if (!scratch->memory || bytes > scratch->bytes) {
        free(scratch->memory);
        *scratch = (hr_scratch){hr_alloc_data(bytes, 1, error), bytes};
    }
    return scratch->memory;
}
