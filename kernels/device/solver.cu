#include "kernels/device/solver.cuh"

#include "kernels/device/cholesky.h"
#include "kernels/device/library.cuh"
#include "kernels/device/state.cuh"

#include <cusolverDn.h>
#include <string>

namespace
{

/* cuSOLVER refuses or overflows on large batches. */
constexpr size_t CHUNK = 16384;

/* Far above rounding, and far below what a float32 result would show. */
constexpr double TOLERANCE = 1e-9;

struct cusolver_library {
    hr_status status;
    hr_error error;
    decltype(&::cusolverDnCreate) cusolverDnCreate;
    decltype(&::cusolverDnDestroy) cusolverDnDestroy;
    decltype(&::cusolverDnSetStream) cusolverDnSetStream;
    decltype(&::cusolverDnCreateSyevjInfo) cusolverDnCreateSyevjInfo;
    decltype(&::cusolverDnDestroySyevjInfo) cusolverDnDestroySyevjInfo;
    decltype(&::cusolverDnDsyevjBatched_bufferSize) cusolverDnDsyevjBatched_bufferSize;
    decltype(&::cusolverDnDsyevjBatched) cusolverDnDsyevjBatched;
    decltype(&::cusolverDnDpotrf_bufferSize) cusolverDnDpotrf_bufferSize;
    decltype(&::cusolverDnDpotrf) cusolverDnDpotrf;
};

cusolver_library load_cusolver()
{
    cusolver_library loaded = {};
    std::string file = "libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR);
    loaded.status = hr_load_library(
        file.c_str(),
        {HR_SYMBOL(loaded, cusolverDnCreate), HR_SYMBOL(loaded, cusolverDnDestroy),
         HR_SYMBOL(loaded, cusolverDnSetStream), HR_SYMBOL(loaded, cusolverDnCreateSyevjInfo),
         HR_SYMBOL(loaded, cusolverDnDestroySyevjInfo),
         HR_SYMBOL(loaded, cusolverDnDsyevjBatched_bufferSize),
         HR_SYMBOL(loaded, cusolverDnDsyevjBatched), HR_SYMBOL(loaded, cusolverDnDpotrf_bufferSize),
         HR_SYMBOL(loaded, cusolverDnDpotrf)},
        &loaded.error);
    return loaded;
}

const cusolver_library &cusolver()
{
    static const cusolver_library library = load_cusolver();
    return library;
}

hr_status solver_status(cusolverStatus_t result, hr_error *error)
{
    if (result == CUSOLVER_STATUS_SUCCESS)
        return HR_OK;
    cudaGetLastError();
    if (result == CUSOLVER_STATUS_ALLOC_FAILED)
        return HR_FAIL(error, HR_DEVICE_NO_MEMORY, "cuSOLVER is out of GPU memory");
    return HR_FAIL(error, HR_DEVICE_FAULT, "cuSOLVER failed with status %d", (int)result);
}

/* Written so that a NaN fails. */
__device__ bool is_solution(const double *matrix, const double *vectors, const double *values)
{
    double scale = 0;
    for (int i = 0; i < 9; i++)
        scale += fabs(matrix[i]);
    bool good = values[0] <= values[1] && values[1] <= values[2];
    for (size_t i = 0; i < 3; i++) {
        const double *v = vectors + 3 * i;
        for (size_t j = 0; j < 3; j++) {
            const double *row = matrix + 3 * j;
            const double *w = vectors + 3 * j;
            double residual = row[0] * v[0] + row[1] * v[1] + row[2] * v[2] - values[i] * v[j];
            double skew = w[0] * v[0] + w[1] * v[1] + w[2] * v[2] - (i == j ? 1 : 0);
            good = good && fabs(residual) <= TOLERANCE * scale && fabs(skew) <= TOLERANCE;
        }
    }
    return good;
}

__global__ void count_wrong(const double *matrices, const double *vectors, const double *values,
                            const int *info, size_t count, unsigned *wrong)
{
    size_t i = hr_grid_index();
    if (i >= count)
        return;
    if (info[i] != 0 || !is_solution(matrices + 9 * i, vectors + 9 * i, values + 3 * i))
        atomicAdd(wrong, 1U);
}

} // namespace

struct hr_solver {
    cusolverDnHandle_t handle;
    syevjInfo_t parameters;
};

static void close_solver(hr_solver *solver)
{
    if (solver->parameters)
        cusolver().cusolverDnDestroySyevjInfo(solver->parameters);
    cusolver().cusolverDnDestroy(solver->handle);
    delete solver;
}

