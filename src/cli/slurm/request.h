/* The command line that `submit` and `supervise` share: JOB [OPTION]... [-- REST...]. */
#pragma once

#include <getopt.h>

#include "job/job.h"

typedef struct {
    hr_job *job;
    hr_strings run_arguments; /* JOB and the options for `harrow run`, none of them a lone ":" */
    char **rest;              /* what follows "--"; NULL-terminated */
} hr_request;

/* A command's own option. `*value` gets its argument, or "" if it takes none. */
typedef struct {
    const char *name;
    int has_argument;
    const char **value;
} hr_own_option;

/* Reads the command line and loads the job; `own` ends with an empty entry. Fails with
 * HR_BAD_USAGE. The request is to be freed either way. */
hr_status hr_request_read(int argc, char **argv, const hr_own_option *own, hr_request *request,
                          hr_error *error);
void hr_request_free(hr_request *request);
