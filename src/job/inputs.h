/* Finding a pipeline's input files. */
#pragma once

#include "job/job.h"

typedef struct {
    hr_strings paths; /* absolute, sorted by strcmp, each once */
    char *root;       /* the fixed part of the pattern, or the common folder of several */
} hr_input_list;

/* A file named outright is listed even if it is missing, so that it fails alone. A pattern or a
 * folder that gives nothing, or that cannot be read, is HR_BAD_USAGE. Nothing below the folder
 * `excluded` (the run's output) is taken from a folder or a pattern, unless the search itself
 * starts in there: then only its exports are left out. `excluded` may be NULL. */
hr_status hr_list_inputs(const hr_pipeline *pipeline, const char *excluded, hr_input_list *list,
                         hr_error *error);
void hr_input_list_free(hr_input_list *list);

/* Whether one of `only`'s patterns matches the input's name, its base name or its path. */
bool hr_selection_matches(const hr_pipeline *pipeline, const char *name, const char *path);
