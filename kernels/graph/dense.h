/* Dense symmetric equations. Matrices lie by columns, and only their lower triangles count. */
#pragma once

#include "kernels/device/device.h"

/* Replaces the matrix by its Cholesky factor, or returns false if it is not positive definite. */
bool hr_factor_plainly(double *matrix, size_t order);

/* Each replaces `values`, with the factor's inverse or that of its transpose times them. */
void hr_substitute_forward(const double *factor, size_t order, double *values);
void hr_substitute_back(const double *factor, size_t order, double *values);

/* Replaces `values`, the right-hand side, by the solution, unless the matrix is not positive
 * definite. cuSOLVER factors it if there is a stream, and otherwise LAPACK if the build has that.
 * The solution is refined to the last bit and rounded to 30 bits of its largest value, so that the
 * libraries' rounding almost never shows. All arrays are on the host. */
hr_status hr_solve_dense(const hr_exec *exec, const double *matrix, size_t order, double *values,
                         bool *is_solved, hr_error *error);
