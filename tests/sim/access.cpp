/* Sees every load and store of a kernel before it happens: checks its bounds and alignment, poisons
 * shared memory on a block's first use, and finds races in shared memory. */
#include "tests/sim/machine.h"

#include <algorithm>
#include <cstring>
#include <link.h>

/* Declared in kernels/device/launch.cuh. The second half only catches what runs past the first. */
alignas(16) thread_local unsigned char hr_dynamic_shared_bytes[2 * sim::MAX_SHARED_BYTES];

namespace sim
{
namespace
{

constexpr size_t WORD = 4;

struct access {
    uint64_t time;
    uint16_t rank;
    uint8_t bytes; /* a bit for each byte of the word */
    bool atomic;
};

/* What has been done to a word of shared memory. Two readers are kept, so that a thread's own read
 * does not hide everyone else's. */
struct history {
    uint64_t block_started;
    uint8_t poisoned;
    access write, reads[2];
};

struct permissions {
    std::vector<span> allocations;
    span recent; /* one of those */
    span arguments;
    span constants; /* the program's image */
    span shared;    /* the program's thread-local variables, as __shared__ makes them */
    span past_dynamic;
    std::vector<history> histories;
};

permissions *may;

int find_segments(dl_phdr_info *program, size_t, void *)
{
    uintptr_t start = UINTPTR_MAX;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const auto &segment = program->dlpi_phdr[i];
        uintptr_t address = program->dlpi_addr + segment.p_vaddr;
        if (segment.p_type == PT_TLS)
            may->shared = {(uintptr_t)program->dlpi_tls_data, segment.p_memsz};
        if (segment.p_type == PT_LOAD) {
            start = std::min(start, address);
            may->constants = {start, address + segment.p_memsz - start};
        }
    }
    return 1; /* the program comes first, and the libraries do not matter */
}

void check_order(const thread &self, const access &earlier, unsigned bytes, const char *does,
                 const char *did)
{
    if (earlier.time < self.block_synced || earlier.rank == self.rank || !(earlier.bytes & bytes))
        return;
    if (earlier.rank / LANES == self.rank / LANES &&
        earlier.time < self.lane_synced[earlier.rank % LANES])
        return;
    misuse("missing barrier: thread %u %s shared memory that thread %u %s", self.rank, does,
           earlier.rank, did);
}

/* Two plain writes may race, as when many threads raise one flag. */
void touch_word(const thread &self, unsigned char *word, unsigned bytes, use kind)
{
    history &past = may->histories[((uintptr_t)word - may->shared.start) / WORD];
    if (past.block_started != self.block_started) {
        past.block_started = self.block_started;
        past.poisoned = 0;
    }
    for (unsigned fresh = bytes & ~past.poisoned; fresh; fresh &= fresh - 1)
        word[__builtin_ctz(fresh)] = POISON;
    past.poisoned |= bytes;

    access current = {now, (uint16_t)self.rank, (uint8_t)bytes, kind == use::atomic};
    if (kind == use::read) {
        check_order(self, past.write, bytes, "reads", "wrote");
        if (past.reads[0].rank != self.rank)
            past.reads[1] = past.reads[0];
        past.reads[0] = current;
        return;
    }
    if (past.write.atomic != current.atomic)
        check_order(self, past.write, bytes, "writes", "wrote");
    for (const access &read : past.reads)
        check_order(self, read, bytes, "writes", "read");
    past.write = current;
}

void touch_shared(const thread &self, const void *address, size_t bytes, use kind)
{
    if (may->past_dynamic.holds((uintptr_t)address + bytes - 1, 1))
        misuse("a kernel goes out of bounds of its dynamic shared memory");
    size_t skipped = (uintptr_t)address % WORD;
    auto *word = static_cast<unsigned char *>(const_cast<void *>(address)) - skipped;
    for (size_t left = skipped + bytes;; left -= WORD, word += WORD, skipped = 0) {
        touch_word(self, word, (1U << std::min(left, WORD)) - (1U << skipped), kind);
        if (left <= WORD)
            return;
    }
}

[[noreturn]] void report_stray(const void *address, size_t bytes, use kind)
{
    const char *verb = kind == use::read ? "reads" : "writes";
    if (is_device_address(address))
        misuse("a kernel %s device memory that is freed, from a stream that has not been waited "
               "for, or not reached through its arguments",
               verb);
    const span *nearest = nullptr;
    ptrdiff_t least = 1 << 16;
    for (const span &allocation : may->allocations) {
        ptrdiff_t offset = (uintptr_t)address - allocation.start;
        ptrdiff_t distance = offset < 0 ? -offset : offset - (ptrdiff_t)allocation.bytes;
        if (distance < least) {
            least = distance;
            nearest = &allocation;
        }
    }
    if (nearest)
        misuse("a kernel %s out of bounds: %zu bytes at offset %td of %zu", verb, bytes,
               (ptrdiff_t)((uintptr_t)address - nearest->start), nearest->bytes);
    misuse("a kernel %s host memory, or far out of bounds, at %p", verb, address);
}

void touch_elsewhere(const thread &self, const void *address, size_t bytes, use kind)
{
    auto at = (uintptr_t)address;
    if (may->shared.holds(at, bytes))
        return touch_shared(self, address, bytes, kind);
    for (const span &allocation : may->allocations) {
        if (allocation.holds(at, bytes)) {
            may->recent = allocation;
            return;
        }
    }
    if (kind != use::read || !(may->arguments.holds(at, bytes) || may->constants.holds(at, bytes)))
        report_stray(address, bytes, kind);
}

inline void check(const void *address, size_t bytes, size_t alignment, use kind)
{
    const thread *self = running;
    auto at = (uintptr_t)address;
    if (!self || bytes == 0)
        return;
    if (at % alignment != 0)
        misuse("a kernel makes a misaligned access of %zu bytes", bytes);
    if (!self->stack.holds(at, bytes) && !may->recent.holds(at, bytes))
        touch_elsewhere(*self, address, bytes, kind);
}

} // namespace

