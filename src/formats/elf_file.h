/* What has to be known of a shared library before the loader sees it. */
#pragma once

#include "base/error.h"

/* Refuses, with HR_BAD_USAGE, one that has been cut short, which would crash the loader. Any other
 * fault is left for the loader to name. */
hr_status hr_check_library_is_whole(const char *path, hr_error *error);
