/* Reading the members that a tile's draft or result has stored. Tables are the caller's to free
 * even after a failure. */
#pragma once

#include "formats/result_reader.h"
#include "run/objects/messages.h"

/* The draft with that key, or else the result that stands in for it. For the caller to free. */
char *hr_stored_tile_path(const char *output, const hr_pipeline *pipeline, const char *input,
                          hr_key key);

hr_status hr_load_members(const hr_pipeline *pipeline, hr_result_reader *stored, hr_table *members,
                          hr_error *error);

/* Adds those rows of `from` to `to`, which has the same fields or none yet. */
hr_status hr_add_members(hr_table *to, const hr_table *from, const uint32_t *rows, size_t count,
                         hr_error *error);

/* Adds the members of another tile's piece. Damage, or another piece, is HR_BAD_INPUT. */
hr_status hr_borrow_members(const char *output, const hr_pipeline *pipeline, const char *lender,
                            const hr_loan *loan, hr_table *to, hr_error *error);

/* By x, then y, then z. */
hr_status hr_sort_members(hr_table *members, hr_error *error);
