#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sysexits.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *hr_must(void *allocated)
{
    if (!allocated) {
        fputs("harrow: error: out of memory\n", stderr);
        _Exit(EX_OSERR);
    }
    return allocated;
}

void *hr_alloc(size_t count, size_t size)
{
    return hr_must(calloc(HR_MAX(count, 1), HR_MAX(size, 1)));
}

void *hr_alloc_data(size_t count, size_t size, hr_error *error)
{
    size_t bytes = 0;
    void *data = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&data, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, HR_MAX(bytes, 1))) {
        hr_error_set(error,
                     "out of memory for %.0f MiB; lower --memory so that work is cut smaller",
                     (double)count * (double)size / (1 << 20));
        return NULL;
    }
    /* Faulting in small pages costs as much as some kernels do. */
    if (bytes >= HUGE_PAGE)
        madvise(data, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return data;
}

void *hr_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = HR_MAX(needed, *capacity + *capacity / 2 + 8);
    return hr_must(reallocarray(items, *capacity, size));
}
