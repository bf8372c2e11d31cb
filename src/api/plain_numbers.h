/* Whatever the calling program has chosen, Harrow's numbers have a decimal point, round to nearest,
 * keep their subnormals and raise no trap. */
#pragma once

#include <fenv.h>
#include <locale.h>

#include "base/memory.h"

typedef struct {
    locale_t locale;
    fenv_t arithmetic;
} hr_callers_numbers;

/* For the calling thread; threads that it starts inherit the arithmetic. */
static inline hr_callers_numbers hr_enter_plain_numbers(void)
{
    hr_callers_numbers former = {.locale = uselocale(hr_must(newlocale(LC_ALL_MASK, "C", NULL)))};
    fegetenv(&former.arithmetic);
    fesetenv(FE_DFL_ENV);
    return former;
}

static inline void hr_leave_plain_numbers(const hr_callers_numbers *former)
{
    fesetenv(&former->arithmetic);
    freelocale(uselocale(former->locale));
}
