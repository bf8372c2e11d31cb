/* A seeded generator (SplitMix64) that gives the same numbers on every machine. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} hr_random;

static inline uint64_t hr_random_bits(hr_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline uint64_t hr_random_below(hr_random *random, uint64_t limit)
{
    return hr_random_bits(random) % limit;
}

/* Uniform in [low, high). */
static inline double hr_random_between(hr_random *random, double low, double high)
{
    return low + (high - low) * (double)(hr_random_bits(random) >> 11) / 9007199254740992.0;
}
