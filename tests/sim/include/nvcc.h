/* Read before every .cu file: the language that nvcc adds to C++. */
#pragma once
#pragma GCC system_header

#include "tests/sim/kernel.h"

#include <math.h>
#include <new>
#include <stdlib.h>
#include <string.h>
#include <tuple>
#include <type_traits>

/* These files are compiled with -fsanitize=thread only to get a call before each access. The calls
 * go to access.cpp, under other names so that a real sanitizer can be in the program too. */
asm(".irp name, init, func_entry, func_exit, vptr_update, vptr_read\n"
    ".set __tsan_\\name, sim_ignore\n"
    ".endr\n"
    ".irp name, read1, read2, read4, read8, read16, read_range, write1, write2, write4, write8, "
    "write16, write_range\n"
    ".set __tsan_\\name, sim_\\name\n"
    ".endr\n"
    ".irp bits, 8, 32, 64\n"
    ".irp name, load, store, exchange, fetch_add, fetch_sub, fetch_or, compare_exchange_strong, "
    "compare_exchange_weak\n"
    ".set __tsan_atomic\\bits\\()_\\name, sim_atomic\\bits\\()_\\name\n"
    ".endr\n"
    ".endr\n"
    ".irp name, memcpy, memmove, memset, dlopen\n"
    ".set \\name, sim_\\name\n"
    ".endr\n"
    ".set __ubsan_handle_out_of_bounds_abort, sim_bad_index\n"
    ".set __ubsan_handle_shift_out_of_bounds_abort, sim_bad_shift\n");

#define __CUDACC__ 1
#define __CUDA_ARCH__ 900

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

/* A block's threads are fibres of one host thread. */
#define __shared__ thread_local

#define threadIdx (sim::thread_index())
#define blockIdx (sim::block_index())

/* Not macros, since cudaLaunchConfig_t has members of these names. */
namespace sim
{
template <dim3 (*size)(), unsigned dim3::*axis>
struct extent {
    operator unsigned() const
    {
        return size().*axis;
    }
};

template <dim3 (*size)()>
struct extents {
    extent<size, &dim3::x> x;
    extent<size, &dim3::y> y;
    extent<size, &dim3::z> z;
};
} // namespace sim

constexpr sim::extents<sim::block_size> blockDim = {};
constexpr sim::extents<sim::grid_size> gridDim = {};
constexpr int warpSize = 32;

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments)
{
    static_assert((std::is_trivially_copyable_v<Parameters> && ...), "arguments go as bytes");
    static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel has 4 KiB for its arguments");
    struct bound {
        void (*kernel)(Parameters...);
        std::tuple<Parameters...> values;
    };
    auto copy = [kernel](Parameters... values) {
        void *memory = aligned_alloc(alignof(bound), sizeof(bound));
        return new (memory) bound{kernel, std::tuple<Parameters...>(values...)};
    }(arguments...);
    auto run = [](const void *self) {
        std::apply(((const bound *)self)->kernel, ((const bound *)self)->values);
    };
    sim::kernel_call call = {(const void *)kernel, run, copy, sizeof(bound), {}};
    auto list = [&call](auto &value) {
        using T = std::remove_reference_t<decltype(value)>;
        if (!std::is_arithmetic_v<T> && alignof(T) >= alignof(void *))
            call.addresses.push_back(
                {(void *)&value, sizeof(T) / sizeof(void *), std::is_pointer_v<T>});
    };
    std::apply([&](auto &...values) { (list(values), ...); }, copy->values);
    return sim::launch(*config, call);
}

#include "intrinsics.h"
