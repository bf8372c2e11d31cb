/* Stages 1 and 2 on the CPU, and the choice of each pixel's least total, for one row at a time. */
#pragma once

#include "kernels/stereo/arithmetic.h"

/* Its stores overlap none of its loads, of which there are too many for the compiler to test. */
#ifdef __clang__
#define HR_INDEPENDENT_LOOP _Pragma("clang loop vectorize(assume_safety)")
#else
#define HR_INDEPENDENT_LOOP _Pragma("GCC ivdep")
#endif

enum { HR_DISPARITY_LANES = 32, HR_CODE_BYTES = 2 * HR_CENSUS_BYTES };

typedef struct {
    int width, disparities;
    int padded; /* disparities, rounded up to whole lanes */
    ptrdiff_t stride;
    const uint8_t *grey[2], *centres[2];
    const uint8_t *across, *down; /* jump penalties from the left (one more) and from above */

    /* Working memory, which starts as zeros. */
    uint8_t *codes[2];       /* HR_CODE_BYTES for each of width + padded */
    uint8_t *from_above;     /* width × padded; lasts from row to row */
    uint8_t *costs, *totals; /* width × padded */

    /* For each pixel. */
    uint16_t *keys;
    uint8_t *totals_before, *totals_after; /* beside the least; anything at the range's ends */
} hr_stereo_row;

void hr_match_row_plain(const hr_stereo_row *row);
void hr_match_row_avx2(const hr_stereo_row *row);
