/* The passes of flow on the device. A block's z is its frame or pair. Most passes are a thread for
 * each pixel; the sweeps, which would be most of the traffic, all run on a tile in one launch. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/flow/pass.h"
}
#include "kernels/flow/arithmetic.h"

namespace
{

constexpr int BLOCK_WIDTH = 32, BLOCK_HEIGHT = 8;
constexpr int TILE = 64, ROWS_PER_THREAD = 8, TILE_THREADS = TILE * TILE / ROWS_PER_THREAD;
constexpr int FINISHED_ROWS = 64; /* by a block, to pay for its atomics */
constexpr char ACTION[] = "compute flow";

hr_grid grid_of(int columns, int rows, int rows_per_block, hr_flow_group group)
{
    return {dim3(HR_DIVIDE_UP(columns, BLOCK_WIDTH), HR_DIVIDE_UP(rows, rows_per_block),
                 (unsigned)group.count),
            dim3(BLOCK_WIDTH, BLOCK_HEIGHT)};
}

template <hr_flow_pass_kind KIND>
__global__ void run_pass(const hr_flow_pass pass, int columns, size_t spacing)
{
    hr_flow_pixel at = {(int)(blockIdx.x * BLOCK_WIDTH + threadIdx.x),
                        (int)(blockIdx.y * BLOCK_HEIGHT + threadIdx.y),
                        (ptrdiff_t)(blockIdx.z * spacing)};
    if (at.x >= columns || at.y >= pass.size.height)
        return;
#define CALL(kind, function, spread)                                                               \
    if constexpr (KIND == (kind))                                                                  \
        function(&pass, at);
    HR_FLOW_PASSES(CALL)
}

/* Where in a tile that starts at `origin` the neighbour of a place lies. At the picture's edge it
 * is the pixel itself; at the tile's edge it is wrong, which spoils one more ring with each sweep.
 */
__device__ int neighbour(int origin, int place, int step, int length)
{
    return hr_flow_within(hr_flow_within(origin + place + step, length) - origin, TILE);
}

/* A thread keeps the equations of a column of pixels in registers, and shares their flow. Tiles
 * overlap by a ring for each sweep. */
__global__ void __launch_bounds__(TILE_THREADS)
    relax_tile(const hr_flow_pass pass, int sweeps, size_t spacing)
{
    __shared__ hr_flow_vector latest[TILE][TILE];
    const hr_flow_pass *p = &pass;
    int width = pass.size.width, height = pass.size.height, inner = TILE - 2 * sweeps;
    int x0 = (int)blockIdx.x * inner - sweeps, y0 = (int)blockIdx.y * inner - sweeps;
    int column = (int)threadIdx.x, top = (int)threadIdx.y * ROWS_PER_THREAD;
    int left = neighbour(x0, column, -1, width), right = neighbour(x0, column, 1, width);
    hr_flow_pixel at = {x0 + column, 0, (ptrdiff_t)(blockIdx.z * spacing)};
    int first = HR_MAX(-y0 - top, 0), end = at.x >= 0 && at.x < width ? height - y0 - top : 0;
#define EACH_ROW(i)                                                                                \
    _Pragma("unroll") for (int i = 0; i < ROWS_PER_THREAD; i++) if (i >= first && i < end)

    hr_flow_equations equations[ROWS_PER_THREAD] = {};
    hr_flow_vector other[ROWS_PER_THREAD] = {}; /* the older flow, and then the next */
    EACH_ROW(i)
    {
        at.y = y0 + top + i;
        equations[i] = hr_flow_equations_at(p, at);
        other[i] = {HR_FLOW_HERE(pass.u), HR_FLOW_HERE(pass.v)};
        latest[top + i][column] = other[i];
    }
    for (int sweep = 0; sweep < sweeps; sweep++) {
        __syncthreads();
        EACH_ROW(i)
        {
            hr_flow_vector a = latest[top + i][left], b = latest[top + i][right];
            hr_flow_vector c = latest[neighbour(y0, top + i, -1, height)][column];
            hr_flow_vector d = latest[neighbour(y0, top + i, 1, height)][column];
            other[i] = hr_flow_swept(&equations[i], {a.u, b.u, c.u, d.u}, {a.v, b.v, c.v, d.v},
                                     other[i], hr_flow_pace(sweep));
        }
        __syncthreads();
        EACH_ROW(i)
        {
            hr_flow_vector next = other[i];
            other[i] = latest[top + i][column];
            latest[top + i][column] = next;
        }
    }
    first = HR_MAX(first, sweeps - top);
    end = column >= sweeps && column < TILE - sweeps ? HR_MIN(end, TILE - sweeps - top) : 0;
    EACH_ROW(i)
    {
        at.y = y0 + top + i;
        HR_FLOW_HERE(pass.out[0]) = latest[top + i][column].u;
        HR_FLOW_HERE(pass.out[1]) = latest[top + i][column].v;
    }
}

