/* Telling a user which name they may have meant. */
#pragma once

#include "base/text.h"

/* Borrows its strings. */
typedef HR_LIST(const char *) hr_names;

/* Does nothing if the name is there already. */
void hr_names_add(hr_names *names, const char *name);

typedef struct {
    char text[512];
} hr_advice;

/* "did you mean 'x'?" if one of `names` is near `wrong`, else "the <plural> are: a, b and c".
 * Releases `names`. */
hr_advice hr_advise(const char *wrong, hr_names *names, const char *plural);

/* "a, b <conjunction> c", cut short if need be. */
hr_advice hr_join_names(const hr_names *names, const char *conjunction);

/* The same for an array that ends with NULL, or is NULL. */
hr_advice hr_join_words(const char *const *words, const char *conjunction);
