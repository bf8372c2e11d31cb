/* What one rank takes of its host. */
#pragma once

#include "job/job.h"
#include "kernels/device/device.h"
#include "run/ranks/world.h"

typedef struct {
    int threads;
    uint64_t memory;   /* the budget for data, in bytes */
    hr_device *device; /* NULL on the CPU; the caller closes it */
} hr_share;

/* Collective. Settings that are given win; the rest is the rank's share of the cores and the memory
 * that the host, its cgroups and the launcher's binding allow, and the GPU of its node-local rank.
 * Rank 0 logs what was chosen and why, and warns of cores that go unused. Fails on every rank
 * alike, with HR_BAD_USAGE, if `device: cuda` cannot be had on one. */
hr_status hr_take_share(hr_world *world, const hr_settings *settings, hr_share *share,
                        hr_error *error);
