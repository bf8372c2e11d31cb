/* Device memory. The addresses that the host gets lie in a range that is never readable; the bytes
 * are elsewhere, and only queued work learns where. Addresses are not reused for a long time, so a
 * stale one finds nothing. */
#include "tests/sim/machine.h"

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

struct CUmemPoolHandle_st {
    int device;
};

namespace sim
{
namespace
{

constexpr size_t ADDRESS_BYTES = (size_t)64 << 30;
constexpr size_t ALIGNMENT = 256;
constexpr size_t GAP = 4096;

struct allocation {
    size_t bytes;
    int device;
    void *real; /* NULL until its stream gets there */
    bool freed; /* its stream has yet to get there */
};

struct heap {
    char *addresses;
    size_t next;
    std::map<uintptr_t, allocation> allocations;
    std::map<int, size_t> used; /* by device */
};

span address_range;
struct sigaction earlier_handler;

/* Returning repeats the access, which then goes to the earlier handler. */
void explain_crash(int signal_number, siginfo_t *info, void *)
{
    static const char text[] = "simulated device: host code touched device memory\n";
    if (is_device_address(info->si_addr) && write(STDERR_FILENO, text, sizeof text - 1) < 0)
        abort();
    sigaction(signal_number, &earlier_handler, nullptr);
    if (info->si_code <= 0) /* it was sent, so nothing will repeat */
        raise(signal_number);
}

heap *reserve_addresses()
{
    void *start =
        mmap(nullptr, ADDRESS_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        misuse("cannot reserve addresses for device memory");
    address_range = {(uintptr_t)start, ADDRESS_BYTES};
    struct sigaction handler = {};
    handler.sa_sigaction = explain_crash;
    handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &handler, &earlier_handler);
    return new heap{static_cast<char *>(start), GAP, {}, {}};
}

heap &the_heap()
{
    static heap *const instance = reserve_addresses();
    return *instance;
}

size_t capacity()
{
    size_t bytes = setting("HARROW_SIM_MEMORY", (size_t)4 << 30);
    if (bytes > ADDRESS_BYTES / 4)
        misuse("HARROW_SIM_MEMORY is at most 16G");
    return bytes;
}

size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

char *take_addresses(size_t bytes)
{
    heap &h = the_heap();
    size_t room = aligned(bytes) + GAP;
    for (;;) {
        if (h.next + room > ADDRESS_BYTES)
            h.next = GAP;
        char *start = h.addresses + h.next;
        auto above = h.allocations.lower_bound((uintptr_t)start);
        if (above == h.allocations.end() || above->first >= (uintptr_t)start + room) {
            h.next += room;
            return start;
        }
        h.next = above->first - address_range.start + aligned(above->second.bytes) + GAP;
    }
}

template <typename T>
T *host_side(T *address, const char *user)
{
    if (is_device_address(address))
        misuse("%s takes device memory for the host's", user);
    return address;
}

} // namespace

bool is_device_address(const void *address)
{
    return address_range.holds((uintptr_t)address, 1);
}

bool find_allocation(uintptr_t address, span *real, size_t *offset)
{
    auto &allocations = the_heap().allocations;
    auto above = allocations.upper_bound(address);
    if (above == allocations.begin())
        return false;
    const auto &[start, found] = *--above;
    *real = {(uintptr_t)found.real, found.bytes};
    *offset = address - start;
    return *offset <= found.bytes && found.real && found.device == working_device();
}

void *resolve(const void *address, size_t bytes, const char *user)
{
    span real = {};
    size_t offset = 0;
    if (!is_device_address(address))
        misuse("%s was given host memory", user);
    if (!find_allocation((uintptr_t)address, &real, &offset))
        misuse("%s was given memory that is freed, on another device, or from a stream that has "
               "not been waited for",
               user);
    if (bytes > real.bytes - offset)
        misuse("%s goes out of bounds: %zu bytes at offset %zu of %zu", user, bytes, offset,
               real.bytes);
    return (void *)(real.start + offset); /* NOLINT(performance-no-int-to-ptr) */
}

} // namespace sim

using namespace sim;

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    lock hold(machine);
    *total_bytes = capacity();
    *free_bytes = *total_bytes - std::min(*total_bytes, the_heap().used[current_device()]);
    return noted(fault);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties)
{
    if (properties->allocType != cudaMemAllocationTypePinned ||
        properties->location.type != cudaMemLocationTypeDevice)
        return noted(cudaErrorInvalidValue);
    *pool = new CUmemPoolHandle_st{properties->location.id};
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void *)
{
    return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    delete pool;
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    lock hold(machine);
    if (fault)
        return noted(fault);
    size_t &used = the_heap().used[pool->device];
    if (is_injected("HARROW_SIM_FAIL_ALLOC", pool->device) || bytes > capacity() ||
        used + bytes > capacity())
        return noted(cudaErrorMemoryAllocation);
    used += bytes;
    *memory = take_addresses(bytes);
    allocation &made = the_heap().allocations[(uintptr_t)*memory];
    made = {bytes, pool->device, nullptr, false};
    return enqueue(stream, [&made] {
        made.real = aligned_alloc(ALIGNMENT, aligned(made.bytes) + ALIGNMENT);
        if (!made.real)
            misuse("the host has no room for %zu bytes of device memory", made.bytes);
        memset(made.real, POISON, made.bytes);
        return true;
    });
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream)
{
    lock hold(machine);
    auto found = the_heap().allocations.find((uintptr_t)memory);
    if (found == the_heap().allocations.end() || found->second.freed)
        misuse("memory was freed twice, or is not a device allocation");
    found->second.freed = true;
    the_heap().used[found->second.device] -= found->second.bytes;
    return enqueue(stream, [found, memory] {
        free(resolve(memory, 0, "a free"));
        the_heap().allocations.erase(found);
        return true;
    });
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned)
{
    lock hold(machine);
    *memory = is_injected("HARROW_SIM_FAIL_PINNED", current_device()) ? nullptr : malloc(bytes);
    return noted(*memory ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeHost(void *memory)
{
    free(memory);
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address)
{
    sim::lock hold(sim::machine);
    attributes->type =
        sim::is_device_address(address) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    if ((uintptr_t)to < (uintptr_t)from + bytes && (uintptr_t)from < (uintptr_t)to + bytes)
        misuse("the two sides of a copy overlap");
    return enqueue(stream, [=] {
        const char *user = "a copy";
        memcpy(kind == cudaMemcpyDeviceToHost ? host_side(to, user) : resolve(to, bytes, user),
               kind == cudaMemcpyHostToDevice ? host_side(from, user) : resolve(from, bytes, user),
               bytes);
        return true;
    });
}

cudaError_t cudaMemsetAsync(void *memory, int byte, size_t bytes, cudaStream_t stream)
{
    return enqueue(stream, [=] {
        memset(resolve(memory, bytes, "a fill"), byte, bytes);
        return true;
    });
}
