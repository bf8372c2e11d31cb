#include "formats/shard_cache.h"

#include <stdlib.h>

#include "base/text.h"

static void forget(hr_cached_shard *shard)
{
    hr_result_close(shard->reader);
    free(shard->path);
    free(shard->cause);
    *shard = (hr_cached_shard){0};
}

hr_cached_shard *hr_shard_cache_get(hr_shard_cache *cache, const char *path)
{
    hr_cached_shard *found = NULL, *oldest = cache->shards;
    for (size_t i = 0; i < HR_CACHED_SHARDS && !found; i++) {
        hr_cached_shard *shard = &cache->shards[i];
        found = shard->path && hr_equal(shard->path, path) ? shard : NULL;
        oldest = shard->last_use < oldest->last_use ? shard : oldest;
    }
    if (!found) {
        found = oldest;
        forget(found);
        found->path = hr_copy(path);
        hr_error error;
        if (hr_result_open(path, &found->reader, &error) != HR_OK)
            found->cause = hr_copy(error.text);
    }
    found->uses++;
    found->last_use = ++cache->clock;
    return found;
}

void hr_shard_cache_reject(hr_cached_shard *shard, const char *cause)
{
    hr_result_close(shard->reader);
    shard->reader = NULL;
    free(shard->cause);
    shard->cause = hr_copy(cause);
}

void hr_shard_cache_free(hr_shard_cache *cache)
{
    for (size_t i = 0; i < HR_CACHED_SHARDS; i++)
        forget(&cache->shards[i]);
}
