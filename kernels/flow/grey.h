#pragma once

#include <stdint.h>

#include "kernels/inline.h"

enum { HR_GREY_STEPS = 256 };

/* BT.601 luma, in steps of 1 / HR_GREY_STEPS of a level. */
HR_INLINE int32_t hr_grey_of(const uint8_t *rgb)
{
    return 77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2];
}
