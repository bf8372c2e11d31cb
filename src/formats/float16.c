#include "formats/float16.h"

#include <math.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_SIGN = 0x8000,
    DROPPED_BITS = 13,
    BIAS_CHANGE = (127 - 15) << 23,
    SINGLE_LEAST_NORMAL_HALF = 0x38800000, /* 2^-14 */
    SINGLE_ONE_HALF = 0x3f000000,
    SINGLE_TOO_LARGE = 0x47800000, /* 2^16 */
    SINGLE_INFINITY = 0x7f800000,
};

static inline int32_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A choice without a branch, which would keep the loop from using vectors. */
static inline uint32_t choose(int condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = -(uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

static inline uint16_t narrow(float value)
{
    int32_t size = bits_of(fabsf(value));
    uint32_t odd = ((uint32_t)size >> DROPPED_BITS) & 1;
    uint32_t normal =
        ((uint32_t)size - BIAS_CHANGE + (1 << (DROPPED_BITS - 1)) - 1 + odd) >> DROPPED_BITS;
    /* Floats from 0.5 are 2^-24 apart, as subnormal halves are, so this sum does the rounding. */
    uint32_t subnormal = (uint32_t)bits_of(fabsf(value) + 0.5F) - SINGLE_ONE_HALF;
    uint32_t half = choose(size < SINGLE_LEAST_NORMAL_HALF, subnormal, normal);
    half = choose(size >= SINGLE_TOO_LARGE, HALF_INFINITY, half);
    half |= ((uint32_t)bits_of(value) >> 16) & HALF_SIGN;
    return (uint16_t)choose(size > SINGLE_INFINITY, HALF_NAN, half);
}

#ifdef __x86_64__
/* Returns how many it took. */
__attribute__((target("avx2,f16c"))) static size_t narrow_vectors(const float *values, size_t count,
                                                                  uint16_t *halves)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256 eight = _mm256_loadu_ps(values + i);
        eight =
            _mm256_blendv_ps(eight, _mm256_set1_ps(NAN), _mm256_cmp_ps(eight, eight, _CMP_UNORD_Q));
        _mm_storeu_si128((void *)(halves + i), _mm256_cvtps_ph(eight, _MM_FROUND_TO_NEAREST_INT));
    }
    return i;
}
#endif

void hr_to_float16(const float *values, size_t count, uint16_t *halves)
{
    size_t i = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        i = narrow_vectors(values, count, halves);
#endif
    for (; i < count; i++)
        halves[i] = narrow(values[i]);
}

double hr_from_float16(uint16_t half)
{
    int exponent = (half >> 10) & 31;
    int fraction = half & 1023;
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return half & HALF_SIGN ? -size : size;
}
