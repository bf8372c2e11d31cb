#pragma once

#include <stdbool.h>

/* Replaces a symmetric 3×3 matrix by its unit eigenvectors, one after another, and gives their
 * eigenvalues ascending. False if LAPACK fails, or is not in this build. */
bool hr_lapack_solve(double matrix[9], double values[3]);
