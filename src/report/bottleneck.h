/* Where a run's time went. */
#pragma once

#include "run/folder/account.h"

/* Seconds, summed over the ranks that gave their activity. */
typedef struct {
    size_t ranks;
    double work[HR_WORK_KINDS], busy;
    double cpu, cpu_offered, gpu, gpu_offered;
    uint64_t peak_memory, peak_gpu_memory; /* the highest of any one */
} hr_totals;

hr_totals hr_total_activity(const hr_activity *ranks, size_t count);

/* One sentence of HTML: what took longest, and the setting that bears on it. */
void hr_name_bottleneck(hr_bytes *html, const hr_account *account);

/* The option that makes a step cheaper. The list ends with a NULL step. */
typedef struct {
    const char *step, *verb, *option;
} hr_lever;

extern const hr_lever hr_levers[];
