/* Small symmetric positive definite systems. Only a matrix's lower triangle is used. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "kernels/inline.h"

/* In place, with the reciprocals on the diagonal. False if it is not positive definite. */
HR_INLINE bool hr_cholesky_factor(double *matrix, int size)
{
    for (int row = 0; row < size; row++) {
        for (int column = 0; column <= row; column++) {
            double sum = matrix[row * size + column];
            for (int k = 0; k < column; k++)
                sum -= matrix[row * size + k] * matrix[column * size + k];
            if (column == row && !(sum > 0))
                return false;
            matrix[row * size + column] =
                column < row ? sum * matrix[column * size + column] : 1 / sqrt(sum);
        }
    }
    return true;
}

/* Replaces the right-hand side with the solution. */
HR_INLINE void hr_cholesky_solve(const double *factor, int size, double *values)
{
    for (int row = 0; row < size; row++) {
        for (int k = 0; k < row; k++)
            values[row] -= factor[row * size + k] * values[k];
        values[row] *= factor[row * size + row];
    }
    for (int row = size - 1; row >= 0; row--) {
        for (int k = row + 1; k < size; k++)
            values[row] -= factor[k * size + row] * values[k];
        values[row] *= factor[row * size + row];
    }
}

/* Normal equations in up to six unknowns. All zeros is none. */
typedef struct {
    double matrix[36], right[6];
} hr_equations;

/* Asks that slope · step = wanted. */
HR_INLINE void hr_add_equation(hr_equations *sums, const double slope[6], double wanted,
                               double weight)
{
    for (int row = 0; row < 6; row++) {
        double weighted = weight * slope[row];
        for (int column = 0; column <= row; column++)
            sums->matrix[row * 6 + column] += weighted * slope[column];
        sums->right[row] += weighted * wanted;
    }
}

/* Leaves the step in `right`. An unknown that no equation has stays put. */
HR_INLINE bool hr_solve_equations(hr_equations *sums)
{
    for (int row = 0; row < 6; row++)
        sums->matrix[row * 7] += sums->matrix[row * 7] * 1e-9 + 1e-18;
    if (!hr_cholesky_factor(sums->matrix, 6))
        return false;
    hr_cholesky_solve(sums->matrix, 6, sums->right);
    return true;
}
