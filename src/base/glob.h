/* Shell patterns, with ** for any number of folders. No wildcard matches a leading dot. */
#pragma once

#include <stdint.h>

#include "base/text.h"

#define HR_GLOB_CHARACTERS "*?[{\\"
#define HR_TOO_MANY_ALTERNATIVES "more than 16 MiB or 65536 alternatives; use an @list or wildcards"

/* Adds the patterns that {a,b} and the like stand for, or returns false if they are too many. */
bool hr_expand_braces(const char *pattern, hr_strings *patterns);

enum { HR_GLOB_MAX_PARTS = 63 };

/* A pattern without braces, cut at its slashes. */
typedef struct {
    char *text;
    const char *parts[HR_GLOB_MAX_PARTS];
    int count;
} hr_glob;

/* Returns false if it has too many parts. Either way, free `glob->text`. */
bool hr_glob_compile(const char *pattern, hr_glob *glob);

/* A path is matched one name at a time. Bit i is set if the first i parts match the names so far,
 * so 0 means that nothing further down can match. */
typedef uint64_t hr_glob_state;

hr_glob_state hr_glob_start(const hr_glob *glob);
hr_glob_state hr_glob_step(const hr_glob *glob, hr_glob_state state, const char *name);

/* The state in which the whole pattern has matched. */
static inline hr_glob_state hr_glob_end(const hr_glob *glob)
{
    return (hr_glob_state)1 << glob->count;
}

/* The only name that can come next, or NULL if there is a choice. */
const char *hr_glob_next_name(const hr_glob *glob, hr_glob_state state);

/* Neither has a slash. A name always matches itself, whatever characters it has. */
bool hr_glob_matches_name(const char *part, const char *name);

/* Takes no notice of leading or repeated slashes. */
bool hr_glob_matches(const char *pattern, const char *path);
