/* The cheapest matching of rows to columns, where each row has only a few columns to choose from.
 * The work stays among rows that compete, so a crowd costs little more than its parts. */
#pragma once

#include "base/memory.h"

typedef struct {
    int column;
    double cost; /* from 0 to 1, which is the cost of leaving the row unmatched */
} hr_choice;

/* All zeros is empty. Push a row's choices, then end the row. */
typedef struct {
    HR_LIST(hr_choice) choices;
    HR_LIST(size_t) row_ends;
} hr_choices;

/* Gives each row's column, or -1, for the caller to free. */
int *hr_match(const hr_choices *choices, int columns);
