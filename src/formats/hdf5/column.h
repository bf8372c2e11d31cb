/* One field on its way into a result. HDF5 lays the file out; numbers reach it without passing
 * through the library, except as packed chunks. Failures are left in the file. */
#pragma once

#include "base/pool.h"
#include "formats/hdf5/checksum.h"
#include "formats/hdf5/write.h"

enum { HR_MOST_STAGED_CHUNKS = 32 };

typedef struct {
    hr_h5_file *file;
    hid_t group;
    const hr_field_spec *spec;
    const char *rows_of; /* the table whose rows its values number, if they do */
    hr_type type;        /* as stored */
    uint64_t rows;       /* or H5S_UNLIMITED, until it is closed */
    bool deflate;
    size_t chunk_rows; /* 0 if contiguous */

    /* The rows being appended, of the spec's type or of the stored one. */
    const char *incoming;
    hr_type incoming_type;

    /* The rest is hr_column_open's. */
    size_t row_bytes; /* as stored */
    uint64_t rows_taken;
    hid_t dataset; /* 0 until one of unknown length outgrows its stage */
    hr_checksum *checksum;
    uint64_t offset, written_back; /* of a contiguous dataset, in the file */
    unsigned char *staged, *packed;
    size_t stage_rows, staged_rows;
    size_t packed_size[HR_MOST_STAGED_CHUNKS];
    hr_bytes texts; /* held until it is closed */
} hr_column;

/* The rows in a chunk: a power of two. */
size_t hr_column_chunk_rows(size_t row_bytes, bool deflate);

/* Needs the lock. */
void hr_column_open(hr_column *column);

/* Takes `rows` from each column's `incoming`. Chunks are stored in the order of their rows, so
 * among columns with equal chunks the file does not depend on threads or on how rows arrive. Fails
 * only with HR_NO_MEMORY. */
hr_status hr_columns_append(hr_column *columns, size_t count, size_t rows, hr_pool *pool,
                            hr_error *error);

/* Takes one `incoming` row, which is a chunk by itself and already lies there in the file. */
void hr_column_adopt_row(hr_column *column, uint64_t offset);

/* Stores what is left. The dataset then exists, and is ready for sealing. */
void hr_column_flush(hr_column *column);

void hr_column_free(hr_column *column);
