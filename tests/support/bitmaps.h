/* Small pictures for tests of how runs go, where what they show matters little. */
#pragma once

#include <stdint.h>

/* A BMP file of smooth waves that depend on `seed` and have moved `shift` pixels to the right. */
void write_bitmap(const char *path, uint32_t height, uint32_t width, uint64_t seed, double shift);
