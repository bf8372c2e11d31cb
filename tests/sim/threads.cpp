/* Runs a grid, one block at a time and in a random order. Each thread is a fibre that runs until it
 * has to wait, and each warp runs as far ahead of the others as it can. */
#include "tests/sim/fibre.h"
#include "tests/sim/machine.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <sys/mman.h>

namespace sim
{

__thread thread *running;
uint64_t now;

namespace
{

constexpr size_t STACK_BYTES = 256 << 10;
constexpr size_t GUARD_BYTES = 64 << 10;

struct worker : thread {
    fibre context;

    /* The warp operation that it waits in; `value` becomes the result. */
    warp_op op;
    unsigned mask, source;
    int64_t value;
};

struct warp {
    unsigned alive, waiting; /* sets of lanes */
};

worker workers[MAX_THREADS];
warp warps[MAX_THREADS / LANES];
fibre host;

struct {
    const kernel_call *call;
    dim3 grid, size, index;
    unsigned threads, alive;
    worker *ready[MAX_THREADS]; /* the last runs next */
    unsigned ready_count;
    votes barrier, barrier_result;
    int barrier_line;
} block;

template <typename Visit>
void for_each_lane(unsigned lanes, Visit visit)
{
    for (; lanes; lanes &= lanes - 1)
        visit((unsigned)__builtin_ctz(lanes));
}

void make_ready(unsigned warp_index, unsigned lanes)
{
    unsigned choice = random_below(LANES * LANES);
    unsigned step = choice / LANES | 1;
    for (unsigned i = 0; i < LANES; i++) {
        unsigned lane = (choice + i * step) % LANES;
        if (lanes >> lane & 1)
            block.ready[block.ready_count++] = &workers[warp_index * LANES + lane];
    }
}

/* Visits each number below `count` once, from a random start in random strides. */
template <typename Visit>
void in_random_order(uint64_t count, Visit visit)
{
    unsigned limit = (unsigned)std::min<uint64_t>(count, UINT32_MAX);
    uint64_t step = 1 + random_below(limit);
    while (std::gcd(step, count) != 1)
        step++;
    for (uint64_t i = 0, at = random_below(limit); i < count; i++, at = (at + step) % count)
        visit(at);
}

void release_block()
{
    block.barrier_result = block.barrier;
    block.barrier = {};
    now++;
    for (unsigned i = 0; i < block.threads; i++)
        workers[i].block_synced = now;
    in_random_order((block.threads + LANES - 1) / LANES,
                    [](uint64_t index) { make_ready(index, warps[index].alive); });
}

[[noreturn]] void report_deadlock()
{
    for (unsigned i = 0; i < block.threads; i++) {
        running = &workers[i];
        if (warps[i / LANES].waiting >> i % LANES & 1)
            break;
    }
    misuse("wrong mask: not every lane of %08x comes to this warp operation with that mask",
           static_cast<worker *>(running)->mask);
}

/* Returns when this thread is next picked. */
void take_turns()
{
    auto *self = static_cast<worker *>(running);
    if (block.ready_count == 0 && block.alive > 0)
        report_deadlock();
    worker *next = block.ready_count > 0 ? block.ready[--block.ready_count] : nullptr;
    running = next;
    if (next != self)
        switch_fibre(self ? &self->context : &host, next ? &next->context : &host);
}

int64_t combine(warp_op op, int64_t a, int64_t b)
{
    switch (op) {
    case warp_op::add:
        return a + b;
    case warp_op::min:
        return std::min(a, b);
    case warp_op::max:
        return std::max(a, b);
    case warp_op::bit_and:
        return a & b;
    case warp_op::bit_xor:
        return a ^ b;
    default:
        return a | b;
    }
}

void exchange(warp_op op, worker *lanes, unsigned present)
{
    int64_t values[LANES];
    memset(values, POISON, sizeof values); /* what a lane that has ended gives */
    for_each_lane(present, [&](unsigned i) { values[i] = lanes[i].value; });
    if (op == warp_op::sync) {
        now++;
        for_each_lane(present, [&](unsigned i) {
            if (present == ~0U)
                std::fill_n(lanes[i].lane_synced, LANES, now);
            else
                for_each_lane(lanes[i].mask, [&](unsigned j) { lanes[i].lane_synced[j] = now; });
        });
    } else if (op == warp_op::shuffle) {
        for_each_lane(present, [&](unsigned i) { lanes[i].value = values[lanes[i].source]; });
    } else if (op == warp_op::match) {
        for_each_lane(present, [&](unsigned i) {
            lanes[i].value = 0;
            for_each_lane(present, [&](unsigned j) {
                lanes[i].value |= (int64_t)(values[i] == values[j]) << j;
            });
        });
    } else {
        int64_t result = values[__builtin_ctz(present)];
        for_each_lane(present & (present - 1),
                      [&](unsigned i) { result = combine(op, result, values[i]); });
        for_each_lane(present, [&](unsigned i) { lanes[i].value = result; });
    }
}

/* Completes the operation that `waiter` is in, if all its lanes that have not ended are in it. */
void try_meeting(const worker &waiter)
{
    unsigned index = waiter.rank / LANES;
    unsigned present = waiter.mask & warps[index].alive;
    if (present & ~warps[index].waiting)
        return;
    worker *lanes = &workers[index * LANES];
    bool agreed = true;
    for_each_lane(present, [&](unsigned i) {
        agreed &= lanes[i].mask == waiter.mask && lanes[i].op == waiter.op;
    });
    if (!agreed)
        return;
    exchange(waiter.op, lanes, present);
    warps[index].waiting &= ~present;
    make_ready(index, present);
}

/* A thread that has ended is no longer waited for. */
void retire(unsigned rank)
{
    warp &own = warps[rank / LANES];
    own.alive &= ~(1U << rank % LANES);
    for_each_lane(own.waiting, [&](unsigned i) {
        if (own.waiting >> i & 1)
            try_meeting(workers[rank / LANES * LANES + i]);
    });
    if (--block.alive > 0 && block.barrier.all == block.alive)
        release_block();
}

/* Not inlined: the next kernel may run on another host thread, where `running` is elsewhere. */
__attribute__((noinline)) void run_thread()
{
    block.call->run(block.call->arguments);
    retire(running->rank);
    take_turns();
}

[[noreturn]] void work_forever()
{
    for (;;)
        run_thread();
}

void give_stack(worker *to)
{
    void *memory = mmap(nullptr, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) != 0)
        misuse("the host has no room for a thread's stack");
    char *stack = static_cast<char *>(memory) + GUARD_BYTES;
    to->stack = {(uintptr_t)stack, STACK_BYTES};
    size_t stagger = to->rank % 64 * 320; /* spreads the stacks' tops over the cache */
    make_fibre(&to->context, stack, STACK_BYTES - stagger, work_forever);
}

dim3 position_in(dim3 size, uint64_t rank)
{
    return {unsigned(rank % size.x), unsigned(rank / size.x % size.y),
            unsigned(rank / size.x / size.y)};
}

void run_block(uint64_t rank)
{
    block.index = position_in(block.grid, rank);
    block.alive = block.threads;
    now++;
    for (unsigned i = 0; i < block.threads; i++) {
        workers[i].block_started = now;
        warps[i / LANES].alive |= 1U << i % LANES;
    }
    release_block();
    take_turns();
}

} // namespace

