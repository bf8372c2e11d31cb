#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns 0, and aborts on a broken promise. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
