/* Keeping Harrow's files apart from other people's. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether it reads as a result or an index. */
bool hr_is_own_file(const char *path);

/* Moves what lies where a result or the index was into .harrow/displaced, and logs that. A file cut
 * short cannot be told from one that somebody edited or put there. `name` is below `output`. */
hr_status hr_displace(const char *output, const char *name, hr_error *error);
