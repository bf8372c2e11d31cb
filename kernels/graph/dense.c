#include "kernels/graph/dense.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/device/cholesky.h"

enum { KEPT_BITS = 30, MOST_REFINEMENTS = 12 };

bool hr_factor_plainly(double *matrix, size_t order)
{
    for (size_t j = 0; j < order; j++) {
        double *column = matrix + j * order;
        for (const double *earlier = matrix; earlier < column; earlier += order)
            for (size_t i = j; i < order; i++)
                column[i] -= earlier[i] * earlier[j];
        if (!(column[j] > 0))
            return false;
        double root = sqrt(column[j]);
        for (size_t i = j; i < order; i++)
            column[i] /= root;
    }
    return true;
}

#ifdef HARROW_HAVE_LAPACK
/* Fortran passes the length of each string last. */
void dpotrf_(const char *triangle, const int *order, double *matrix, const int *stride, int *info,
             size_t triangle_length);

static bool factor_on_host(double *matrix, size_t order)
{
    int size = (int)order, info = -1;
    dpotrf_("L", &size, matrix, &size, &info, 1);
    return info == 0;
}
#else
#define factor_on_host hr_factor_plainly
#endif

void hr_substitute_forward(const double *factor, size_t order, double *values)
{
    for (size_t j = 0; j < order; j++) {
        const double *column = factor + j * order;
        double value = values[j] /= column[j];
        for (size_t i = j + 1; i < order; i++)
            values[i] -= column[i] * value;
    }
}

void hr_substitute_back(const double *factor, size_t order, double *values)
{
    for (size_t j = order; j-- > 0;) {
        const double *column = factor + j * order;
        double value = values[j];
        for (size_t i = j + 1; i < order; i++)
            value -= column[i] * values[i];
        values[j] = value / column[j];
    }
}

/* Takes a × b from `sum`, and gathers all that is rounded off in `lost`. */
static void take_product(double a, double b, double *sum, double *lost)
{
    double product = a * b, next = *sum - product, taken = *sum - next;
    *lost += (*sum - (next + taken)) + (taken - product) - fma(a, b, -product);
    *sum = next;
}

/* Takes matrix × solution from `residual`, at twice the precision. */
static void find_residual(const double *matrix, size_t order, const double *solution,
                          double *residual, double *lost)
{
    memset(lost, 0, order * sizeof *lost);
    for (size_t j = 0; j < order; j++) {
        const double *column = matrix + j * order;
        take_product(column[j], solution[j], &residual[j], &lost[j]);
        for (size_t i = j + 1; i < order; i++) {
            take_product(column[i], solution[j], &residual[i], &lost[i]);
            take_product(column[i], solution[i], &residual[j], &lost[j]);
        }
        residual[j] += lost[j];
    }
}

/* NaN if any is. */
static double largest_of(const double *values, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < count && !isnan(largest); i++)
        largest = fabs(values[i]) <= largest ? largest : fabs(values[i]);
    return largest;
}

/* Fails to settle if the factor is wrong, or the matrix is singular for this precision. */
static bool refine(const double *matrix, const double *factor, size_t order, double *values)
{
    double *solution = HR_NEW(double, 3 * order), *step = solution + order, *lost = step + order;
    double largest = 0;
    bool has_settled = false;
    for (int turn = 0; turn < MOST_REFINEMENTS && !has_settled; turn++) {
        memcpy(step, values, order * sizeof *step);
        if (turn > 0)
            find_residual(matrix, order, solution, step, lost);
        hr_substitute_forward(factor, order, step);
        hr_substitute_back(factor, order, step);
        for (size_t i = 0; i < order; i++)
            solution[i] += step[i];
        largest = largest_of(solution, order);
        has_settled = isfinite(largest) && largest_of(step, order) <= 1e-14 * largest;
    }
    int exponent = 0;
    frexp(largest, &exponent);
    for (size_t i = 0; i < order && has_settled; i++)
        values[i] = ldexp(rint(ldexp(solution[i], KEPT_BITS - exponent)), exponent - KEPT_BITS) + 0;
    free(solution);
    return has_settled;
}

hr_status hr_solve_dense(const hr_exec *exec, const double *matrix, size_t order, double *values,
                         bool *is_solved, hr_error *error)
{
    double *factor = hr_alloc_data(order * order, sizeof *factor, error);
    if (!factor)
        return HR_NO_MEMORY;
    memcpy(factor, matrix, order * order * sizeof *factor);
    hr_status status = HR_OK;
    if (exec->stream)
        status = hr_factor_with_cusolver(exec->stream, factor, order, is_solved, error);
    else
        *is_solved = factor_on_host(factor, order);
    *is_solved = status == HR_OK && *is_solved && refine(matrix, factor, order, values);
    free(factor);
    return status;
}
