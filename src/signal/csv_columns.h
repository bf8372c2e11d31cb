/* Which columns of a CSV file give the fields that a pipeline wants. */
#pragma once

#include "formats/csv/csv.h"
#include "job/sequence_source.h"

typedef struct {
    const char *name; /* of the field; NULL for a likelihood that only screens others */
    int column;
    int screen; /* the pick that holds its point's likelihood, or HR_CSV_NONE */
} hr_csv_pick;
typedef HR_LIST(hr_csv_pick) hr_csv_picks;

/* Sets `column` to the file's own times, or to HR_CSV_NONE. */
hr_status hr_find_time_column(hr_csv_reader *file, int *column, hr_error *error);

/* Adds all that the call asks for, other than `index` and `time`. Names are borrowed. */
hr_status hr_pick_columns(hr_csv_reader *file, const hr_sequence_call *call, hr_csv_picks *picks,
                          hr_error *error);

/* Gives each coordinate its `screen`, adding the likelihoods that have not been picked. */
void hr_pick_likelihoods(const hr_csv_columns *columns, hr_csv_picks *picks);
