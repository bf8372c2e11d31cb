/* One run to an output folder. The kernel's lock dies with its holder, so there is never one to
 * clean up. Some cluster file systems keep such locks per host, so the holder also counts up in the
 * file, and a run on another host looks for that. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct hr_lock hr_lock;

/* Makes the folder if need be, and empties its store of unfinished parts. Fails with HR_BAD_USAGE,
 * naming the holder if there is one. */
hr_status hr_lock_take(const char *output, hr_lock **taken, hr_error *error);

/* Deletes unfinished parts too. Accepts NULL. */
void hr_lock_release(hr_lock *lock);

/* Changes nothing, and does not wait. */
bool hr_lock_is_held(const char *output);
