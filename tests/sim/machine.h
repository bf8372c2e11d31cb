/* What the simulator's own files share. One lock guards all of it, and one kernel runs at a time.
 */
#pragma once

#include "tests/sim/kernel.h"

#include <mutex>
#include <vector>

namespace sim
{

/* Turing's, the least of the GPUs supported. */
constexpr size_t MAX_SHARED_BYTES = 64 << 10;
constexpr unsigned MAX_THREADS = 1024;
constexpr unsigned LANES = 32;

using lock = std::lock_guard<std::recursive_mutex>;
extern std::recursive_mutex machine;

/* The sticky error, which every call gives from then on. */
extern cudaError_t fault;

/* Notes a failure as the thread's last error, and passes it on. */
cudaError_t noted(cudaError_t result);

int current_device();
int device_of(cudaStream_t stream);
int working_device(); /* of the queued work that is running */

/* An environment variable's number, which may end in K, M or G. */
uint64_t setting(const char *name, uint64_t otherwise);

/* Counts a call, and says whether the variable (N, N+ or all) asks for it to fail. */
bool is_injected(const char *name, int device);

struct span {
    uintptr_t start;
    size_t bytes;

    bool holds(uintptr_t address, size_t size) const
    {
        return address - start < bytes && size <= bytes - (address - start);
    }
};

/* The real bytes of the usable allocation that a device address lies in or just past, and the
 * address's offset in it. */
bool find_allocation(uintptr_t address, span *real, size_t *offset);

/* A thread of the running block. Times count the synchronisations so far. */
struct thread {
    unsigned rank; /* in the block */
    dim3 index;
    span stack;
    uint64_t block_started, block_synced;
    uint64_t lane_synced[LANES]; /* with each lane of its warp */
};

/* NULL outside a kernel. */
extern __thread thread *running;
extern uint64_t now;

void run_grid(const cudaLaunchConfig_t &config, const kernel_call &call);

/* Sets what the kernel about to run may touch, beside its stacks and static shared memory. */
void permit(std::vector<span> allocations, span arguments, size_t dynamic_shared_bytes);

} // namespace sim
