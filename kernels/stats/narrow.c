#include "kernels/stats/narrow.h"

#include <math.h>

/* A value is cut into an upper and a lower part of these many bits. */
enum { UPPER_BITS = 22, LOWER_BITS = 23, FRACTION_BITS = 23, BIAS = 127, FARTHEST_EXPONENT = 100 };

HR_INLINE float float_of_order(int32_t order)
{
    float value;
    memcpy(&value, &(uint32_t){hr_flip_negative((uint32_t)order)}, sizeof value);
    return value;
}

/* Sets the extremes and the exponent of the largest size. */
HR_INLINE bool are_narrow(const float *values, size_t count, hr_narrow_sums *sums, int *exponent)
{
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    uint32_t largest = 0, below_smallest = UINT32_MAX; /* zero wraps, and so does not count */
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        int32_t order = (int32_t)hr_flip_negative(bits);
        uint32_t size = bits & INT32_MAX;
        least = HR_MIN(least, order);
        greatest = HR_MAX(greatest, order);
        largest = HR_MAX(largest, size);
        below_smallest = HR_MIN(below_smallest, size - 1);
    }
    sums->least = float_of_order(least);
    sums->greatest = float_of_order(greatest);
    *exponent = largest ? (int)(largest >> FRACTION_BITS) - BIAS : 0;
    int spread = (int)(largest >> FRACTION_BITS) - (int)((below_smallest + 1) >> FRACTION_BITS);
    return *exponent >= -FARTHEST_EXPONENT && *exponent <= FARTHEST_EXPONENT &&
           spread < UPPER_BITS + LOWER_BITS - FRACTION_BITS;
}

HR_INLINE bool sum_narrow(const float *values, size_t count, hr_narrow_sums *sums)
{
    int exponent = 0;
    if (!are_narrow(values, count, sums, &exponent))
        return false;
    float scale = ldexpf(1, UPPER_BITS - exponent - 1);
    int64_t uppers = 0, lowers = 0, upper_squares = 0, products = 0, lower_squares = 0;
    for (size_t i = 0; i < count; i++) {
        float scaled = values[i] * scale;
        int32_t upper = (int32_t)scaled;
        int32_t lower = (int32_t)((scaled - (float)upper) * (1 << LOWER_BITS));
        uppers += upper;
        lowers += lower;
        upper_squares += (int64_t)upper * upper;
        products += (int64_t)upper * lower;
        lower_squares += (int64_t)lower * lower;
    }
    sums->place = (uint32_t)(HR_MOMENTS_POINT + exponent + 1 - UPPER_BITS - LOWER_BITS);
    sums->subtotal =
        (hr_subtotal){.sum = ((hr_u128)uppers << LOWER_BITS) + (hr_u128)lowers,
                      .squares = ((hr_u128)upper_squares << 2 * LOWER_BITS) +
                                 ((hr_u128)products << (LOWER_BITS + 1)) + (hr_u128)lower_squares};
    return true;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static bool sum_with_avx2(const float *values, size_t count,
                                                          hr_narrow_sums *sums)
{
    return sum_narrow(values, count, sums);
}
#endif

bool hr_sum_narrow(hr_isa isa, const float *values, size_t count, hr_narrow_sums *sums)
{
#ifdef __x86_64__
    if (isa != HR_ISA_PLAIN)
        return sum_with_avx2(values, count, sums);
#endif
    (void)isa;
    return sum_narrow(values, count, sums);
}
