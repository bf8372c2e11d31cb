/* A file's text, a stretch at a time, and splitting it into rows of cells. */
#pragma once

#include <stdio.h>

#include "formats/csv/csv.h"

/* Text at hand. A copy looks ahead without moving the original. */
typedef struct {
    const char *at, *end; /* with HR_CSV_PADDING bytes before, and line ends after */
    bool ends_file;
    uint64_t line; /* of `at`, from 1 */
} hr_csv_text;

/* All zeros is a closed one. */
typedef struct {
    FILE *file;
    char *memory, *buffer;
    enum { HR_CSV_NOT_UTF16, HR_CSV_UTF16_LITTLE, HR_CSV_UTF16_BIG } utf16; /* by its mark */
    hr_csv_text text;
} hr_csv_file;

hr_status hr_csv_file_open(hr_csv_file *file, const char *path, hr_error *error);
void hr_csv_file_close(hr_csv_file *file);

/* For when the text holds no whole row and does not end the file. */
hr_status hr_csv_file_refill(hr_csv_file *file, hr_error *error);

typedef struct {
    /* Where each cell ends; the next begins a byte later. */
    const char *ends[HR_CSV_MOST_COLUMNS + 80];
    const char *begin;
    size_t cells; /* more than HR_CSV_MOST_COLUMNS stands for any greater number */
    uint64_t line;
    bool has_line_end, has_open_quote;
} hr_csv_row;

/* Takes the next row from the text, if that holds the whole of one. */
bool hr_csv_next_row(hr_csv_text *text, char delimiter, hr_csv_row *row);

/* As written. Empty beyond the row's end. */
static inline hr_csv_cell hr_csv_raw_cell(const hr_csv_row *row, size_t index)
{
    if (index >= row->cells)
        return (hr_csv_cell){row->begin, row->begin};
    return (hr_csv_cell){index ? row->ends[index - 1] + 1 : row->begin, row->ends[index]};
}

static inline hr_csv_cell hr_csv_cell_of(const hr_csv_row *row, size_t index)
{
    return hr_csv_trim(hr_csv_raw_cell(row, index));
}

/* The number of cells up to the last that is not empty. */
size_t hr_csv_filled_cells(const hr_csv_row *row);
