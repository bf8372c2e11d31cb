/* Numbers in cells. Every value has the bits that strtod gives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *begin, *end;
} hr_csv_cell;

/* Takes only a sign, digits with the decimal `mark`, and an exponent. */
bool hr_csv_plain_number(hr_csv_cell cell, char mark, double *value);

/* The same but faster, for up to HR_CSV_BLOCK cells, each with HR_CSV_PADDING bytes before it and
 * no digit just after. They need not be trimmed, and a missing value gives NaN. Returns a bit for
 * each cell that is neither. */
enum { HR_CSV_PADDING = 16, HR_CSV_BLOCK = 64 };
uint64_t hr_csv_padded_numbers(const hr_csv_cell *cells, size_t count, char mark, double *values);

/* Without the spaces and the quotes around it. */
hr_csv_cell hr_csv_trim(hr_csv_cell cell);

/* These take a trimmed cell. */

/* Ignores letter case. */
bool hr_csv_cell_is(hr_csv_cell cell, const char *word);

/* Empty, NaN, NA and the like. */
bool hr_csv_is_missing(hr_csv_cell cell);

typedef struct {
    double value;
    bool has_mark;
    int other_marks; /* points or commas that were taken to set thousands apart */
} hr_csv_number;

/* Also takes infinities, truth values, a typeset minus and thousands that are set apart. */
bool hr_csv_any_number(hr_csv_cell cell, char mark, hr_csv_number *number);

/* With either mark. */
bool hr_csv_is_number(hr_csv_cell cell);
