#include "kernels/stats/narrow.h"

#include <math.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

typedef struct {
    int64_t uppers, lowers, upper_squares, products, lower_squares;
} part_sums;

#ifdef __x86_64__
#define AVX2_INLINE HR_INLINE __attribute__((target("avx2")))

AVX2_INLINE __m256i products_of(__m256i a, __m256i b)
{
    return _mm256_mul_epi32(a, b) +
           _mm256_mul_epi32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
}

/* The loop of sum_narrow, which compilers widen lane by lane. Returns how many it took. */
__attribute__((target("avx2"))) static size_t sum_vectors(const float *values, size_t count,
                                                          float scale, part_sums *total)
{
    enum { RUN = 8 * 64 }; /* whose parts add up within 32 bits a lane */
    __m256i ones = _mm256_set1_epi32(1), wide[5] = {{0}};
    size_t done = 0;
    for (; done + RUN <= count; done += RUN) {
        __m256i uppers = {0}, lowers = {0};
        for (size_t i = done; i < done + RUN; i += 8) {
            __builtin_prefetch(values + count + i, 0, 2); /* the next call's, as a rule */
            __m256 scaled = _mm256_loadu_ps(values + i) * scale;
            __m256i upper = _mm256_cvttps_epi32(scaled);
            __m256i lower = _mm256_cvttps_epi32((scaled - _mm256_cvtepi32_ps(upper)) *
                                                (float)(1 << LOWER_BITS));
            uppers = _mm256_add_epi32(uppers, upper);
            lowers = _mm256_add_epi32(lowers, lower);
            wide[2] += products_of(upper, upper);
            wide[3] += products_of(upper, lower);
            wide[4] += products_of(lower, lower);
        }
        wide[0] += products_of(uppers, ones);
        wide[1] += products_of(lowers, ones);
    }
    int64_t sums[5];
    for (int i = 0; i < 5; i++)
        sums[i] = wide[i][0] + wide[i][1] + wide[i][2] + wide[i][3];
    *total = (part_sums){sums[0], sums[1], sums[2], sums[3], sums[4]};
    return done;
}
#endif

HR_INLINE bool sum_narrow(hr_isa isa, const float *values, size_t count, hr_narrow_sums *sums)
{
    int exponent = 0;
    if (!are_narrow(values, count, sums, &exponent))
        return false;
    float scale = ldexpf(1, UPPER_BITS - exponent - 1);
    part_sums total = {0};
    size_t done = 0;
#ifdef __x86_64__
    if (isa != HR_ISA_PLAIN)
        done = sum_vectors(values, count, scale, &total);
#endif
    (void)isa;
    for (size_t i = done; i < count; i++) {
        float scaled = values[i] * scale;
        int32_t upper = (int32_t)scaled;
        int32_t lower = (int32_t)((scaled - (float)upper) * (1 << LOWER_BITS));
        total.uppers += upper;
        total.lowers += lower;
        total.upper_squares += (int64_t)upper * upper;
        total.products += (int64_t)upper * lower;
        total.lower_squares += (int64_t)lower * lower;
    }
    sums->place = (uint32_t)(HR_MOMENTS_POINT + exponent + 1 - UPPER_BITS - LOWER_BITS);
    sums->subtotal = (hr_subtotal){
        .sum = ((hr_u128)total.uppers << LOWER_BITS) + (hr_u128)total.lowers,
        .squares = ((hr_u128)total.upper_squares << 2 * LOWER_BITS) +
                   ((hr_u128)total.products << (LOWER_BITS + 1)) + (hr_u128)total.lower_squares};
    return true;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static bool sum_with_avx2(const float *values, size_t count,
                                                          hr_narrow_sums *sums)
{
    return sum_narrow(HR_ISA_AVX2, values, count, sums);
}
#endif

bool hr_sum_narrow(hr_isa isa, const float *values, size_t count, hr_narrow_sums *sums)
{
#ifdef __x86_64__
    if (isa != HR_ISA_PLAIN)
        return sum_with_avx2(values, count, sums);
#endif
    (void)isa;
    return sum_narrow(HR_ISA_PLAIN, values, count, sums);
}
