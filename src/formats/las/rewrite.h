/* Copying a LAS, LAZ or COPC file with new classes, colours and extra bytes. All else stays as it
 * is, and memory does not grow with the file. */
#pragma once

#include "base/table.h"
#include "formats/las/las.h"

typedef struct {
    const char *name, *description; /* both are cut to fit */
    hr_type type;                   /* neither text nor float16 */
} hr_las_extra;

/* Consecutive records on their way out. Where a change does not fit, the copy fails. */
typedef struct hr_las_records hr_las_records;

uint8_t hr_las_class(const hr_las_records *records, size_t index);
void hr_las_set_class(hr_las_records *records, size_t index, uint8_t code);
void hr_las_set_colour(hr_las_records *records, size_t index, const uint16_t rgb[3]);

/* Sets one of the plan's extras in every record, from values that lie `stride` bytes apart. */
void hr_las_set_extra(hr_las_records *records, size_t extra, const void *values, size_t stride);

typedef struct {
    bool compressed;
    bool needs_colour; /* to set it; a point format without it gives way to the nearest with it */
    /* One that an earlier copy added is overwritten. Any other of the same name stays, and the new
     * one's name gets a prefix. */
    const hr_las_extra *extras;
    size_t extra_count;
    hr_pool *pool;
    /* Gets all records in order, from one thread at a time. */
    hr_status (*change)(void *context, uint64_t first_row, size_t rows, hr_las_records *records,
                        hr_error *error);
    void *context;
} hr_las_changes;

/* Needs hr_las_check_body to have passed. The bytes written do not depend on the threads. */
hr_status hr_las_rewrite(const hr_las_file *file, const hr_las_changes *changes, const char *path,
                         hr_error *error);
