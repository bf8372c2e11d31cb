#include "kernels/points/cpu/lapack.h"

#include "kernels/points/features.h"

/* Fortran passes the length of each string last. */
typedef void symmetric_solver(const char *job, const char *triangle, const int *order,
                              double *matrix, const int *stride, double *values, double *work,
                              const int *work_size, int *info, size_t job_length,
                              size_t triangle_length);

#ifdef HARROW_HAVE_LAPACK
extern symmetric_solver dsyev_;
static symmetric_solver *const dsyev = dsyev_;
#else
static symmetric_solver *const dsyev = NULL;
#endif

bool hr_has_lapack(void)
{
    return dsyev != NULL;
}

bool hr_lapack_solve(double matrix[9], double values[3])
{
    double work[8];
    const int order = 3, work_size = sizeof work / sizeof work[0];
    int info = -1;
    if (hr_has_lapack())
        dsyev("V", "L", &order, matrix, &order, values, work, &work_size, &info, 1, 1);
    return info == 0;
}
