/* One input, as sources, steps and exporters see it. */
#pragma once

#include "base/box.h"
#include "base/text.h"

typedef struct {
    const char *path; /* absolute */
    const char *name; /* below the pipeline's root */
} hr_input;

/* An HR_OPTION_COMPANION with the input's {dir}, {name} and {stem} filled in, for the caller to
 * free. */
char *hr_companion_path(const char *option, const hr_input *input);

/* Whether it uses none of them, and so is the same for every input. */
bool hr_companion_is_fixed(const char *option);

/* Adds the files, besides the input, on whose content its result depends. `box` is a tile's, in
 * metres. It runs for every input of every run, on any thread. A failure, or a file that cannot be
 * read, fails that input alone. */
typedef hr_status hr_list_companions(const void *options, const hr_input *input, hr_box box,
                                     hr_strings *paths, hr_error *error);
