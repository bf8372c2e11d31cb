/* Finding, opening and closing a GPU. */
#include "kernels/device/state.cuh"

#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Loading a kernel on first use can deadlock against an NCCL kernel that is waiting. This runs
 * before CUDA's own constructors, and while no other thread can be reading the environment. */
__attribute__((constructor(101))) static void load_modules_eagerly()
{
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
}

hr_status hr_cuda_status(cudaError_t result, const char *action, hr_error *error)
{
    if (result == cudaSuccess)
        return HR_OK;
    cudaGetLastError(); /* or CUB would report it again, as its own */
    hr_status status = result == cudaErrorMemoryAllocation ? HR_DEVICE_NO_MEMORY : HR_DEVICE_FAULT;
    return HR_FAIL(error, status, "cannot %s on the GPU: %s", action, cudaGetErrorString(result));
}

static void explain_no_device(cudaError_t result, hr_error *why)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (driver == 0)
        hr_error_set(why, "no NVIDIA driver is installed");
    else if (result == cudaErrorInsufficientDriver)
        hr_error_set(why,
                     "the NVIDIA driver supports CUDA %d.%d, but this build needs CUDA %d; update "
                     "the driver or build with an older toolkit",
                     driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    else if (result != cudaSuccess && result != cudaErrorNoDevice)
        hr_error_set(why, "CUDA cannot start: %s", cudaGetErrorString(result));
    else if (visible)
        hr_error_set(why, "CUDA_VISIBLE_DEVICES is '%s', which selects no GPU", visible);
    else
        hr_error_set(why, "the NVIDIA driver finds no GPU");
}

int hr_device_count(hr_error *why_none)
{
    int count = 0;
    cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaSuccess && count > 0)
        return count;
    cudaGetLastError();
    explain_no_device(result, why_none);
    return 0;
}

hr_status hr_device_describe(int ordinal, hr_device_info *info, hr_error *error)
{
    cudaDeviceProp properties;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    HR_TRY(hr_cuda_status(cudaSetDevice(ordinal), "start a context", error));
    HR_TRY(hr_cuda_status(cudaGetDeviceProperties(&properties, ordinal), "read properties", error));
    HR_TRY(hr_cuda_status(cudaMemGetInfo(&free_bytes, &total_bytes), "measure memory", error));
    *info = {};
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->major = properties.major;
    info->minor = properties.minor;
    info->free_bytes = free_bytes;
    info->total_bytes = total_bytes;
    memcpy(info->uuid, properties.uuid.bytes, sizeof info->uuid);
    return HR_OK;
}

static __global__ void probe()
{
}

/* Refuses on opening a GPU that would otherwise fail at its first launch. */
static hr_status check_architecture(const hr_device_info *info, hr_error *error)
{
    cudaFuncAttributes attributes;
    cudaError_t result = cudaFuncGetAttributes(&attributes, (const void *)probe);
    hr_status status = hr_cuda_status(result, "load kernels", error);
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction)
        hr_error_set(error,
                     "this build has no code for the %s; build with "
                     "-DHARROW_CUDA_ARCHITECTURES=%d%d%s",
                     info->name, info->major, info->minor,
                     info->major * 10 + info->minor < 75 ? " and CUDA 12" : "");
    return status;
}

static hr_status read_attribute(const hr_device *device, cudaDeviceAttr attribute, int *value,
                                hr_error *error)
{
    return hr_cuda_status(cudaDeviceGetAttribute(value, attribute, device->ordinal),
                          "read properties", error);
}

static hr_status create_pool(hr_device *device, hr_error *error)
{
    int supported = 0;
    HR_TRY(read_attribute(device, cudaDevAttrMemoryPoolsSupported, &supported, error));
    if (!supported)
        return HR_FAIL(error, HR_DEVICE_FAULT,
                       "the %s has no memory pools; on a virtual GPU, enable unified memory",
                       device->info.name);
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device->ordinal;
    cudaMemPool_t pool = nullptr;
    HR_TRY(hr_cuda_status(cudaMemPoolCreate(&pool, &properties), "make a memory pool", error));
    device->pool = pool;

    /* By default a pool gives its memory back at every wait. */
    uint64_t kept = device->budget;
    return hr_cuda_status(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
                          "make a memory pool", error);
}

static hr_status start(hr_device *device, const hr_device_settings *settings, hr_error *error)
{
    HR_TRY(hr_device_describe(device->ordinal, &device->info, error));
    HR_TRY(check_architecture(&device->info, error));
    HR_TRY(hr_cuda_status(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync),
                          "choose sleeping waits", error));
    HR_TRY(read_attribute(device, cudaDevAttrMultiProcessorCount, &device->multiprocessors, error));
    HR_TRY(read_attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                          &device->shared_bytes_per_block, error));
    device->budget = (size_t)(settings->memory_fraction * (double)device->info.free_bytes);
    device->pin_memory = settings->pin_memory;
    HR_TRY(create_pool(device, error));
    for (int i = 0; i < settings->streams; i++) {
        hr_stream *stream = nullptr;
        HR_TRY(hr_stream_create(device, HR_TASK_PRIORITY, &stream, error));
        device->free_streams.push_back(stream);
    }
    return HR_OK;
}

hr_status hr_device_open(int ordinal, const hr_device_settings *settings, hr_device **device,
                         hr_error *error)
{
    *device = nullptr;
    if (!(settings->memory_fraction > 0 && settings->memory_fraction <= 1))
        return HR_FAIL(error, HR_BAD_USAGE, "memory_fraction must be above 0 and at most 1");
    if (settings->streams < 1)
        return HR_FAIL(error, HR_BAD_USAGE, "streams must be at least 1");
    hr_device *opened = new hr_device();
    opened->ordinal = ordinal;
    hr_status status = start(opened, settings, error);
    if (status == HR_OK)
        *device = opened;
    else
        hr_device_close(opened);
    return status;
}

void hr_device_close(hr_device *device)
{
    if (!device)
        return;
    for (hr_stream *stream : device->free_streams)
        hr_stream_close(stream);
    if (device->pool)
        cudaMemPoolDestroy(device->pool);
    cudaGetLastError();
    delete device;
}

const hr_device_info *hr_device_about(const hr_device *device)
{
    return &device->info;
}

int hr_multiprocessors(const hr_stream *stream)
{
    return stream->device->multiprocessors;
}

/* Always the same limit, so that threads launching one kernel cannot undo each other's. */
cudaError_t hr_allow_all_shared(const hr_stream *stream, const void *kernel)
{
    cudaFuncAttributes attributes;
    cudaError_t result = cudaFuncGetAttributes(&attributes, kernel);
    if (result != cudaSuccess)
        return result;
    int limit = stream->device->shared_bytes_per_block - (int)attributes.sharedSizeBytes;
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
}

void hr_trace_begin(const char *name)
{
    nvtxRangePushA(name);
}

void hr_trace_end(void)
{
    nvtxRangePop();
}
