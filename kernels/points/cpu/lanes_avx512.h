/* Part of lanes.h; lanes_plain.h says what each does. */
#pragma once

#include <immintrin.h>

HR_INLINE hr_ints hr_least(hr_ints a, hr_ints b)
{
    return (hr_ints)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

HR_INLINE hr_ints hr_most(hr_ints a, hr_ints b)
{
    return (hr_ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

HR_INLINE unsigned hr_lanes_below(hr_ints a, hr_ints b)
{
    return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b);
}

HR_INLINE hr_floats hr_multiply_add(hr_floats a, hr_floats b, hr_floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

HR_INLINE hr_real hr_choose(hr_condition condition, hr_real yes, hr_real no)
{
    return _mm512_mask_blend_pd(_mm512_movepi64_mask((__m512i)condition), no, yes);
}

HR_INLINE hr_real hr_root(hr_real value)
{
    return _mm512_sqrt_pd(value);
}
