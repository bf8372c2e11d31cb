/* Sorts and scans from CUB, which only primitives.cu includes: it is slow to compile. Arrays are
 * device memory, counts are below 2^31, and the work is queued. */
#pragma once

#include "kernels/device/launch.cuh"

/* A stable sort by bits [begin_bit, end_bit) of the keys. No two arrays may overlap. */
hr_status hr_sort_pairs(hr_stream *stream, const uint32_t *keys, uint32_t *sorted_keys,
                        const uint32_t *values, uint32_t *sorted_values, size_t count,
                        int begin_bit, int end_bit, hr_error *error);
hr_status hr_sort_pairs(hr_stream *stream, const uint64_t *keys, uint64_t *sorted_keys,
                        const uint32_t *values, uint32_t *sorted_values, size_t count,
                        int begin_bit, int end_bit, hr_error *error);

/* sums[i] is the sum of the values before i, or up to and including i. `sums` may be `values`. */
hr_status hr_exclusive_sum(hr_stream *stream, const uint32_t *values, uint32_t *sums, size_t count,
                           hr_error *error);
hr_status hr_inclusive_sum(hr_stream *stream, const uint32_t *values, uint32_t *sums, size_t count,
                           hr_error *error);
