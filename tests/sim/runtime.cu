#include "kernels/device/launch.cuh"

#include "kernels/device/primitives.cuh"
#include "kernels/device/solver.cuh"
#include "tests/sim/runtime.h"

static __global__ void increment(uint32_t *values, size_t count)
{
    if (hr_grid_index() < count)
        values[hr_grid_index()]++;
}

hr_status queue_increment(hr_stream *stream, uint32_t *values, size_t count, hr_error *error)
{
    return hr_launch(stream, "increment", hr_grid_over(count), error, increment, values, count);
}

hr_status queue_sums(hr_stream *stream, uint32_t *values, size_t count, hr_error *error)
{
    return hr_inclusive_sum(stream, values, values, count, error);
}

hr_status solve_one_matrix(hr_stream *stream, hr_error *error)
{
    const double matrix[9] = {2, 1, 0, 1, 3, 1, 0, 1, 4};
    hr_scratch<double> memory(stream);
    HR_TRY(memory.allocate(9 + 3, error));
    HR_TRY(hr_upload(stream, memory.get(), matrix, sizeof matrix, error));
    return hr_solve_symmetric3(stream, memory.get(), memory.get() + 9, 1, error);
}

void queue_gate(hr_stream *stream, bool *reached, const bool *open)
{
    sim::enqueue(hr_cuda_stream(stream), [=] {
        *reached = true;
        return *open;
    });
}
