/* The simulated machine: its devices, its errors and its settings. */
#include "tests/sim/machine.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <string>

extern "C" {
#include "base/random.h"
}

namespace sim
{

std::recursive_mutex machine;
cudaError_t fault = cudaSuccess;

static __thread cudaError_t last_error;
static __thread int chosen_device;

static uint64_t seed()
{
    return setting("HARROW_SIM_SEED", 1);
}

void misuse(const char *format, ...) /* NOLINT(cert-dcl50-cpp): the compiler checks the format */
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulated device: %s\n", text);
    if (running) {
        dim3 block = block_index();
        fprintf(stderr, "  in thread %u of block (%u, %u, %u), with HARROW_SIM_SEED=%llu\n",
                running->rank, block.x, block.y, block.z, (unsigned long long)seed());
    }
    running = nullptr;
    abort();
}

uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return otherwise;
    char *end = nullptr;
    uint64_t value = strtoull(text, &end, 10);
    const char *units = "KMG";
    const char *unit = *end ? strchr(units, *end) : nullptr;
    if (end == text || (*end && (!unit || end[1]))) {
        running = nullptr;
        misuse("%s is '%s', not a number", name, text);
    }
    return unit ? value << 10 * (unit - units + 1) : value;
}

unsigned random_below(unsigned limit)
{
    static hr_random random = {seed()};
    return (hr_random_bits(&random) >> 32) * limit >> 32;
}

/* The machine's number for each ordinal. As in CUDA, the list ends at its first bad entry. */
static std::vector<int> visible_devices()
{
    long count = (long)setting("HARROW_SIM_DEVICES", 8);
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    std::vector<int> devices;
    while (!list && (long)devices.size() < count)
        devices.push_back((int)devices.size());
    while (list) {
        char *end = nullptr;
        long device = strtol(list, &end, 10);
        if (end == list || device < 0 || device >= count ||
            std::count(devices.begin(), devices.end(), device))
            break;
        devices.push_back((int)device);
        list = *end == ',' ? end + 1 : nullptr;
    }
    return devices;
}

bool is_injected(const char *name, int device)
{
    static auto &calls = *new std::map<std::string, uint64_t>;
    const char *text = getenv(name);
    if (!text || !*text) {
        calls.erase(name);
        return false;
    }
    uint64_t number = visible_devices().at(device);
    if (setting("HARROW_SIM_FAIL_DEVICE", number) != number)
        return false;
    if (strcmp(text, "all") == 0)
        return true;
    char *end = nullptr;
    uint64_t first = strtoull(text, &end, 10);
    if (end == text || (*end && strcmp(end, "+") != 0))
        misuse("%s is '%s', not N, N+ or all", name, text);
    uint64_t call = ++calls[name];
    return *end ? call >= first : call == first;
}

cudaError_t noted(cudaError_t result)
{
    if (result != cudaSuccess)
        last_error = result;
    return result;
}

int current_device()
{
    return chosen_device;
}

static bool exists(int ordinal)
{
    return ordinal >= 0 && (size_t)ordinal < visible_devices().size();
}

} // namespace sim

using namespace sim;

/* Every library's stand-ins are in the program itself. */
extern "C" void *sim_dlopen(const char *file, int flags)
{
    const char *missing = getenv("HARROW_SIM_MISSING_LIBRARY");
    bool is_missing = missing && *missing && strstr(file, missing);
    return dlopen(is_missing ? "/no/such/library" : nullptr, flags);
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidConfiguration:
        return "invalid configuration argument";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle:
        return "invalid resource handle";
    case cudaErrorIllegalAddress:
        return "an illegal memory access was encountered";
    default:
        return "invalid argument";
    }
}

cudaError_t cudaPeekAtLastError()
{
    lock hold(machine);
    return fault ? fault : last_error;
}

cudaError_t cudaGetLastError()
{
    cudaError_t result = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return result;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = (int)visible_devices().size();
    return noted(*count > 0 ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int *ordinal)
{
    *ordinal = chosen_device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal)
{
    if (!exists(ordinal))
        return noted(cudaErrorInvalidDevice);
    chosen_device = ordinal;
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned)
{
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int ordinal)
{
    if (!exists(ordinal))
        return noted(cudaErrorInvalidDevice);
    *properties = {"Simulated GPU", {}, 9, 0};
    snprintf(properties->uuid.bytes, sizeof properties->uuid.bytes, "sim-%d",
             visible_devices()[ordinal]);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int ordinal)
{
    switch (attribute) {
    case cudaDevAttrMultiProcessorCount:
        *value = 3;
        break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
        *value = MAX_SHARED_BYTES;
        break;
    case cudaDevAttrMemoryPoolsSupported:
        *value = 1;
        break;
    }
    return noted(exists(ordinal) ? cudaSuccess : cudaErrorInvalidDevice);
}
