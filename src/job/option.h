/* Option tables. Parsing, range checks, help and the resume key all derive from them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each kind names the C type that it is stored as. */
typedef enum {
    HR_OPTION_FLAG,    /* bool */
    HR_OPTION_INTEGER, /* int */
    HR_OPTION_NUMBER,  /* double */
    HR_OPTION_CHOICE,  /* int: an index into `choices` */
    HR_OPTION_POINT,   /* hr_point_option, written [x, y, z] */
    HR_OPTION_SIZE,    /* uint64_t bytes, written 512M or 4G */
    HR_OPTION_SECONDS, /* double, written 90, 90s, 15m, 4h or 3:59:00 */
    HR_OPTION_PATH,    /* char *, absolute */
    HR_OPTION_NODE,    /* hr_node *, borrowed: a job's own lists, which their reader checks */
} hr_option_kind;

typedef struct {
    bool given;
    double at[3];
} hr_point_option;

/* Arrays of these end with a NULL name. */
typedef struct {
    const char *name;
    const char *help;
    hr_option_kind kind;
    size_t offset;               /* in the options struct */
    const char *initial;         /* the default as a user would write it; NULL leaves zeros */
    double least, most;          /* inclusive, for numeric kinds; both 0 for any value */
    const char *const *choices;  /* ends with NULL */
    const char *const *synonyms; /* pairs of a word and the choice it means; ends with NULL */
    const char *word_for_zero;   /* accepted in place of a number, such as "auto" */
} hr_option;
