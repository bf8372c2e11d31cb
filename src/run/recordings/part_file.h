/* One part of a recording on disk: pieces of columns in the order in which they were made, then a
 * directory. It is checksummed and not synced, since a damaged one only has to be made again. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/table.h"

typedef struct {
    char table[HR_MAX_NAME]; /* empty for the source's own */
    char name[HR_MAX_NAME];
    uint64_t row_bytes, rows;
} hr_part_column;

/* All zeros is a closed one. */
typedef struct {
    FILE *file;
    char *path;
    HR_LIST(hr_part_column) columns;
    uint64_t rows; /* of the source's table */
    bool used_device;
    char *damage; /* never NULL once it has been opened */
    uint64_t bytes_left, checksum;
} hr_part_file;

/* Also deletes one that was being written. */
void hr_part_close(hr_part_file *part);

hr_status hr_part_create(hr_part_file *part, const char *temporary, hr_error *error);

/* `table` is NULL for the source's own. */
hr_status hr_part_put(hr_part_file *part, const char *table, const hr_field *field, size_t rows,
                      hr_error *error);

/* Adds the directory, with `rows` and `used_device` as they are now, and moves it to `path`. */
hr_status hr_part_commit(hr_part_file *part, const char *damage, const char *path, hr_error *error);

/* Reading returns false for a part that is missing or damaged. */
bool hr_part_open(hr_part_file *part, const char *path);

/* While `bytes_left` is not 0: the next piece's column and rows, and then its values. */
bool hr_part_next(hr_part_file *part, size_t *column, size_t *rows);
bool hr_part_take(hr_part_file *part, void *values, size_t bytes);
bool hr_part_skip(hr_part_file *part, size_t bytes);
