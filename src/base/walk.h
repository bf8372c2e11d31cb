/* Searching folders for the files that match a pattern. */
#pragma once

#include "base/glob.h"

typedef struct {
    const char *folder; /* absolute; where the pattern starts */
    const hr_glob *glob;
    const char *const *known;             /* the source's extensions */
    bool only_known;                      /* a file must have one of them, besides matching */
    const char *excluded;                 /* a folder not to enter; may be NULL */
    bool (*recognises)(const char *path); /* as a source's; may be NULL */
    const char *marker;                   /* a name that counts as known; may be NULL */
} hr_search;

/* Adds the paths found, in no order. Links are followed, but a folder that can be reached in
 * several ways is read once, under its own name if that is among them. Fails with HR_BAD_USAGE if a
 * folder cannot be read. */
hr_status hr_walk(const hr_search *search, hr_strings *paths, hr_error *error);

/* In any letter case. The extensions end with NULL, and may have their dots or not. */
bool hr_has_extension(const char *name, const char *const *extensions);