void run_grid(const cudaLaunchConfig_t &config, const kernel_call &call)
{
    block.call = &call;
    block.grid = config.gridDim;
    block.size = config.blockDim;
    block.threads = block.size.x * block.size.y * block.size.z;
    for (unsigned i = 0; i < block.threads; i++) {
        workers[i].rank = i;
        workers[i].index = position_in(block.size, i);
        if (workers[i].stack.bytes == 0)
            give_stack(&workers[i]);
    }
    in_random_order((uint64_t)block.grid.x * block.grid.y * block.grid.z, run_block);
    block.call = nullptr;
}

dim3 thread_index()
{
    return running->index;
}

dim3 block_index()
{
    return block.index;
}

dim3 block_size()
{
    return block.size;
}

dim3 grid_size()
{
    return block.grid;
}

unsigned lane()
{
    return running->rank % LANES;
}

votes sync_block(bool vote, int line)
{
    if (block.barrier.all > 0 && block.barrier_line != line)
        misuse("a block's threads wait at different barriers, on lines %d and %d",
               block.barrier_line, line);
    block.barrier_line = line;
    block.barrier.yes += vote;
    if (++block.barrier.all == block.alive)
        release_block();
    take_turns();
    return block.barrier_result;
}

int64_t meet_warp(warp_op op, unsigned mask, int64_t value, unsigned source)
{
    auto *self = static_cast<worker *>(running);
    unsigned own = 1U << lane();
    if (!(mask & own))
        misuse("wrong mask: %08x leaves out lane %u, which uses it", mask, lane());
    if (op == warp_op::shuffle && !(mask >> source & 1))
        misuse("wrong mask: %08x leaves out lane %u, which a shuffle reads", mask, source);
    self->op = op;
    self->mask = mask;
    self->source = source;
    self->value = op == warp_op::ballot && value ? own : value;
    warps[self->rank / LANES].waiting |= own;
    try_meeting(*self);
    take_turns();
    return self->value;
}

} // namespace sim
