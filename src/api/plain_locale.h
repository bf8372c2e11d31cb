/* Numbers in jobs and results have a decimal point, whatever the calling program's locale. */
#pragma once

#include <locale.h>

#include "base/memory.h"

/* For the calling thread. Returns what to give hr_leave_plain_locale. */
static inline locale_t hr_enter_plain_locale(void)
{
    return uselocale(hr_must(newlocale(LC_ALL_MASK, "C", NULL)));
}

static inline void hr_leave_plain_locale(locale_t former)
{
    freelocale(uselocale(former));
}
