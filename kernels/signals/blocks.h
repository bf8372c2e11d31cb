/* What the CPU's drivers share. */
#pragma once

#include "kernels/signals/arithmetic.h"

/* Defines NAME_for(isa), which gives the inline function NAME compiled for that instruction set, as
 * a body for hr_parallel_for. */
#ifdef __x86_64__
#define HR_SIGNAL_WIDE __attribute__((target("avx2")))
#else
#define HR_SIGNAL_WIDE
#endif
#define HR_FOR_EACH_ISA(name)                                                                      \
    static void name##_plain(void *context, size_t index)                                          \
    {                                                                                              \
        name(context, index);                                                                      \
    }                                                                                              \
    HR_SIGNAL_WIDE static void name##_wide(void *context, size_t index)                            \
    {                                                                                              \
        name(context, index);                                                                      \
    }                                                                                              \
    static void (*name##_for(hr_isa isa))(void *, size_t)                                          \
    {                                                                                              \
        return isa == HR_ISA_PLAIN ? name##_plain : name##_wide;                                   \
    }

/* A thread takes a share of rows, and goes through it in blocks. */
enum { HR_SIGNAL_SHARE = 1 << 15, HR_SIGNAL_BLOCK = 512 };

/* Those rows as float64: the column itself where it can be, and else `spare`. */
HR_INLINE const double *hr_signal_block(hr_signal signal, size_t first, size_t count, double *spare)
{
    if (signal.values && signal.type == HR_F64)
        return (const double *)signal.values + first;
    for (size_t i = 0; !signal.values && i < count; i++)
        spare[i] = signal.constant;
    for (size_t i = 0; signal.values && i < count; i++)
        spare[i] = hr_signal_at(signal, first + i);
    return spare;
}
