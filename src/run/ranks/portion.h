/* How the ranks of one host divide its cores and memory. */
#pragma once

#include "run/ranks/allowance.h"

typedef struct {
    int threads; /* at least 1 */
    uint64_t bytes;
    int unused_cores; /* that the host's ranks could have had, but for their binding */
} hr_portion;

/* The portion of ranks[index], given all `count` ranks of its host. */
hr_portion hr_divide_host(const hr_allowance *ranks, size_t count, size_t index);