__global__ void finish(const hr_flow_pass pass, size_t spacing, float *fields,
                       unsigned long long *lengths)
{
    const hr_flow_pass *p = &pass;
    hr_flow_pixel at = {(int)(blockIdx.x * BLOCK_WIDTH + threadIdx.x),
                        (int)(blockIdx.y * FINISHED_ROWS + threadIdx.y),
                        (ptrdiff_t)(blockIdx.z * spacing)};
    int end = HR_MIN((int)(blockIdx.y + 1) * FINISHED_ROWS, pass.size.height);
    unsigned long long length = 0;
    for (; at.y < end && at.x < pass.size.width; at.y += BLOCK_HEIGHT) {
        float u = HR_FLOW_HERE(pass.u), v = HR_FLOW_HERE(pass.v);
        length += (unsigned)hr_flow_length(u, v);
        size_t pixel = ((size_t)blockIdx.z * pass.size.height + at.y) * pass.size.width + at.x;
        if (fields) {
            fields[2 * pixel] = u;
            fields[2 * pixel + 1] = v;
        }
    }
    for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2)
        length += __shfl_xor_sync(HR_WHOLE_WARP, length, lanes);
    if (threadIdx.x == 0)
        atomicAdd(&lengths[blockIdx.z], length);
}

__global__ void average(const unsigned long long *lengths, size_t count, hr_flow_size size,
                        double *magnitudes)
{
    size_t i = hr_grid_index();
    if (i < count)
        magnitudes[i] = hr_flow_mean_length(lengths[i], size);
}

template <typename T>
__global__ void fill(T *values, size_t count, T value)
{
    size_t i = hr_grid_index();
    if (i < count)
        values[i] = value;
}

} // namespace

hr_status hr_flow_pass_cuda(hr_stream *stream, hr_flow_pass_kind kind, const hr_flow_pass *pass,
                            hr_flow_group group, hr_error *error)
{
#define ENTRY(kind, function, spread) run_pass<kind>,
    void (*const kernels[])(hr_flow_pass, int, size_t) = {HR_FLOW_PASSES(ENTRY)};
    int columns = kind == HR_FLOW_ENLARGE ? pass->source_size.width : pass->size.width;
    return hr_launch(stream, ACTION, grid_of(columns, pass->size.height, BLOCK_HEIGHT, group),
                     error, kernels[kind], *pass, columns, group.spacing);
}

hr_status hr_flow_relax_cuda(hr_stream *stream, const hr_flow_pass *pass, int sweeps,
                             hr_flow_group group, hr_error *error)
{
    int inner = TILE - 2 * sweeps;
    hr_grid grid = {dim3(HR_DIVIDE_UP(pass->size.width, inner),
                         HR_DIVIDE_UP(pass->size.height, inner), (unsigned)group.count),
                    dim3(TILE, TILE / ROWS_PER_THREAD)};
    return hr_launch(stream, ACTION, grid, error, relax_tile, *pass, sweeps, group.spacing);
}

hr_status hr_flow_finish_cuda(hr_stream *stream, const hr_flow_pass *pass, hr_flow_group group,
                              float *fields, double *magnitudes, hr_error *error)
{
    hr_scratch<unsigned long long> lengths(stream);
    HR_TRY(lengths.allocate(group.count, error));
    HR_TRY(hr_device_fill(stream, lengths.get(), 0, group.count * sizeof *lengths.get(), error));
    HR_TRY(hr_launch(stream, ACTION,
                     grid_of(pass->size.width, pass->size.height, FINISHED_ROWS, group), error,
                     finish, *pass, group.spacing, fields, lengths.get()));
    return hr_launch(stream, ACTION, hr_grid_over(magnitudes ? group.count : 0), error, average,
                     lengths.get(), group.count, pass->size, magnitudes);
}

hr_status hr_flow_unknown_cuda(hr_stream *stream, float *field, size_t values, double *magnitude,
                               hr_error *error)
{
    HR_TRY(hr_launch(stream, ACTION, hr_grid_over(field ? values : 0), error, fill<float>, field,
                     values, NAN));
    return hr_launch(stream, ACTION, hr_grid_over(magnitude ? 1 : 0), error, fill<double>,
                     magnitude, (size_t)1, (double)NAN);
}
