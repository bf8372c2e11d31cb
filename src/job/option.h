/* Option tables. Parsing, range checks, help and the resume key all derive from them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

/* Each kind names the C type that it is stored as. */
typedef enum {
    HR_OPTION_FLAG,      /* bool */
    HR_OPTION_INTEGER,   /* int */
    HR_OPTION_NUMBER,    /* double */
    HR_OPTION_CHOICE,    /* int: an index into `choices` */
    HR_OPTION_POINT,     /* hr_point_option, written [x, y, z] */
    HR_OPTION_SIZE,      /* uint64_t bytes, written 512M or 4G */
    HR_OPTION_SECONDS,   /* double, written 90, 90s, 15m, 4h or 3:59:00 */
    HR_OPTION_PATH,      /* char *, absolute */
    HR_OPTION_NODE,      /* hr_node *, borrowed until the job is loaded; its reader checks it */
    HR_OPTION_TEXT,      /* char * */
    HR_OPTION_WORDS,     /* hr_strings: one word, or a list */
    HR_OPTION_NUMBERS,   /* hr_numbers_option: one number, or a list */
    HR_OPTION_COMPANION, /* char *: a path that may use {dir}, {name} and {stem} of the input */
} hr_option_kind;

typedef struct {
    bool given;
    double at[3];
} hr_point_option;

enum { HR_MOST_NUMBERS = 16 };

typedef struct {
    int count; /* 0 if not given */
    double at[HR_MOST_NUMBERS];
} hr_numbers_option;

/* Arrays of these end with a NULL name. */
typedef struct {
    const char *name;
    const char *help;
    hr_option_kind kind;
    size_t offset;                /* in the options struct */
    const char *initial;          /* the default as a user would write it; NULL leaves zeros */
    double least, most;           /* inclusive, for numeric kinds; both 0 for any value */
    const char *const *choices;   /* ends with NULL */
    const char *const *synonyms;  /* pairs of a word and the value it means; ends with NULL */
    const char *word_for_zero;    /* accepted in place of a number, such as "auto" */
    int fewest_items, most_items; /* of words or numbers; both 0 for any number of them */
    bool required;
    bool nan_unless_given;  /* for a number or a time that has no default */
    bool changes_no_result; /* so it is left out of the resume key, as paths always are */
} hr_option;