void permit(std::vector<span> allocations, span arguments, size_t dynamic_shared_bytes)
{
    if (!may)
        may = new permissions();
    dl_iterate_phdr(find_segments, nullptr);
    may->histories.resize(may->shared.bytes / WORD + 1);
    may->allocations = std::move(allocations);
    may->recent = {};
    may->arguments = arguments;
    may->past_dynamic = {(uintptr_t)hr_dynamic_shared_bytes + dynamic_shared_bytes,
                         sizeof hr_dynamic_shared_bytes - dynamic_shared_bytes};
}

void touch(const void *address, size_t bytes, use kind)
{
    check(address, bytes, bytes, kind);
}

} // namespace sim

/* What include/nvcc.h sends here. The compiler vouches for at most 8 bytes of alignment. */

using sim::check;
using sim::use;

#define SIM_HOOKS(bytes)                                                                           \
    void sim_read##bytes(const void *address)                                                      \
    {                                                                                              \
        check(address, bytes, std::min(bytes, 8), use::read);                                      \
    }                                                                                              \
    void sim_write##bytes(const void *address)                                                     \
    {                                                                                              \
        check(address, bytes, std::min(bytes, 8), use::write);                                     \
    }

extern "C" {

SIM_HOOKS(1)
SIM_HOOKS(2)
SIM_HOOKS(4)
SIM_HOOKS(8)
SIM_HOOKS(16)

void sim_read_range(const void *address, size_t bytes)
{
    check(address, bytes, 1, use::read);
}

void sim_write_range(const void *address, size_t bytes)
{
    check(address, bytes, 1, use::write);
}

void *sim_memmove(void *to, const void *from, size_t bytes)
{
    sim_read_range(from, bytes);
    sim_write_range(to, bytes);
    return memmove(to, from, bytes);
}

void *sim_memcpy(void *to, const void *from, size_t bytes)
{
    return sim_memmove(to, from, bytes);
}

void *sim_memset(void *to, int byte, size_t bytes)
{
    sim_write_range(to, bytes);
    return memset(to, byte, bytes);
}

struct sim_source_line {
    const char *file;
    unsigned line;
};

void sim_bad_index(const sim_source_line *at)
{
    sim::misuse("%s:%u: an array index is out of bounds", at->file, at->line);
}

void sim_bad_shift(const sim_source_line *at)
{
    sim::misuse("%s:%u: a shift is as wide as its type, and a GPU's result would differ", at->file,
                at->line);
}
}
