/* Storing a value with the same bits on every processor. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "kernels/inline.h"

#define HR_QUIET_NAN 0x7fc00000U

/* Processors disagree on the NaN that arithmetic makes, so one is written by its bits. Adding zero
 * turns −0 into 0. */
HR_INLINE void hr_store_float(float *to, double value, bool defined)
{
    const uint32_t quiet_nan = HR_QUIET_NAN;
    float undefined;
    memcpy(&undefined, &quiet_nan, sizeof undefined);
    *to = defined ? (float)value + 0.0F : undefined;
}
