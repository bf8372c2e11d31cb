/* The shards last used, kept open for whoever goes through images by name. */
#pragma once

#include "formats/result_reader.h"

enum { HR_CACHED_SHARDS = 128 };

typedef struct {
    char *path;
    hr_result_reader *reader; /* NULL if it cannot be read */
    char *cause;              /* of that */
    uint64_t uses, last_use;
} hr_cached_shard;

/* All zeros is empty. */
typedef struct {
    hr_cached_shard shards[HR_CACHED_SHARDS];
    uint64_t clock;
} hr_shard_cache;

/* Good until the next call. `uses` is 1 if it has just been opened. */
hr_cached_shard *hr_shard_cache_get(hr_shard_cache *cache, const char *path);

/* Closes a shard that has turned out to be of no use, and remembers why. */
void hr_shard_cache_reject(hr_cached_shard *shard, const char *cause);

void hr_shard_cache_free(hr_shard_cache *cache);
