/* Computes a large unit a range of rows at a time, so that one range is written while the next is
 * computed. That pays only where rows that are close in the file are close in space; any other unit
 * is one slab, as is one whose pipeline goes by area. */
#pragma once

#include "run/work/stages.h"

/* Called for each slab in order, from any thread but never from two at once. */
typedef hr_status (*hr_slab_writer)(void *context, const hr_table *rows, hr_error *error);

/* As hr_run_in_blocks, but the rows with their outputs go to `write`. */
hr_status hr_run_in_slabs(hr_unit_run *run, hr_table *own, const hr_table *halo, size_t block_rows,
                          hr_slab_writer write, void *context, hr_error *error);
