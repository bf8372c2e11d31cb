/* Comparing two runs' images one by one, however each run has spread them over shards. */
#pragma once

#include "base/text.h"

/* Adds the pipelines whose results are shards, according to the folder's index, unless they are
 * listed already. An index that cannot be read has none. */
void hr_find_sharded(const char *folder, hr_strings *pipelines);

/* Is told of each image, and last of the pipeline as a whole, with a NULL name. It frees the
 * differences, of which there may be none. */
typedef void hr_take_differences(void *context, const char *image, hr_strings *differences);

/* Follows both indexes, in bounded memory. What counts is as for hr_compare_results. */
void hr_compare_images(const char *const folders[2], const char *pipeline,
                       hr_take_differences *take, void *context);

/* Whether a path below an output folder is one of the pipeline's shards. */
bool hr_is_shard_of(const char *pipeline, const char *name);
