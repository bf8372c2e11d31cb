/* Filling an options struct from a job's nodes, by its table. A NULL table is an empty one. */
#pragma once

#include "base/names.h"
#include "formats/tree.h"
#include "job/option.h"

/* NULL if there is none of that name. */
const hr_option *hr_option_find(const hr_option *table, const char *name);

void hr_option_names(const hr_option *table, hr_names *names);

static inline bool hr_option_is_path(const hr_option *option)
{
    return option->kind == HR_OPTION_PATH || option->kind == HR_OPTION_COMPANION;
}

/* The option's place in its struct. */
static inline void *hr_option_value(const hr_option *option, void *values)
{
    return (char *)values + option->offset;
}

/* A step's options before even their defaults, for the caller to free. */
struct hr_step;
void *hr_blank_options(const struct hr_step *step);

/* `values` starts zeroed. Fails only if the table is at odds with itself. */
hr_status hr_options_start(const hr_option *table, void *values, hr_error *error);

/* Sets the options that `map` gives, and passes over its other keys. Paths in a file are relative
 * to `folder`. */
hr_status hr_options_read(const hr_option *table, const hr_node *map, const char *folder,
                          void *values, hr_error *error);

/* Refuses a map that lacks a required option of `owner`. */
hr_status hr_options_check_given(const hr_option *table, const hr_node *map, const char *owner,
                                 hr_error *error);

/* Sets one option from text, as the command line would. */
hr_status hr_option_set(const hr_option *option, const char *text, void *values, hr_error *error);

/* Frees what the struct owns, but not the struct, which may be NULL. */
void hr_options_release(const hr_option *table, void *values);

/* What the option accepts, such as "a whole number from 3 to 64". */
hr_advice hr_option_accepts(const hr_option *option);

/* What a node's paths are relative to: `folder`, or NULL for the current one. */
static inline const char *hr_node_folder(const hr_node *node, const char *folder)
{
    return node->place.line > 0 ? folder : NULL;
}
