/* A launch: its limits, and turning the device addresses in its arguments into real ones. */
#include "tests/sim/machine.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

namespace sim
{

static size_t &shared_limit(const void *kernel)
{
    static auto &limits = *new std::map<const void *, size_t>;
    return limits.try_emplace(kernel, 48 << 10).first->second;
}

static bool fits(dim3 size, unsigned x, unsigned y, unsigned z)
{
    return size.x - 1 < x && size.y - 1 < y && size.z - 1 < z;
}

static cudaError_t check_limits(const cudaLaunchConfig_t &config, const void *kernel)
{
    dim3 block = config.blockDim;
    if (!fits(config.gridDim, INT32_MAX, 65535, 65535) || !fits(block, 1024, 1024, 64) ||
        block.x * block.y * block.z > MAX_THREADS)
        return cudaErrorInvalidConfiguration;
    if (config.dynamicSmemBytes > shared_limit(kernel))
        return cudaErrorInvalidValue;
    if (device_of(config.stream) != current_device())
        return cudaErrorInvalidResourceHandle;
    return cudaSuccess;
}

/* Returns the allocations that the arguments point into. */
static std::vector<span> translate(const std::vector<address_words> &addresses)
{
    std::vector<span> given;
    for (const address_words &words : addresses) {
        for (size_t i = 0; i < words.count; i++) {
            char *word = static_cast<char *>(words.first) + i * sizeof(void *);
            void *address = nullptr;
            memcpy(&address, word, sizeof address);
            if (words.pointer && address)
                resolve(address, 0, "a kernel");
            span real = {};
            size_t offset = 0;
            if (find_allocation((uintptr_t)address, &real, &offset)) {
                uintptr_t translated = real.start + offset;
                memcpy(word, &translated, sizeof translated);
                given.push_back(real);
            }
        }
    }
    return given;
}

cudaError_t launch(const cudaLaunchConfig_t &config, const kernel_call &call)
{
    lock hold(machine);
    std::shared_ptr<void> arguments(call.arguments, free);
    if (cudaError_t refusal = check_limits(config, call.kernel))
        return noted(refusal);
    bool faults = is_injected("HARROW_SIM_FAIL_LAUNCH", current_device());
    return enqueue(config.stream, [=] {
        if (faults) {
            fault = cudaErrorIllegalAddress;
            return true;
        }
        permit(translate(call.addresses), {(uintptr_t)arguments.get(), call.argument_bytes},
               config.dynamicSmemBytes);
        run_grid(config, call);
        return true;
    });
}

} // namespace sim

using namespace sim;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *)
{
    *attributes = {};
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute, int value)
{
    lock hold(machine);
    if ((size_t)value > MAX_SHARED_BYTES)
        return noted(cudaErrorInvalidValue);
    shared_limit(kernel) = value;
    return cudaSuccess;
}
