/* A shard lists its images with their hashes, from which a lost ledger is rebuilt, and with their
 * summaries, which go along when rows are copied. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "base/error.h"

#define HR_ROSTER_NAME "roster"

typedef struct {
    const char *name;
    uint64_t content;
    hr_bytes summaries; /* borrowed: those of the pipeline-scope stages, for hr_take_bytes */
} hr_roster_entry;
typedef HR_LIST(hr_roster_entry) hr_roster;

void hr_roster_put(hr_bytes *roster, hr_roster_entry entry);

/* The entries point into `bytes`. The caller frees both, even on failure. */
hr_status hr_roster_read(const char *path, hr_bytes *bytes, hr_roster *roster, hr_error *error);
