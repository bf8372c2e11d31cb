/* Values as users write them. Each parser takes the whole text or returns false. */
#pragma once

#include <stdbool.h>

/* true, yes, on or 1, and their opposites, in any case. */
bool hr_parse_flag(const char *text, bool *flag);

/* Decimal and finite. */
bool hr_parse_number(const char *text, double *number);

/* 4096, 512M, 1.5G, 4 GB or 4GiB; every unit is a power of 1024. */
bool hr_parse_size(const char *text, double *bytes);

/* 90, 90s, 15m, 1h30m, 2d, or as Slurm has them M:S, H:M:S and D-H:M:S. */
bool hr_parse_seconds(const char *text, double *seconds);

/* The absolute path of what the system would open from `folder` (NULL for the current one), with a
 * leading ~/ standing for the home folder. */
char *hr_user_path(const char *folder, const char *path);
