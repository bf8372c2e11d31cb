#pragma once

#include "kernels/device/device.h"

/* Replaces the lower triangle of a symmetric matrix, which lies by columns on the host, by its
 * Cholesky factor, if it is positive definite. Gives HR_BAD_USAGE if cuSOLVER cannot be loaded. */
HR_CUDA_ENTRY hr_status hr_factor_with_cusolver(hr_stream *stream, double *matrix, size_t order,
                                                bool *is_definite, hr_error *error);
