/* The runtime's own view of a device and a stream. */
#pragma once

#include "kernels/device/launch.cuh"

#include <condition_variable>
#include <mutex>
#include <unordered_map>
#include <vector>

/* Large enough that a copy's fixed cost is small, and small enough to stay in the CPU's cache. */
constexpr size_t HR_STAGE_BYTES = (size_t)2 << 20;

/* A pinned buffer, and the end of the last copy that used it. */
struct hr_stage {
    unsigned char *buffer;
    cudaEvent_t copied;
};

struct hr_stream {
    hr_device *device;
    cudaStream_t cuda;
    cudaEvent_t drained;
    cudaError_t unreported; /* from a call that returns nothing; the next wait reports it */

    hr_stage stages[2]; /* without buffers if memory is not pinned */
    int next_stage;

    struct hr_solver *solver; /* made on first use */
    void (*close_solver)(struct hr_solver *);
};

struct hr_device {
    int ordinal;
    hr_device_info info;
    int multiprocessors, shared_bytes_per_block;
    cudaMemPool_t pool;
    size_t budget;

    std::mutex lock; /* guards the rest */
    bool pin_memory;
    size_t allocated;
    hr_device_usage usage; /* up to `held_since` while streams are held */
    int held_streams;
    double held_since;
    std::unordered_map<void *, size_t> sizes;
    std::vector<hr_stream *> free_streams;
    std::condition_variable stream_released;
};

/* At equal priority a kernel starts only after every block of the earlier ones has, and NCCL's
 * would keep its peer spinning for that long. */
constexpr int HR_TASK_PRIORITY = 0, HR_URGENT_PRIORITY = -1;

hr_status hr_stream_create(hr_device *device, int priority, hr_stream **stream, hr_error *error);

/* Keeps a failure for the stream's next wait. */
void hr_stream_defer(hr_stream *stream, cudaError_t result);
