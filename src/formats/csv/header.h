/* Finding the delimiter and the header among a file's first lines, and naming the columns. */
#pragma once

#include "formats/csv/lines.h"

/* Moves the text past the header. `row` is scratch. The columns need freeing even on failure. */
hr_status hr_csv_read_header(hr_csv_text *text, hr_csv_row *row, char *delimiter,
                             hr_csv_columns *columns, hr_error *error);

/* names.c */

/* What a word such as "x" or "score" says of a column; HR_CSV_SIGNAL if nothing. */
hr_csv_role hr_csv_role_of(hr_csv_cell word);

/* For the caller to free: valid UTF-8, with no control character and no '/'. */
char *hr_csv_name_from(hr_csv_cell cell);

void hr_csv_name_flat(const hr_csv_row *header, hr_csv_columns *columns);

/* Of DeepLabCut's header rows, with a name for each column. `individuals` may be empty. */
void hr_csv_name_stacked(const hr_strings *individuals, const hr_strings *parts,
                         const hr_csv_row *coordinates, hr_csv_columns *columns);

void hr_csv_columns_free(hr_csv_columns *columns);
