/* Holds any steps on points to the promise that no cut shows in a result. */
#pragma once

#include "tests/run/runs.h"

/* A square of the generated town, with outliers, and with duplicates that lie in other tiles. */
typedef struct {
    int metres;
    double density; /* pulses a square metre */
    int columns, rows;
} survey_layout;

/* Writes tiles/, and merged.las with the same points end to end. */
void write_survey(survey_layout layout);

/* Runs `steps`, a list as a job has it, on the CPU. `options` are for the command line. */
void run_steps(const char *steps, const char *input, const char *output, const char *options);

/* Every field, side table and raster of the results in the folder `tiled` is as in the one result
 * in `merged`. Lists of rows must name the same points, or say rightly that they lie elsewhere. */
void assert_tiles_equal_merged(const char *tiled, const char *merged);

/* After write_survey: the tiles equal the merged file, also on several ranks with little memory and
 * with lost borders. Leaves their results in tiled/ and merged/. */
void assert_no_seams(const char *steps);

/* The input, which needs over 400,000 points, gives the same whole, and in parts and blocks on
 * several ranks, also with lost borders. */
void assert_cuts_change_nothing(const char *steps, const char *input);

/* The simulated GPU gives the CPU's bits, also in blocks. It is slow: keep the input small. */
void assert_device_changes_nothing(const char *steps, const char *input);
