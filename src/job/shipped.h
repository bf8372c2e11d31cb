/* Finding a job file, among those that come with Harrow too. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The names of the jobs that come with Harrow, in order, and one's file, for the caller to free. */
hr_strings hr_shipped_jobs(void);
char *hr_shipped_job_path(const char *name);

/* The file that a JOB argument means, for the caller to free: itself, or else the shipped job of
 * that name. Fails with HR_BAD_USAGE. */
hr_status hr_locate_job(const char *name, char **path, hr_error *error);

/* What a job file's paths are relative to, for the caller to free. Links are resolved, so that ".."
 * means the same however the job was reached. */
char *hr_job_folder(const char *path);
