/* For loops that the compiler vectorises, or that gain from the later scalar instructions. */
#pragma once

/* Compiles a function, and all that it inlines, for HR_ISA_AVX2 and wider. */
#ifdef __x86_64__
#define HR_FOR_AVX2 __attribute__((target("avx2")))
#else
#define HR_FOR_AVX2
#endif
