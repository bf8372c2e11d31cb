/* Point clouds that are hard on a neighbour search or an eigen solve. */
#pragma once

#include <stddef.h>

#include "base/random.h"

typedef struct {
    const char *name;
    double radius; /* one that suits it, in metres */
    void (*place)(hr_random *random, size_t index, double at[3]);
} cloud_kind;

/* Ends with a NULL name. The first is an ordinary survey. */
extern const cloud_kind cloud_kinds[];

/* rows × 3 metres, shuffled and far from the origin; the caller frees them. */
double *make_cloud(const cloud_kind *kind, size_t rows, hr_random *random);
