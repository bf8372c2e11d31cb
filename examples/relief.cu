#include <cuda_runtime.h>

#include "relief.h"

static __global__ void find_relief(relief_arrays arrays)
{
    size_t row = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row < arrays.wanted_rows)
        arrays.relief[row] = relief_of(&arrays, row);
}

harrow_status relief_on_gpu(void *stream, const relief_arrays *arrays)
{
    cudaLaunchConfig_t launch = {};
    launch.blockDim = dim3(256);
    launch.gridDim = dim3((unsigned)((arrays->wanted_rows + 255) / 256));
    launch.stream = (cudaStream_t)stream;
    cudaError_t result = cudaLaunchKernelEx(&launch, find_relief, *arrays);
    return result == cudaSuccess ? HARROW_OK
                                 : harrow_fail(HARROW_GPU_FAULT, "%s", cudaGetErrorString(result));
}
