/* Where things lie in an output folder. Each path is the caller's to free. */
#pragma once

#include "base/text.h"

#define HR_INDEX_NAME "index.h5"

/* A result's path below the output folder. */
static inline char *hr_result_name(const char *pipeline, const char *input)
{
    return hr_format("%s/%s.h5", pipeline, input);
}

static inline char *hr_result_path(const char *output, const char *pipeline, const char *input)
{
    return hr_format("%s/%s/%s.h5", output, pipeline, input);
}

/* "ledger", "lock", "crashes", "displaced", or "parts", which holds whatever is unfinished. */
static inline char *hr_private_path(const char *output, const char *name)
{
    return hr_format("%s/.harrow/%s", output, name);
}
