/* Paths and durable writes. Whatever returns `char *` gives the caller a string to free. */
#pragma once

#include "base/error.h"

/* `path` as seen from `folder` (NULL for the current one), made absolute and free of ".", ".." and
 * repeated slashes. The path need not exist. With a folder, only the spelling counts; with NULL,
 * ".." after a link leads where it does for the system. No other link is followed. */
char *hr_path_absolute(const char *folder, const char *path);

/* The folder that holds an absolute path. */
char *hr_path_folder(const char *path);

/* What follows the last slash, within `path`. */
const char *hr_base_name(const char *path);

/* Links are followed. */
bool hr_is_folder(const char *path);

/* The part of `path` below `folder`, or NULL if it lies elsewhere. Both are absolute. */
const char *hr_path_below(const char *folder, const char *path);

/* The way from `folder` to `path`, with ".." as needed. Both are absolute. */
char *hr_path_relative(const char *folder, const char *path);

/* The running program's own file. */
char *hr_program_path(void);

/* HR_OUTPUT_FAILED with "cannot <action> <path>: <errno's text>". */
hr_status hr_output_failed(hr_error *error, const char *action, const char *path);

/* Like mkdir -p. */
hr_status hr_make_folders(const char *path, hr_error *error);

/* Syncs `temporary`, then renames it to the absolute `path`, whose folders are made as needed.
 * After a crash, `path` is the old file or the whole new one. */
hr_status hr_publish_file(const char *temporary, const char *path, hr_error *error);
