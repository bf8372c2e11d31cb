/* Comparing the content of two results, or of two indexes. */
#pragma once

#include "base/text.h"

/* Adds a line to `differences` for each table or field that differs in presence, type, shape, bits,
 * unit, names or CRS, and for a file that cannot be read. How the data is stored does not count,
 * nor does the record of how it was made, nor the text of an input's error. Memory use is bounded.
 * `sharded` may be NULL, or names pipelines for which an index's `result` and `row` do not count.
 */
void hr_compare_results(const char *first, const char *second, const hr_strings *sharded,
                        hr_strings *differences);
