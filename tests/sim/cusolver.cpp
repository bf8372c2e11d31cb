/* cuSOLVER's batched Jacobi solver, for 3×3 matrices, and its Cholesky factor. */
#include "tests/sim/machine.h"

#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <cstring>

struct cusolverDnContext {
    cudaStream_t stream;
};

struct syevjInfo {
    int max_sweeps = 100;
};

namespace
{

constexpr int MAX_BATCH = 32768;
constexpr int WORK_PER_MATRIX = 24;

using matrix = double[3][3];

void rotate(double &x, double &y, double cosine, double sine)
{
    double old_x = x;
    x = cosine * old_x - sine * y;
    y = sine * old_x + cosine * y;
}

/* Makes `a` diagonal, and turns the rows of `vectors` with it. */
bool diagonalise(matrix &a, matrix &vectors, int sweeps)
{
    for (int turn = 0; turn < 3 * sweeps; turn++) {
        double off = fabs(a[0][1]) + fabs(a[0][2]) + fabs(a[1][2]);
        if (off <= 1e-17 * (fabs(a[0][0]) + fabs(a[1][1]) + fabs(a[2][2])))
            return true;
        int p = turn % 3;
        int q = (turn + 1) % 3;
        if (a[p][q] == 0)
            continue;
        double angle = atan(2 * a[p][q] / (a[q][q] - a[p][p])) / 2;
        double cosine = cos(angle);
        double sine = sin(angle);
        for (auto &row : a)
            rotate(row[p], row[q], cosine, sine);
        for (int k = 0; k < 3; k++) {
            rotate(a[p][k], a[q][k], cosine, sine);
            rotate(vectors[p][k], vectors[q][k], cosine, sine);
        }
        a[p][q] = a[q][p] = 0;
    }
    return false;
}

/* Column-major, from the lower triangle. Signs are random, as callers may not rely on them. */
int solve(double *columns, double *values, int sweeps)
{
    matrix a;
    matrix vectors = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    for (int column = 0; column < 3; column++) {
        for (int row = column; row < 3; row++) {
            a[row][column] = a[column][row] = columns[3 * column + row];
            if (!std::isfinite(a[row][column]))
                sim::misuse("cuSOLVER was given a matrix that is not finite");
        }
    }
    bool converged = diagonalise(a, vectors, sweeps);
    int order[3] = {0, 1, 2};
    std::sort(order, order + 3, [&a](int i, int j) { return a[i][i] < a[j][j]; });
    for (int i = 0; i < 3; i++) {
        double sign = sim::random_below(2) ? 1 : -1;
        values[i] = a[order[i]][order[i]];
        for (int k = 0; k < 3; k++)
            columns[3 * i + k] = sign * vectors[order[i]][k];
    }
    return converged ? 0 : 4;
}

/* Row by row and with fused products, so that it rounds otherwise than LAPACK. Like cuSOLVER, it
 * spoils the upper triangle. */
int factor(double *a, size_t n)
{
    for (size_t row = 0; row < n; row++) {
        for (size_t column = 0; column <= row; column++) {
            double sum = a[column * n + row];
            for (size_t k = column; k-- > 0;)
                sum = fma(-a[row * n + k], a[column * n + k], sum);
            if (column == row && !(sum > 0))
                return (int)row + 1;
            a[column * n + row] = a[row * n + column] =
                column == row ? sqrt(sum) : sum / a[column * n + column];
        }
    }
    return 0;
}

} // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    *handle = new cusolverDnContext();
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    delete handle;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *parameters)
{
    *parameters = new syevjInfo();
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroySyevjInfo(syevjInfo_t parameters)
{
    delete parameters;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDsyevjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t,
                                                    cublasFillMode_t, int n, const double *,
                                                    int stride, const double *, int *work_count,
                                                    syevjInfo_t parameters, int count)
{
    if (n != 3 || stride != 3 || count < 1 || count > MAX_BATCH || !parameters)
        return CUSOLVER_STATUS_INVALID_VALUE;
    *work_count = WORK_PER_MATRIX * count;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDsyevjBatched(cusolverDnHandle_t handle, cusolverEigMode_t job,
                                         cublasFillMode_t fill, int n, double *matrices, int stride,
                                         double *values, double *work, int work_count, int *info,
                                         syevjInfo_t parameters, int count)
{
    int needed = 0;
    cusolverStatus_t status = cusolverDnDsyevjBatched_bufferSize(
        handle, job, fill, n, matrices, stride, values, &needed, parameters, count);
    if (status != CUSOLVER_STATUS_SUCCESS || work_count < needed)
        return CUSOLVER_STATUS_INVALID_VALUE;
    cudaError_t result = sim::enqueue(handle->stream, [=, sweeps = parameters->max_sweeps] {
        size_t batch = count;
        double *a = sim::resolve_array(matrices, 9 * batch, "cuSOLVER");
        double *w = sim::resolve_array(values, 3 * batch, "cuSOLVER");
        int *outcome = sim::resolve_array(info, batch, "cuSOLVER");
        memset(sim::resolve_array(work, needed, "cuSOLVER"), sim::POISON, needed * sizeof *work);
        for (size_t i = 0; i < batch; i++)
            outcome[i] = solve(a + 9 * i, w + 3 * i, sweeps);
        if (sim::is_injected("HARROW_SIM_FAIL_SOLVER", sim::working_device()))
            a[0] += 0.01;
        return true;
    });
    return result == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int n, double *,
                                             int stride, int *work_count)
{
    if (n < 1 || stride != n)
        return CUSOLVER_STATUS_INVALID_VALUE;
    *work_count = n;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                  double *entries, int stride, double *work, int work_count,
                                  int *info)
{
    int needed = 0;
    cusolverStatus_t status =
        cusolverDnDpotrf_bufferSize(handle, fill, n, entries, stride, &needed);
    if (status != CUSOLVER_STATUS_SUCCESS || work_count < needed)
        return CUSOLVER_STATUS_INVALID_VALUE;
    cudaError_t result = sim::enqueue(handle->stream, [=] {
        size_t order = n;
        double *a = sim::resolve_array(entries, order * order, "cuSOLVER");
        memset(sim::resolve_array(work, needed, "cuSOLVER"), sim::POISON, needed * sizeof *work);
        *sim::resolve_array(info, 1, "cuSOLVER") = factor(a, order);
        if (sim::is_injected("HARROW_SIM_FAIL_SOLVER", sim::working_device()))
            a[order * order - 1] /= 2;
        return true;
    });
    return result == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}
