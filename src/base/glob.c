#include "base/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ALTERNATIVES = 65536, MOST_EXPANDED_BYTES = 16 << 20 };

/* From just inside a brace or past one of its commas, to the next such comma or the closing brace.
 * NULL if the brace is never closed. */
static const char *end_of_alternative(const char *text)
{
    for (int depth = 0; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (depth == 0 && (*text == ',' || *text == '}'))
            return text;
        else
            depth += (*text == '{') - (*text == '}');
    }
    return NULL;
}

/* The first pair of braces with a comma of its own; others are ordinary characters. */
static bool find_braces(const char *pattern, const char **open, const char **close)
{
    for (const char *next = pattern; *next; next++) {
        if (*next == '\\' && next[1]) {
            next++;
        } else if (*next == '{') {
            const char *end = end_of_alternative(next + 1);
            bool has_comma = end && *end == ',';
            while (end && *end == ',')
                end = end_of_alternative(end + 1);
            if (has_comma && end) {
                *open = next;
                *close = end;
                return true;
            }
        }
    }
    return false;
}

static bool expand(const char *pattern, hr_strings *patterns, size_t *bytes)
{
    const char *open = NULL;
    const char *close = NULL;
    size_t length = strlen(pattern);
    *bytes += length;
    if (*bytes > MOST_EXPANDED_BYTES || patterns->count >= MOST_ALTERNATIVES)
        return false;
    if (length >= PATH_MAX || !find_braces(pattern, &open, &close)) {
        HR_PUSH(*patterns, hr_copy(pattern));
        return true;
    }
    bool fits = true;
    for (const char *start = open + 1; fits && start <= close;) {
        const char *end = end_of_alternative(start);
        char *choice = hr_format("%.*s%.*s%s", (int)(open - pattern), pattern, (int)(end - start),
                                 start, close + 1);
        fits = expand(choice, patterns, bytes);
        free(choice);
        start = end + 1;
    }
    return fits;
}

bool hr_expand_braces(const char *pattern, hr_strings *patterns)
{
    size_t bytes = 0;
    return expand(pattern, patterns, &bytes);
}

bool hr_glob_compile(const char *pattern, hr_glob *glob)
{
    *glob = (hr_glob){.text = hr_copy(pattern)};
    char *rest = NULL;
    for (char *part = strtok_r(glob->text, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (glob->count == HR_GLOB_MAX_PARTS)
            return false;
        if (!hr_equal(part, "."))
            glob->parts[glob->count++] = part;
    }
    return true;
}

static hr_glob_state bit(int index)
{
    return (hr_glob_state)1 << index;
}

/* A ** may stand for no folder at all. */
static hr_glob_state skip_folders(const hr_glob *glob, hr_glob_state state)
{
    for (int i = 0; i < glob->count; i++)
        if ((state & bit(i)) && hr_equal(glob->parts[i], "**"))
            state |= bit(i + 1);
    return state;
}

hr_glob_state hr_glob_start(const hr_glob *glob)
{
    return skip_folders(glob, bit(0));
}

bool hr_glob_matches_name(const char *part, const char *name)
{
    return hr_equal(part, name) || fnmatch(part, name, FNM_PERIOD) == 0;
}

hr_glob_state hr_glob_step(const hr_glob *glob, hr_glob_state state, const char *name)
{
    hr_glob_state next = 0;
    for (int i = 0; i < glob->count; i++) {
        if (!(state & bit(i)))
            continue;
        if (hr_equal(glob->parts[i], "**"))
            next |= name[0] == '.' ? 0 : bit(i);
        else if (hr_glob_matches_name(glob->parts[i], name))
            next |= bit(i + 1);
    }
    return skip_folders(glob, next);
}

const char *hr_glob_next_name(const hr_glob *glob, hr_glob_state state)
{
    for (int i = 0; i < glob->count; i++)
        if (state == bit(i) && !strpbrk(glob->parts[i], HR_GLOB_CHARACTERS))
            return glob->parts[i];
    return NULL;
}

bool hr_glob_matches(const char *pattern, const char *path)
{
    hr_glob glob;
    hr_glob_state state = hr_glob_compile(pattern, &glob) ? hr_glob_start(&glob) : 0;
    char *names = hr_copy(path);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest); name && state; name = strtok_r(NULL, "/", &rest))
        state = hr_glob_step(&glob, state, name);
    free(names);
    free(glob.text);
    return state & hr_glob_end(&glob);
}
