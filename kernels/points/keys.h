/* The fast search's stand-in for the exact order. A key is the bits of a float squared distance
 * with its lowest bits replaced by a slot, which says what point it was. Keys compare as integers,
 * so a list of them is kept sorted with min and max alone, and holds the neighbours themselves.
 *
 * A float distance is within 5 units in the last place of the true one, far less than the HR_SLOTS
 * units of a level. So keys two levels apart are certainly in the exact order, however the floats
 * were rounded or fused, and whatever is closer than that is handed to exact.h. */
#pragma once

#include <string.h>

#include "kernels/points/exact.h"

enum {
    HR_SLOTS = 1 << 12,
    HR_SPARE_KEYS = 2, /* a list holds at least this many beyond k, to show and settle ties */
};

/* These two take an int32_t or a vector of them. What lies at or above HR_CLEAR_OF(key) is
 * certainly farther than `key`. */
#define HR_LEVEL_OF(key) ((key) & -HR_SLOTS)
#define HR_CLEAR_OF(key) (HR_LEVEL_OF(key) + 2 * HR_SLOTS)

HR_INLINE int32_t hr_bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A list starts full of HR_CLEAR_OF(this). */
HR_INLINE int32_t hr_radius_level(hr_reach reach)
{
    return HR_LEVEL_OF(hr_bits_of((float)reach.squared_radius));
}

/* A search may skip any point or box at or above the lesser of HR_CLEAR_OF(its k-th key) and
 * HR_LEVEL_OF(its last key). Its list then says one of these. */
typedef enum {
    HR_KEYS_DECIDE,   /* the first k keys are the neighbours */
    HR_KEYS_INCLUDE,  /* the keys below hr_candidate_limit include them: use hr_settle */
    HR_KEYS_OVERFLOW, /* more points are too close to call than it holds: use hr_search_exactly */
} hr_verdict;

HR_INLINE int32_t hr_candidate_limit(int32_t kth, int32_t radius_level)
{
    return HR_CLEAR_OF(HR_MIN(kth, radius_level));
}

HR_INLINE hr_verdict hr_judge_keys(int32_t kth, int32_t next, int32_t last, int32_t radius_level)
{
    if (HR_CLEAR_OF(kth) <= HR_MIN(next, radius_level))
        return HR_KEYS_DECIDE;
    return last >= hr_candidate_limit(kth, radius_level) ? HR_KEYS_INCLUDE : HR_KEYS_OVERFLOW;
}

/* The same neighbours with a radius just clear of the k-th key, for a quicker exact search. */
HR_INLINE hr_reach hr_narrowed(hr_reach reach, int32_t kth)
{
    int32_t bits = HR_CLEAR_OF(kth);
    float clear;
    memcpy(&clear, &bits, sizeof clear);
    reach.squared_radius = HR_MIN(reach.squared_radius, (uint64_t)clear);
    return reach;
}
