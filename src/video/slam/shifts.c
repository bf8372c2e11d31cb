#include "video/slam/shifts.h"

#include <string.h>

#include "kernels/flow/frames.h"
#include "video/slam/record.h"

enum { NEIGHBOURS = 7, LANES = 16, INDEX_MASK = 4095 };
_Static_assert((int)HR_MOST_FEATURES <= INDEX_MASK, "an index must fit in a key");

/* It orders as the squared gap, with the index for its last bits. */
HR_INLINE int32_t key_of(float x, float y, int32_t index)
{
    union {
        float value;
        int32_t bits;
    } key = {x * x + y * y + 1};
    return (key.bits & ~INDEX_MASK) | index;
}

/* Each lane keeps its keys in order with least and most alone, as branches would be mispredicted.
 */
HR_INLINE void find_nearest(const hr_shifted_spot *known, size_t count, const float xs[LANES],
                            const float ys[LANES], int32_t nearest[NEIGHBOURS][LANES])
{
    int32_t keys[NEIGHBOURS][LANES];
    for (int rank = 0; rank < NEIGHBOURS; rank++)
        for (int lane = 0; lane < LANES; lane++)
            keys[rank][lane] = INT32_MAX;
    for (int32_t i = 0; i < (int32_t)count; i++) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            int32_t key = key_of(known[i].spot.x - xs[lane], known[i].spot.y - ys[lane], i);
            for (int rank = 0; rank < NEIGHBOURS; rank++) {
                int32_t held = keys[rank][lane];
                keys[rank][lane] = held < key ? held : key;
                key = held > key ? held : key;
            }
        }
    }
    memcpy(nearest, keys, sizeof keys);
}

HR_INLINE float median_of(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t below = 0;
        for (size_t j = 0; j < count; j++)
            below += j < i ? values[j] <= values[i] : values[j] < values[i];
        if (below == count / 2)
            return values[i];
    }
    return 0;
}

HR_INLINE void spread(const hr_shifted_spot *known, size_t known_count, hr_shifted_spot *wanted,
                      size_t count)
{
    const size_t near = HR_MIN(known_count, NEIGHBOURS);
    for (size_t first = 0; first < count; first += LANES) {
        const size_t lanes = HR_MIN(count - first, LANES);
        float xs[LANES] = {0}, ys[LANES] = {0};
        for (size_t lane = 0; lane < lanes; lane++) {
            xs[lane] = wanted[first + lane].spot.x;
            ys[lane] = wanted[first + lane].spot.y;
        }
        int32_t nearest[NEIGHBOURS][LANES];
        find_nearest(known, known_count, xs, ys, nearest);
        for (size_t lane = 0; lane < lanes; lane++) {
            for (size_t rank = 0; rank < near; rank++) {
                hr_spot shift = known[nearest[rank][lane] & INDEX_MASK].shift;
                xs[rank] = shift.x;
                ys[rank] = shift.y;
            }
            wanted[first + lane].shift = (hr_spot){median_of(xs, near), median_of(ys, near)};
        }
    }
}

HR_FOR_AVX2 static void spread_avx2(const hr_shifted_spot *known, size_t known_count,
                                    hr_shifted_spot *wanted, size_t count)
{
    spread(known, known_count, wanted, count);
}

void hr_spread_shifts(hr_isa isa, const hr_shifted_spot *known, size_t known_count,
                      hr_shifted_spot *wanted, size_t count)
{
    if (isa == HR_ISA_PLAIN)
        spread(known, known_count, wanted, count);
    else
        spread_avx2(known, known_count, wanted, count);
}
