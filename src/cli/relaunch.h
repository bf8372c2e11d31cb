/* Starting a run's ranks again after a crash, whoever launches them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What a launch returns in place of an exit status, with the cause in its hr_error. */
enum { HR_CRASHED = -1 };

/* Whether `harrow run` ends with this status when nothing crashed. */
bool hr_is_run_status(int status);

/* Says how `who` ended, from a status as a shell gives it, and returns HR_CRASHED. */
int hr_crashed(hr_error *cause, const char *who, int status);

/* A number that changes whenever an input is finished, fails or is blamed for a crash. */
long hr_progress_mark(const char *output);

/* Calls `launch` until it returns an exit status. Gives up with HR_EXIT_STOPPED once several
 * launches in a row have crashed and left `progress(output)` as it was. */
int hr_launch_until_done(int (*launch)(void *context, hr_error *cause), void *context,
                         const char *output, long (*progress)(const char *output));
