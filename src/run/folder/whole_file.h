/* Files that are held in memory whole, and that can be made again. */
#pragma once

#include "base/bytes.h"

/* Empty unless it is a regular file of at most `most` bytes that can be read. */
hr_bytes hr_read_whole_file(const char *path, size_t most);

/* Replaces `name`, which is below `output`, in one step but without waiting for the disk. Needs no
 * lock. */
hr_status hr_replace_whole_file(const char *output, const char *name, const hr_bytes *content,
                                hr_error *error);
