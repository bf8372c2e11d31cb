/* index.h5: every pipeline's inputs, and its pipeline-wide tables. Failures are HR_OUTPUT_FAILED.
 */
#pragma once

#include "base/table.h"

typedef struct hr_index_writer hr_index_writer;

/* `result` is relative to the output folder, and empty where there is none. Bytes that are not
 * UTF-8 are stored as \xNN. */
typedef struct {
    const char *path, *state, *result, *error;
    int64_t row;
} hr_index_entry;

hr_status hr_index_create(const char *path, hr_index_writer **writer, hr_error *error);

/* Writes /<pipeline>/inputs, with `attributes` on /<pipeline>. `next` is called `count` times, and
 * an entry's strings need last only until the next call. */
hr_status hr_index_add_inputs(hr_index_writer *writer, const char *pipeline,
                              const hr_attributes *attributes, size_t count,
                              hr_index_entry (*next)(void *context), void *context,
                              hr_error *error);

/* Writes /<pipeline>/<path>, which may be several groups deep. */
hr_status hr_index_add_table(hr_index_writer *writer, const char *pipeline, const char *path,
                             const hr_field_spec *specs, const hr_table *table, hr_error *error);

/* Copies all below /<pipeline> from an earlier index, for a pipeline that this run left alone. If
 * that index is missing or damaged or lacks it, the status is HR_BAD_INPUT and writing can go on.
 */
hr_status hr_index_copy_pipeline(hr_index_writer *writer, const char *earlier, const char *pipeline,
                                 hr_error *error);

/* Closes the file without syncing it. The writer is gone afterwards, and on failure so is the
 * file. */
hr_status hr_index_finish(hr_index_writer *writer, const hr_attributes *attributes,
                          hr_error *error);

/* Closes and deletes an unfinished file. Accepts NULL. */
void hr_index_abandon(hr_index_writer *writer);
