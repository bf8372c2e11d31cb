/* One input's result: plain HDF5. Any thread may call these, each writer from one at a time. */
#pragma once

#include "base/bytes.h"
#include "base/pool.h"
#include "base/table.h"
#include "formats/result_reader.h"

#define HR_ROWS_UNKNOWN UINT64_MAX

typedef struct {
    const char *table;
    const hr_field_specs *fields; /* may include side tables', whose rows are never known */
    uint64_t rows;                /* of `table`, or HR_ROWS_UNKNOWN */
    bool float16;                 /* store `table`'s float32 fields at half width */
    bool deflate;
    bool bypasses_cache; /* with its long rows: cheaper, unless they are read again soon */
    /* If not 0, the file exists, and up to here holds rows for hr_result_append_stored. It is
     * never deleted. Needs unknown `rows`, and no `deflate`. */
    uint64_t adopted_bytes;
} hr_result_layout;

/* Adopted rows have at least this size, and leave the file's first page free. */
enum { HR_LEAST_ADOPTED_BYTES = 64 << 10, HR_RESULT_PAGE = 4096 };

hr_type hr_result_stored_type(const hr_result_layout *layout, const hr_field_spec *spec);

/* A pipeline-scope step's summary of one input. */
typedef struct {
    const char *step;
    hr_bytes bytes;
} hr_result_summary;

/* The main table's size on disk, before any compression; 0 if its rows are unknown. */
uint64_t hr_result_data_bytes(const hr_result_layout *layout);

typedef struct hr_result_writer hr_result_writer;

/* Writing fails with HR_OUTPUT_FAILED and the system's cause, or with HR_NO_MEMORY. The layout's
 * specs must outlast the writer. */
hr_status hr_result_create(const char *path, const hr_result_layout *layout,
                           hr_result_writer **writer, hr_error *error);

/* Writes the main table's fields of `rows`, which are on the host, after those already written. How
 * the rows are cut into calls does not show in the data or its checksums. */
hr_status hr_result_append(hr_result_writer *writer, const hr_table *rows, hr_pool *pool,
                           hr_error *error);

/* The same for one of the layout's fields. When the file is finished, the fields of each table must
 * have been given equally many rows. Text is copied, and held in memory until then. */
hr_status hr_result_append_field(hr_result_writer *writer, const hr_field_spec *spec,
                                 const void *values, size_t rows, hr_pool *pool, hr_error *error);

/* Appends one row of the stored type. In an adopted file it already lies at `offset`, and stays. */
hr_status hr_result_append_stored(hr_result_writer *writer, const hr_field_spec *spec,
                                  const void *row, uint64_t offset, hr_pool *pool, hr_error *error);

/* Appends rows of the same field of an earlier result, in bounded memory. They must be stored with
 * the same type and shape, but the compression may differ. If they are not, or are damaged, the
 * status is HR_BAD_INPUT. */
hr_status hr_result_copy_field(hr_result_writer *writer, const hr_field_spec *spec,
                               hr_result_reader *earlier, uint64_t first, uint64_t rows,
                               hr_pool *pool, hr_error *error);

/* Gives one of the layout's fields an attribute of float64 numbers, such as a geotransform. */
void hr_result_describe_field(hr_result_writer *writer, const hr_field_spec *spec, const char *name,
                              const double *numbers, size_t count);

/* Adds the versions of the format and the program to `attributes`, and closes the file without
 * syncing it. The writer is gone afterwards, and on failure so is the file. */
hr_status hr_result_finish(hr_result_writer *writer, const hr_attributes *attributes,
                           const hr_result_summary *summaries, size_t summary_count,
                           hr_error *error);

/* Closes and deletes an unfinished file. Accepts NULL. */
void hr_result_abandon(hr_result_writer *writer);

/* Reading fails with HR_BAD_INPUT for a file that is missing, damaged or not written by Harrow.
 * The message does not name the file. */

/* The file's text attributes. Also takes index.h5. */
hr_status hr_result_read_attributes(const char *path, hr_attributes *attributes, hr_error *error);

hr_status hr_result_read_summary(const char *path, const char *step, hr_bytes *summary,
                                 hr_error *error);

/* Reads every dataset, in bounded memory, and compares it with its stored checksum. */
hr_status hr_result_verify(const char *path, hr_error *error);
