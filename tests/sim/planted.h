/* A block's sum of squares, with a fault planted on request. */
#pragma once

#include "kernels/device/device.h"

typedef enum {
    NO_FAULT,
    MISSING_BARRIER,
    MISSING_WARP_BARRIER,
    DIVERGENT_BARRIER,
    WRITE_OUT_OF_BOUNDS,
    READ_OUT_OF_BOUNDS,
    STATIC_SHARED_OUT_OF_BOUNDS,
    DYNAMIC_SHARED_OUT_OF_BOUNDS,
    SHARED_NOT_INITIALISED,
    MISALIGNED_READ,
    HOST_READS_DEVICE,
    KERNEL_GIVEN_HOST,
    KERNEL_GIVEN_HOST_IN_STRUCT,
    USE_AFTER_FREE,
    READ_BEFORE_WAIT,
    MASK_WITHOUT_CALLER,
    MASK_WITHOUT_SOURCE,
    MASK_WITH_ABSENT_LANES,
    TOO_MANY_THREADS,
    TOO_MUCH_SHARED,
} planted_fault;

enum { PLANTED_COUNT = 128 };

/* The sum of the squares of 0 to PLANTED_COUNT - 1. */
HR_CUDA_ENTRY hr_status sum_squares(hr_stream *stream, planted_fault fault, uint32_t *sum,
                                    hr_error *error);

/* Each of PLANTED_COUNT threads, in two blocks, writes its index to the host array as it runs. */
HR_CUDA_ENTRY hr_status record_order(hr_stream *stream, uint32_t *order, hr_error *error);
