/* Who started this process, as far as its environment tells. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef enum {
    HR_NO_LAUNCHER, /* also a shell or a batch script in an allocation, and `srun -n 1` */
    HR_MPIRUN,
    HR_SRUN,
    HR_OTHER_LAUNCHER,
} hr_launcher_kind;

typedef struct {
    hr_launcher_kind kind;
    int copies;    /* that it started; 0 if it does not say */
    bool one_host; /* known to hold them all */
    bool has_pmix, has_pmi;
} hr_launcher;

hr_launcher hr_find_launcher(void);

/* HR_BAD_USAGE, saying how to start copies that find each other. */
hr_status hr_refuse_unconnected(const hr_launcher *launcher, hr_error *error);

/* A variable's leading number, or 0 if it has none. */
long hr_environment_number(const char *name);
