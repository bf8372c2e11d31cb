/* Whether a file's decimal mark is the point or the comma. */
#pragma once

#include "formats/csv/lines.h"

typedef struct {
    char mark;      /* 0 until a number has had either */
    bool may_group; /* the other one is known to set thousands apart */
} hr_csv_decimals;

/* Parses a trimmed cell of `row`, which the text `after` follows. The first number with a mark
 * settles it, with the help of those after it. Fails with words that follow the cell's text. */
hr_status hr_csv_parse_cell(hr_csv_decimals *decimals, hr_csv_cell cell, const hr_csv_row *row,
                            hr_csv_text after, char delimiter, double *value, hr_error *error);
