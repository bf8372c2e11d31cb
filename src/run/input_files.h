/* The stamps and hashes of inputs, which may be folders, and of their companions. */
#pragma once

#include "job/job.h"
#include "run/folder/record.h"

/* As stat(2). A folder's size and times cover the files in it that the source takes. */
int hr_stat_input(const hr_source *source, const char *path, struct stat *info);

hr_status hr_hash_input(const hr_source *source, const char *path, uint64_t *hash, hr_error *error);

bool hr_has_companions(const hr_pipeline *pipeline);

/* Sets a hash for each hr_phase. Large files' hashes are looked up in the output folder by their
 * stamps, and with `remember` also stored there. */
hr_status hr_hash_companions(const hr_pipeline *pipeline, const hr_input *input, hr_box box,
                             const char *output, bool remember, uint32_t hashes[2],
                             hr_error *error);
