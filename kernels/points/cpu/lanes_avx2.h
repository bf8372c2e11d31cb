/* Part of lanes.h; lanes_plain.h says what each does. */
#pragma once

#include <immintrin.h>

HR_INLINE hr_ints hr_least(hr_ints a, hr_ints b)
{
    return (hr_ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

HR_INLINE hr_ints hr_most(hr_ints a, hr_ints b)
{
    return (hr_ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

HR_INLINE unsigned hr_lanes_below(hr_ints a, hr_ints b)
{
    return (unsigned)_mm256_movemask_ps((__m256)(a < b));
}

HR_INLINE hr_floats hr_multiply_add(hr_floats a, hr_floats b, hr_floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

HR_INLINE hr_real hr_choose(hr_condition condition, hr_real yes, hr_real no)
{
    return _mm256_blendv_pd(no, yes, (__m256d)condition);
}

HR_INLINE hr_real hr_root(hr_real value)
{
    return _mm256_sqrt_pd(value);
}
