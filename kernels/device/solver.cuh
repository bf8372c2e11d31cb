#pragma once

#include "kernels/device/launch.cuh"

/* Solves `count` symmetric 3×3 matrices with cuSOLVER, and waits. Each is 9 finite doubles, both
 * triangles filled in, and is replaced by its three unit eigenvectors one after another, of any
 * sign. `values` gets their 3 eigenvalues, ascending. Both arrays are device memory.
 *
 * Gives HR_BAD_USAGE if cuSOLVER cannot be loaded, and HR_BAD_INPUT if it gets a matrix wrong. */
hr_status hr_solve_symmetric3(hr_stream *stream, double *matrices, double *values, size_t count,
                              hr_error *error);
