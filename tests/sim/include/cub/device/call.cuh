/* What all of CUB's device-wide calls have in common. */
#pragma once

#include "tests/sim/sim.h"

#include <string.h>

namespace sim
{

template <typename A, typename B>
bool overlap(const A *a, const B *b, size_t count)
{
    return (uintptr_t)a < (uintptr_t)(b + count) && (uintptr_t)b < (uintptr_t)(a + count);
}

/* Like CUB, it reports an earlier call's error that nobody cleared. */
template <typename Work>
cudaError_t call_cub(void *scratch, size_t &bytes, size_t needed, cudaStream_t stream, Work work)
{
    if (!scratch)
        bytes = needed;
    else if (bytes < needed)
        return cudaErrorInvalidValue;
    if (!scratch || cudaPeekAtLastError() != cudaSuccess)
        return cudaPeekAtLastError();
    return enqueue(stream, [=] {
        memset(resolve(scratch, needed, "CUB's scratch"), POISON, needed);
        work();
        return true;
    });
}

} // namespace sim
