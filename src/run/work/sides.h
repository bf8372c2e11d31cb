/* Side tables and rasters on their way from blocks to a result. Each unit writes its blocks' pieces
 * to a file in the output folder. The rank that finishes the result merges those of all the input's
 * units, in bounded memory, into one order that does not show how the input was cut. */
#pragma once

#include <stdio.h>

#include "formats/result_file.h"
#include "job/tile_step.h"
#include "run/work/stash.h"

/* What precedes each piece in a file. A raster's piece is its window's values. A table's is records
 * in the order of their keys: the key, and then each kept field. */
typedef struct {
    uint64_t field; /* among the kept ones: the raster, or the first of the table */
    uint64_t rows, bytes;
    hr_window window;
} hr_side_piece;

/* A kept side table's records. */
typedef struct {
    const hr_field_spec *key;
    hr_field_specs fields;
    size_t key_values, bytes;
} hr_record_layout;

/* False unless kept field `field` is the first of a side table. Free `layout->fields.items`. */
bool hr_lay_out_records(const hr_pipeline *pipeline, size_t field, hr_record_layout *layout);

int hr_compare_keys(const void *first, const void *second, size_t values);

typedef struct {
    const hr_pipeline *pipeline;
    char *path;
    FILE *file; /* NULL if the pipeline keeps nothing beside its rows */
} hr_side_file;

/* Close it even after a failure; `status` is passed on if it is one. */
hr_status hr_side_file_open(const hr_part *part, hr_side_file *sides, hr_error *error);
hr_status hr_side_file_close(hr_side_file *sides, hr_status status, hr_error *error);

/* Adds what is kept of a block's side tables, and of one stage's rasters. */
hr_status hr_add_side_tables(hr_side_file *sides, hr_side_tables *tables, hr_error *error);
hr_status hr_add_rasters(hr_side_file *sides, const hr_table *rasters, hr_window window,
                         hr_error *error);

/* Appends the pieces of all of the input's units to its result, and deletes their files. `fields`
 * are the kept ones as the writer has them, and `windows` has the rasters' at the same places. */
hr_status hr_merge_sides(const hr_part *part, const hr_field_specs *fields,
                         const hr_window *windows, hr_result_writer *writer, hr_pool *pool,
                         hr_error *error);
