/* Strings. Whatever returns `char *` gives the caller a string to free. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

char *hr_copy(const char *text);
char *hr_format(const char *format, ...) HR_PRINTF(1);
bool hr_equal(const char *a, const char *b);

/* Owns its strings. */
typedef HR_LIST(char *) hr_strings;
void hr_strings_free(hr_strings *strings);

/* Returned by value, for use as a printf argument: hr_size_text(n).text. */
typedef struct {
    char text[32];
} hr_short_text;

hr_short_text hr_size_text(double bytes);       /* "1.5 GiB" */
hr_short_text hr_count_text(double count);      /* "3.75 M" */
hr_short_text hr_duration_text(double seconds); /* "1.9 s", "4 min 05 s" */

/* "" for 1, else "s". */
const char *hr_plural(size_t count);
