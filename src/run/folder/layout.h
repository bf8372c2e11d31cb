/* Where things lie in an output folder. Each path is the caller's to free. */
#pragma once

#include <inttypes.h>

#include "base/text.h"

#define HR_INDEX_NAME "index.h5"
#define HR_REPORT_NAME "report.html"

/* A result's path below the output folder. */
static inline char *hr_result_name(const char *pipeline, const char *input)
{
    return hr_format("%s/%s.h5", pipeline, input);
}

static inline char *hr_shard_name(const char *pipeline, uint32_t shard)
{
    return hr_format("%s/shard-%06" PRIu32 ".h5", pipeline, shard);
}

static inline char *hr_result_path(const char *output, const char *pipeline, const char *input)
{
    return hr_format("%s/%s/%s.h5", output, pipeline, input);
}

/* "ledger", "account", "lock", "crashes", "blamed-…", "displaced", "hashes", "segments", or
 * "parts", which holds whatever is unfinished. */
static inline char *hr_private_path(const char *output, const char *name)
{
    return hr_format("%s/.harrow/%s", output, name);
}

/* `token` is the round's, as a dying run may still be writing files of its own. */
static inline char *hr_temporary_path(const char *output, uint64_t token, uint32_t number,
                                      const char *extension)
{
    return hr_format("%s/.harrow/parts/%016" PRIx64 "-%" PRIu32 ".%s", output, token, number,
                     extension);
}
