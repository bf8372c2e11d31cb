/* The vector form of noise_rule.h's sum of distances. */
#pragma once

#include "kernels/points/cpu/lanes.h"
#include "kernels/points/noise_rule.h"

#ifndef HR_PORTABLE_LANES
/* For two points, each half holds x² + y², and z². */
HR_INLINE __m256i partial_squares(const hr_point *first, const hr_point *second, __m256i centre)
{
    __m256i d = _mm256_sub_epi32(
        _mm256_loadu2_m128i((const __m128i *)second, (const __m128i *)first), centre);
    __m256i y = _mm256_bsrli_epi128(_mm256_bslli_epi128(d, 8), 12);
    return _mm256_mul_epi32(d, d) + _mm256_mul_epi32(y, y);
}

/* AVX2 cannot convert 64 bits. Each half is set in a double's fraction, and their sum rounds once.
 */
HR_INLINE __m256d as_doubles(__m256i values)
{
    __m256i high = _mm256_srli_epi64(values, 32) | (__m256i)_mm256_set1_pd(0x1p84);
    __m256i low = _mm256_blend_epi32(values, (__m256i)_mm256_set1_pd(0x1p52), 0xaa);
    return ((__m256d)high - (0x1p84 + 0x1p52)) + (__m256d)low;
}

static double sum_distances(const hr_found *found)
{
    const hr_point *points = found->tree->points;
    const __m256i centre = _mm256_broadcastsi128_si256(*(const __m128i *)&points[found->query]);
    uint32_t *places = found->places;
    for (int i = found->count; i % 4; i++)
        places[i] = found->query;
    __m256d sums = {0};
    for (int i = 0; i < found->count; i += 4) {
        __m256i a = partial_squares(&points[places[i]], &points[places[i + 1]], centre);
        __m256i b = partial_squares(&points[places[i + 2]], &points[places[i + 3]], centre);
        __m256d squares = as_doubles(_mm256_unpacklo_epi64(a, b) + _mm256_unpackhi_epi64(a, b));
        sums += (_mm256_sqrt_pd(squares) + HR_ROUNDS_DISTANCE) - HR_ROUNDS_DISTANCE;
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}
#else
static double sum_distances(const hr_found *found)
{
    return hr_sum_distances(found);
}
#endif
