/* Copies one block's rows out of its unit, runs the steps on them, and puts the outputs back. */
#pragma once

#include "run/work/stages.h"

/* Row numbers. With no array, they are simply all below `count`. */
typedef struct {
    uint32_t *rows;
    size_t count;
} hr_row_set;

typedef struct {
    hr_row_set own;  /* rows of the unit that get their results here */
    hr_row_set near; /* other rows of the unit within reach */
    hr_row_set lent; /* rows of the unit's halo within reach */
    hr_box box;      /* from which reach is measured */
    hr_box territory;
} hr_block_members;

/* Adds the kept outputs to `own` if they are not there yet. Reorders `near` and `lent`. */
hr_status hr_run_block(hr_unit_run *run, hr_table *own, const hr_table *halo,
                       hr_block_members *members, hr_error *error);
