#pragma once

#include "call.cuh"

#include <algorithm>
#include <vector>

namespace cub
{

struct DeviceRadixSort {
    template <typename Key, typename Value>
    static cudaError_t SortPairs(void *scratch, size_t &bytes, const Key *keys, Key *sorted_keys,
                                 const Value *values, Value *sorted_values, int count,
                                 int begin_bit, int end_bit, cudaStream_t stream)
    {
        static_assert(std::is_unsigned_v<Key>);
        const int key_bits = 8 * sizeof(Key);
        if (count < 0 || begin_bit < 0 || end_bit <= begin_bit || end_bit > key_bits)
            sim::misuse("CUB cannot sort %d keys by bits %d to %d", count, begin_bit, end_bit);
        size_t n = count;
        if (sim::overlap(keys, sorted_keys, n) || sim::overlap(keys, sorted_values, n) ||
            sim::overlap(values, sorted_keys, n) || sim::overlap(values, sorted_values, n) ||
            sim::overlap(sorted_keys, sorted_values, n))
            sim::misuse("the arrays of a CUB sort overlap");
        Key mask = Key(-1) >> (key_bits - (end_bit - begin_bit)) << begin_bit;
        size_t needed = n * (sizeof(Key) + sizeof(Value)) + 1024;
        return sim::call_cub(scratch, bytes, needed, stream, [=] {
            const Key *key = sim::resolve_array(keys, n, "a sort");
            const Value *value = sim::resolve_array(values, n, "a sort");
            Key *key_out = sim::resolve_array(sorted_keys, n, "a sort");
            Value *value_out = sim::resolve_array(sorted_values, n, "a sort");
            std::vector<std::pair<Key, size_t>> order(n);
            for (size_t i = 0; i < n; i++)
                order[i] = {key[i] & mask, i};
            std::sort(order.begin(), order.end());
            for (size_t i = 0; i < n; i++) {
                key_out[i] = key[order[i].second];
                value_out[i] = value[order[i].second];
            }
        });
    }
};

} // namespace cub
