/* The simulated device, as a kernel sees it. */
#pragma once

#include "tests/sim/sim.h"

#include <vector>

namespace sim
{

/* An argument's words that may be device addresses; a `pointer` must be one, or NULL. */
struct address_words {
    void *first;
    size_t count;
    bool pointer;
};

struct kernel_call {
    const void *kernel;
    void (*run)(const void *arguments);
    void *arguments; /* from malloc; the launch frees them */
    size_t argument_bytes;
    std::vector<address_words> addresses;
};

cudaError_t launch(const cudaLaunchConfig_t &config, const kernel_call &call);

/* Each is the same for the whole life of a thread. */
dim3 thread_index() __attribute__((const));
dim3 block_index() __attribute__((const));
dim3 block_size() __attribute__((const));
dim3 grid_size() __attribute__((const));
unsigned lane() __attribute__((const));

struct votes {
    unsigned yes, all;
};

/* `line` tells one barrier from another. */
votes sync_block(bool vote, int line);

enum class warp_op { sync, shuffle, ballot, match, add, min, max, bit_and, bit_or, bit_xor };

/* Waits for the lanes in `mask`, and gives this lane's result. */
int64_t meet_warp(warp_op op, unsigned mask, int64_t value, unsigned source = 0);

enum class use { read, write, atomic };

/* Checks an access that the calling thread is about to make, if it is a kernel's. */
void touch(const void *address, size_t bytes, use kind);

} // namespace sim
