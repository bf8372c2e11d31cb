/* Numbers of up to 15 characters, four at a time, on processors with AVX2. */
#pragma once

#include "formats/csv/number.h"

/* Takes cells as hr_csv_padded_numbers does. Returns a bit for each that it has parsed; the others'
 * values are left undefined. */
uint64_t hr_csv_short_numbers(const hr_csv_cell *cells, size_t count, char mark, double *values);
