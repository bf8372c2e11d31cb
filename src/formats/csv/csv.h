/* Tables of numbers in CSV: flat ones, and DeepLabCut's. Failures name the line but not the file.
 */
#pragma once

#include <stdint.h>

#include "base/text.h"
#include "formats/csv/number.h"

enum { HR_CSV_MOST_COLUMNS = 4096, HR_CSV_LONGEST_LINE = 1 << 20, HR_CSV_NONE = -1 };

typedef enum { HR_CSV_SIGNAL, HR_CSV_X, HR_CSV_Y, HR_CSV_Z, HR_CSV_LIKELIHOOD } hr_csv_role;

typedef struct {
    char *name;       /* <part>_x and so on for a point, however it is written; "" for none */
    char *other_name; /* a flat header's own text, or else the name without its individual */
    hr_csv_role role;
    int likelihood, y; /* the same point's columns, or HR_CSV_NONE */
} hr_csv_column;
typedef HR_LIST(hr_csv_column) hr_csv_columns;

/* Whether they differ only in letter case, or in which of _ . - and space part their words. */
bool hr_csv_names_match(const char *a, const char *b);

/* The column that the name stands for, or HR_CSV_NONE. Fails if several fit equally well. */
hr_status hr_csv_find(const hr_csv_columns *columns, const char *name, int *column,
                      hr_error *error);

/* From the file's size and its first lines; at least 1. */
hr_status hr_csv_estimate_rows(const char *path, uint64_t *rows, hr_error *error);

typedef struct hr_csv_reader hr_csv_reader;

/* Reads the header. `decimal` is '.', ',' or 0 to go by the numbers. The reader is closed even if
 * this fails. */
hr_status hr_csv_open(const char *path, char decimal, hr_csv_reader **reader, hr_error *error);
void hr_csv_close(hr_csv_reader *reader); /* accepts NULL */

const hr_csv_columns *hr_csv_columns_of(const hr_csv_reader *reader);

/* Whether the rows that come next have text in the column, and no number. */
bool hr_csv_is_text(hr_csv_reader *reader, int column);

typedef struct {
    int column;
    double *values; /* with room for `most_rows` */
} hr_csv_target;

/* Parses only the targets' cells. No rows means that the file has ended; a file without any is
 * refused. */
hr_status hr_csv_read(hr_csv_reader *reader, const hr_csv_target *targets, size_t count,
                      size_t most_rows, size_t *rows, hr_error *error);

/* Lines, from 1; each is 0 if there has been none. */
typedef struct {
    uint64_t first_short_line; /* whose last cells were taken as empty */
    uint64_t cut_line;         /* in which the file ends, and which was left out */
} hr_csv_flaws;

hr_csv_flaws hr_csv_flaws_of(const hr_csv_reader *reader);
