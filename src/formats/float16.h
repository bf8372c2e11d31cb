/* IEEE 754 half-precision numbers, as their bits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Rounds to nearest, ties to even. What is too large becomes infinite, and every NaN the same. */
void hr_to_float16(const float *values, size_t count, uint16_t *halves);

double hr_from_float16(uint16_t half);
