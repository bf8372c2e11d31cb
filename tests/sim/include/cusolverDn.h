/* The part of cuSOLVER's interface that Harrow uses. */
#pragma once

#include <cuda_runtime.h>

#define CUSOLVER_VER_MAJOR 12

enum cusolverStatus_t {
    CUSOLVER_STATUS_SUCCESS = 0,
    CUSOLVER_STATUS_ALLOC_FAILED = 2,
    CUSOLVER_STATUS_INVALID_VALUE = 3,
    CUSOLVER_STATUS_EXECUTION_FAILED = 6,
};

enum cusolverEigMode_t { CUSOLVER_EIG_MODE_VECTOR = 1 };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER = 0 };

using cusolverDnHandle_t = struct cusolverDnContext *;
using syevjInfo_t = struct syevjInfo *;

extern "C" {
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream);
cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *parameters);
cusolverStatus_t cusolverDnDestroySyevjInfo(syevjInfo_t parameters);
cusolverStatus_t cusolverDnDsyevjBatched_bufferSize(cusolverDnHandle_t handle,
                                                    cusolverEigMode_t job, cublasFillMode_t fill,
                                                    int n, const double *matrices, int stride,
                                                    const double *values, int *work_count,
                                                    syevjInfo_t parameters, int count);
cusolverStatus_t cusolverDnDsyevjBatched(cusolverDnHandle_t handle, cusolverEigMode_t job,
                                         cublasFillMode_t fill, int n, double *matrices, int stride,
                                         double *values, double *work, int work_count, int *info,
                                         syevjInfo_t parameters, int count);
cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t fill,
                                             int n, double *entries, int stride, int *work_count);
cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                  double *entries, int stride, double *work, int work_count,
                                  int *info);
}
