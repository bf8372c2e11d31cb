/* The cores and the memory that a process may use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HR_MAX_CORES = 4096, HR_MAX_LIMITS = 24 };

typedef struct {
    uint64_t bits[HR_MAX_CORES / 64];
} hr_cores;

static inline int hr_cores_count(const hr_cores *cores)
{
    int count = 0;
    for (size_t i = 0; i < HR_MAX_CORES / 64; i++)
        count += __builtin_popcountll(cores->bits[i]);
    return count;
}

/* A cap on all the processes of one host that have a limit of the same `group`. */
typedef struct {
    uint64_t group;
    uint64_t cores, bytes; /* 0 for no cap */
} hr_limit;

/* Plain data, to be sent between ranks. */
typedef struct {
    hr_cores bound;   /* the process's affinity mask */
    hr_cores offered; /* its parent's: what the launcher had to give */
    int limit_count;
    hr_limit limits[HR_MAX_LIMITS]; /* of the host, of Slurm and of each enclosing cgroup */
} hr_allowance;

/* Reads Slurm's variables, and /proc and the cgroup trees below `root`, which is "" outside tests.
 * What cannot be read sets no limit. */
hr_allowance hr_read_allowance(const char *root);
