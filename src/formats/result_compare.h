/* Comparing the content of two results, or of two indexes. */
#pragma once

#include "base/text.h"

/* Adds a line to `differences` for each table or field that differs in presence, type, shape, bits,
 * unit or CRS, and for a file that cannot be read. How the data is stored does not count, nor does
 * the record of how it was made, nor the text of an input's error. Memory use is bounded. */
void hr_compare_results(const char *first, const char *second, hr_strings *differences);
