/* XXH3, for telling contents apart. It is no defence against forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

uint64_t hr_hash(const void *data, size_t size, uint64_t seed);
uint64_t hr_hash_text(const char *text);

/* Never 0. Fails with HR_BAD_INPUT. */
hr_status hr_hash_file(const char *path, uint64_t *hash, hr_error *error);