static hr_status open_solver(hr_stream *stream, hr_error *error)
{
    const cusolver_library &library = cusolver();
    if (library.status != HR_OK)
        return HR_FAIL(error, library.status, "%s", library.error.text);
    cusolverDnHandle_t handle = nullptr;
    HR_TRY(solver_status(library.cusolverDnCreate(&handle), error));
    hr_solver *solver = new hr_solver{handle, nullptr};
    cusolverStatus_t result = library.cusolverDnSetStream(handle, stream->cuda);
    if (result == CUSOLVER_STATUS_SUCCESS)
        result = library.cusolverDnCreateSyevjInfo(&solver->parameters);
    if (result == CUSOLVER_STATUS_SUCCESS) {
        stream->solver = solver;
        stream->close_solver = close_solver;
    } else {
        close_solver(solver);
    }
    return solver_status(result, error);
}

static hr_status solve_chunk(hr_stream *stream, double *matrices, double *values, size_t count,
                             unsigned *wrong, hr_error *error)
{
    const hr_solver *solver = stream->solver;
    int work_count = 0;
    HR_TRY(solver_status(cusolver().cusolverDnDsyevjBatched_bufferSize(
                             solver->handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, 3,
                             matrices, 3, values, &work_count, solver->parameters, (int)count),
                         error));
    hr_scratch<double> work(stream);
    hr_scratch<double> originals(stream);
    hr_scratch<int> info(stream);
    HR_TRY(work.allocate((size_t)work_count, error));
    HR_TRY(originals.allocate(9 * count, error));
    HR_TRY(info.allocate(count, error));
    HR_TRY(hr_device_copy(stream, originals.get(), matrices, 9 * count * sizeof(double), error));
    HR_TRY(solver_status(cusolver().cusolverDnDsyevjBatched(
                             solver->handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, 3,
                             matrices, 3, values, work.get(), work_count, info.get(),
                             solver->parameters, (int)count),
                         error));
    return hr_launch(stream, "check eigenvectors", hr_grid_over(count), error, count_wrong,
                     originals.get(), matrices, values, info.get(), count, wrong);
}

hr_status hr_solve_symmetric3(hr_stream *stream, double *matrices, double *values, size_t count,
                              hr_error *error)
{
    if (!stream->solver)
        HR_TRY(open_solver(stream, error));
    unsigned wrong = 0;
    hr_scratch<unsigned> counter(stream);
    HR_TRY(counter.allocate(1, error));
    HR_TRY(hr_device_fill(stream, counter.get(), 0, sizeof wrong, error));
    for (size_t first = 0; first < count; first += CHUNK)
        HR_TRY(solve_chunk(stream, matrices + 9 * first, values + 3 * first,
                           HR_MIN(CHUNK, count - first), counter.get(), error));
    HR_TRY(hr_download(stream, &wrong, counter.get(), sizeof wrong, error));
    if (wrong > 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "cuSOLVER did not solve %u of %zu matrices; use the default solver", wrong,
                       count);
    return HR_OK;
}

hr_status hr_factor_with_cusolver(hr_stream *stream, double *matrix, size_t order,
                                  bool *is_definite, hr_error *error)
{
    if (!stream->solver)
        HR_TRY(open_solver(stream, error));
    cusolverDnHandle_t handle = stream->solver->handle;
    const size_t bytes = order * order * sizeof *matrix;
    const int side = (int)order;
    hr_scratch<double> factor(stream);
    hr_scratch<double> work(stream);
    hr_scratch<int> info(stream);
    HR_TRY(factor.allocate(order * order, error));
    HR_TRY(info.allocate(1, error));
    HR_TRY(hr_upload(stream, factor.get(), matrix, bytes, error));
    int work_count = 0;
    HR_TRY(solver_status(cusolver().cusolverDnDpotrf_bufferSize(
                             handle, CUBLAS_FILL_MODE_LOWER, side, factor.get(), side, &work_count),
                         error));
    HR_TRY(work.allocate((size_t)work_count, error));
    HR_TRY(solver_status(cusolver().cusolverDnDpotrf(handle, CUBLAS_FILL_MODE_LOWER, side,
                                                     factor.get(), side, work.get(), work_count,
                                                     info.get()),
                         error));
    int failed_minor = 0;
    HR_TRY(hr_download(stream, &failed_minor, info.get(), sizeof failed_minor, error));
    *is_definite = failed_minor == 0;
    return *is_definite ? hr_download(stream, matrix, factor.get(), bytes, error) : HR_OK;
}
