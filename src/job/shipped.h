/* The jobs that come with the program. */
#pragma once

#include "base/error.h"

/* The file that a JOB argument means, for the caller to free: itself, or else the shipped job of
 * that name. Fails with HR_BAD_USAGE. */
hr_status hr_locate_job(const char *name, char **path, hr_error *error);
