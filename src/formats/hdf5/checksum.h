/* The XXH3 of a field's stored bytes, taken piece by piece. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct hr_checksum hr_checksum;

hr_checksum *hr_checksum_create(void);
void hr_checksum_free(hr_checksum *checksum);

void hr_checksum_add(hr_checksum *checksum, const void *data, size_t size);
uint64_t hr_checksum_value(const hr_checksum *checksum);

/* Of one piece: as hr_hash with seed 0, in half the time. */
uint64_t hr_checksum_of(const void *data, size_t size);

/* What hr_checksum_add calls on a processor with AVX2. */
void hr_checksum_add_avx2(hr_checksum *checksum, const void *data, size_t size);
