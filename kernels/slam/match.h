/* Matching binary descriptors. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/inline.h"

/* 256 comparisons of brightness around a corner. They are taken upright and at one scale, so they
 * bear some 15 degrees of roll and a quarter more or less in size. */
typedef struct {
    uint64_t bits[4];
} hr_descriptor;

HR_INLINE uint32_t hr_descriptor_distance(const hr_descriptor *a, const hr_descriptor *b)
{
    uint32_t distance = 0;
    for (int i = 0; i < 4; i++)
#ifdef __CUDA_ARCH__
        distance += (uint32_t)__popcll(a->bits[i] ^ b->bits[i]);
#else
        distance += (uint32_t)__builtin_popcountll(a->bits[i] ^ b->bits[i]);
#endif
    return distance;
}

enum { HR_NO_MATCH = -1, HR_MOST_DESCRIPTORS = 1 << 20 };

typedef struct {
    const hr_descriptor *from, *to;
    uint32_t from_count, to_count; /* at most HR_MOST_DESCRIPTORS */
    uint32_t most_distance;        /* in bits; the same corner is usually within 64 */
    uint32_t most_percent;         /* of the distance to the second nearest */
} hr_match_args;

/* For each of `from`, its index in `to` or HR_NO_MATCH. A match is the nearest both ways, and of
 * equals the first. All arrays are on the host, even with a stream. */
hr_status hr_match_descriptors(const hr_exec *exec, const hr_match_args *args, int32_t *matches,
                               hr_error *error);
