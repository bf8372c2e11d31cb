/* Part of lanes.h. */
#pragma once

HR_INLINE hr_ints hr_least(hr_ints a, hr_ints b)
{
    return a ^ ((a ^ b) & (b < a));
}

HR_INLINE hr_ints hr_most(hr_ints a, hr_ints b)
{
    return b ^ ((a ^ b) & (b < a));
}

/* Bit i is set where a[i] < b[i]. */
HR_INLINE unsigned hr_lanes_below(hr_ints a, hr_ints b)
{
    hr_ints below = a < b;
    unsigned bits = 0;
    for (int lane = 0; lane < HR_LANES; lane++)
        bits |= (unsigned)below[lane] & 1U << lane;
    return bits;
}

/* a × b + c, rounded once or twice. */
HR_INLINE hr_floats hr_multiply_add(hr_floats a, hr_floats b, hr_floats c)
{
    return a * b + c;
}

HR_INLINE hr_real hr_choose(hr_condition condition, hr_real yes, hr_real no)
{
    return (hr_real)(((hr_condition)yes & condition) | ((hr_condition)no & ~condition));
}

HR_INLINE hr_real hr_root(hr_real value)
{
    for (int lane = 0; lane < HR_REAL_LANES; lane++)
        value[lane] = sqrt(value[lane]);
    return value;
}
