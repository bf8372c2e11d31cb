/* The simulated device, as the stand-in for a library (CUB, cuSOLVER, NCCL) sees it. */
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>

namespace sim
{

/* Fresh memory holds this byte: a huge integer, and a float that swamps any sum. */
constexpr unsigned char POISON = 0x7b;

/* Reports something that a card would get wrong or might not notice, and aborts. */
[[noreturn]] void misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Queues work, which runs once the stream is waited for or polled, with the simulator locked. Work
 * that waits for something outside returns false: it holds up the stream and is called again. */
cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work);

/* For queued work only: where the bytes at a device address really are. It is a misuse, blamed on
 * `user`, unless they lie in one allocation that the stream may use by now. */
void *resolve(const void *address, size_t bytes, const char *user);

template <typename T>
T *resolve_array(T *address, size_t count, const char *user)
{
    return static_cast<T *>(resolve(address, count * sizeof(T), user));
}

bool is_device_address(const void *address);

/* For queued work only: a number below `limit`, from HARROW_SIM_SEED. */
unsigned random_below(unsigned limit);

} // namespace sim
