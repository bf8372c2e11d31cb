/* A folder of TensorRT's engines that any number of ranks and runs share. One builds while the
 * others wait, and what a killed builder left is never read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    char *folder;
    int lock;
    bool is_built; /* else the folder is empty, and the holder's alone */
} hr_engine_cache;

/* `root` is NULL for the user's cache folder, and `key` covers all that an engine depends on. Waits
 * for a builder. Leave the cache whether or not this fails. */
hr_status hr_engine_cache_enter(const char *root, uint64_t key, hr_engine_cache *cache,
                                hr_error *error);

/* For engines that turned out stale: waits until the folder is the holder's alone and empties it,
 * unless another has rebuilt them meanwhile. */
hr_status hr_engine_cache_discard(hr_engine_cache *cache, hr_error *error);

/* Declares what the holder has built complete. */
hr_status hr_engine_cache_seal(hr_engine_cache *cache, hr_error *error);

void hr_engine_cache_leave(hr_engine_cache *cache);
