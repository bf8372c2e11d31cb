/* What the kernels that compare consecutive frames share on the host. */
#pragma once

#include "kernels/pictures.h"

/* Compiles a function, and all that it inlines, for HR_ISA_AVX2 and wider. */
#ifdef __x86_64__
#define HR_FOR_AVX2 __attribute__((target("avx2")))
#else
#define HR_FOR_AVX2
#endif

/* Refuses frames that differ in size, or are too large to index. There must be one at least. */
hr_status hr_check_frames(const hr_picture_view *pictures, hr_error *error);
