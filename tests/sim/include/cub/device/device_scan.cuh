#pragma once

#include "call.cuh"

namespace cub
{

struct DeviceScan {
    template <typename T>
    static cudaError_t ExclusiveSum(void *scratch, size_t &bytes, const T *values, T *sums,
                                    int count, cudaStream_t stream)
    {
        return scan(scratch, bytes, values, sums, count, stream, false);
    }

    template <typename T>
    static cudaError_t InclusiveSum(void *scratch, size_t &bytes, const T *values, T *sums,
                                    int count, cudaStream_t stream)
    {
        return scan(scratch, bytes, values, sums, count, stream, true);
    }

  private:
    template <typename T>
    static cudaError_t scan(void *scratch, size_t &bytes, const T *values, T *sums, size_t count,
                            cudaStream_t stream, bool inclusive)
    {
        static_assert(std::is_integral_v<T>, "a float scan varies from run to run");
        if (values != sums && sim::overlap(values, sums, count))
            sim::misuse("the arrays of a CUB scan overlap without being the same");
        return sim::call_cub(scratch, bytes, count / 64 + 1024, stream, [=] {
            const T *in = sim::resolve_array(values, count, "a scan");
            T *out = sim::resolve_array(sums, count, "a scan");
            T sum = 0;
            for (size_t i = 0; i < count; i++) {
                T before = sum;
                sum += in[i];
                out[i] = inclusive ? sum : before;
            }
        });
    }
};

} // namespace cub
