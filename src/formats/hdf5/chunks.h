/* HDF5's standard shuffle and deflate filters, done outside the library and so outside its lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HR_DEFLATE_LEVEL = 1 };

/* The most that `size` bytes can grow to. */
size_t hr_chunk_bound(size_t size);

/* `packed` has room for hr_chunk_bound(size), and `values` is overwritten. Returns the packed size.
 */
size_t hr_chunk_pack(unsigned char *values, size_t size, size_t value_size, unsigned char *packed);

/* Fails unless `packed` is whole and holds exactly `size` bytes. Gives the first `wanted` of them.
 */
bool hr_chunk_unpack(const unsigned char *packed, size_t packed_size, size_t size,
                     size_t value_size, unsigned char *values, size_t wanted);
