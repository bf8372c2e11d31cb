/* The signal kernels on the device. One launch covers a whole batch of recordings. */
#include "kernels/device/launch.cuh"

#include <string.h>

extern "C" {
#include "kernels/signals/arithmetic.h"
}

namespace
{

constexpr unsigned THREADS = 256;
constexpr char ACTION[] = "compute a signal";

template <hr_formula_kind KIND>
__global__ void evaluate(const hr_formula formula, size_t first, size_t end, double *results)
{
    size_t row = first + hr_grid_index();
    if (row >= end)
        return;
    double of[HR_MOST_OPERANDS];
#pragma unroll
    for (int i = 0; i < HR_MOST_OPERANDS; i++)
        of[i] = i < formula.operands ? hr_signal_at(formula.of[i], row) : 1;
    if (KIND == HR_FORMULA_DISTANCE)
        results[row] = hr_length(of[2] - of[0], of[3] - of[1]);
    else if (KIND == HR_FORMULA_ANGLE)
        results[row] = hr_angle_between(of[2] - of[0], of[3] - of[1], of[4] - of[0], of[5] - of[1]);
    else if (KIND == HR_FORMULA_PERCENTAGE)
        results[row] = hr_percentage(formula.scale, of[0]);
    else if (KIND == HR_FORMULA_CURVE)
        results[row] = hr_along_curve(&formula.curve, formula.curve.knots, of[0]);
    else
        results[row] = hr_with_one_nan(of[0] * of[1] * of[2] * of[3] * of[4] * of[5]);
}

/* Recordings' bounds travel as a launch's argument, which spares an upload. */
constexpr size_t RECORDINGS_PER_LAUNCH = 128;

struct batch {
    size_t first, end;
    uint64_t starts[RECORDINGS_PER_LAUNCH + 1];
};

/* Calls launch(batch, grid) with a row of blocks for each recording. */
template <typename Launch>
hr_status for_each_batch(hr_signal_rows rows, unsigned rows_per_block, Launch launch)
{
    for (size_t done = 0; done < rows.recordings; done += RECORDINGS_PER_LAUNCH) {
        size_t count = HR_MIN(rows.recordings - done, RECORDINGS_PER_LAUNCH), longest = 0;
        batch some = {rows.first, rows.end, {}};
        memcpy(some.starts, rows.starts + done, (count + 1) * sizeof *rows.starts);
        for (size_t i = 0; i < count; i++)
            longest = HR_MAX(longest, some.starts[i + 1] - some.starts[i]);
        unsigned blocks = (unsigned)HR_DIVIDE_UP(longest, rows_per_block);
        HR_TRY(launch(some, hr_grid{dim3(blocks, (unsigned)count), dim3(THREADS)}));
    }
    return HR_OK;
}

__global__ void subtract(hr_signal signal, const batch rows, double threshold, double *differences,
                         uint8_t *flags)
{
    size_t start = rows.starts[blockIdx.y], row = HR_MAX(start, rows.first) + hr_grid_index();
    if (row >= HR_MIN(rows.starts[blockIdx.y + 1], rows.end))
        return;
    double before = row > start ? hr_signal_at(signal, row - 1) : (double)NAN;
    double difference = hr_with_one_nan(hr_signal_at(signal, row) - before);
    if (differences)
        differences[row] = difference;
    if (flags)
        flags[row] = fabs(difference) > threshold;
}

/* A window up to a tile's length is summed in shared memory, so each value is read about once. */
constexpr unsigned ROWS_PER_THREAD = 4, TILE = ROWS_PER_THREAD * THREADS;

__global__ void roll_in_tiles(hr_signal signal, const batch rows, uint32_t window, double *results)
{
    __shared__ double squares[2][2 * TILE];
    __shared__ uint16_t counts[2][2 * TILE];
    size_t start = rows.starts[blockIdx.y], end = rows.starts[blockIdx.y + 1];
    size_t first = HR_MAX(start, rows.first) + (size_t)blockIdx.x * TILE;
    if (first >= HR_MIN(end, rows.end))
        return;
    unsigned count = (unsigned)HR_MIN(HR_MIN(end, rows.end) - first, (size_t)TILE);
    unsigned length = count + window - 1;
    for (unsigned i = threadIdx.x; i < length; i += THREADS) {
        double value = hr_signal_at(signal, hr_row_in_window(first, i, window, start, end));
        squares[0][i] = hr_square_or_zero(value);
        counts[0][i] = value == value;
    }
    double total[ROWS_PER_THREAD] = {};
    int32_t values[ROWS_PER_THREAD] = {};
    for (unsigned run = 1, side = 0; run <= window; run *= 2, side ^= 1) {
        __syncthreads();
#pragma unroll
        for (unsigned k = 0; k < ROWS_PER_THREAD; k++) {
            unsigned i = k * THREADS + threadIdx.x;
            if ((window & run) && i < count) {
                total[k] += squares[side][i + (window & (run - 1))];
                values[k] += counts[side][i + (window & (run - 1))];
            }
        }
        length = 2 * run <= window ? length - run : 0;
        for (unsigned i = threadIdx.x; i < length; i += THREADS) {
            squares[side ^ 1][i] = squares[side][i] + squares[side][i + run];
            counts[side ^ 1][i] = (uint16_t)(counts[side][i] + counts[side][i + run]);
        }
    }
#pragma unroll
    for (unsigned k = 0; k < ROWS_PER_THREAD; k++)
        if (k * THREADS + threadIdx.x < count)
            results[first + k * THREADS + threadIdx.x] = hr_root_mean(total[k], values[k]);
}

/* A wider one takes a pass through global memory for each doubling. */
struct runs {
    double *squares;
    int32_t *counts;
};

__global__ void load_runs(hr_signal signal, size_t first, size_t length, uint32_t window,
                          size_t start, size_t end, runs to)
{
    size_t i = hr_grid_index();
    if (i >= length)
        return;
    double value = hr_signal_at(signal, hr_row_in_window(first, i, window, start, end));
    to.squares[i] = hr_square_or_zero(value);
    to.counts[i] = value == value;
}

__global__ void double_runs(runs current, runs next, runs total, size_t count, uint32_t window,
                            uint32_t run)
{
    size_t i = hr_grid_index(), summed = window & (run - 1);
    bool is_last = 2 * run > window;
    if ((window & run) && i < count) {
        double squares = (summed ? total.squares[i] : 0) + current.squares[i + summed];
        int32_t values = (summed ? total.counts[i] : 0) + current.counts[i + summed];
        total.squares[i] = is_last ? hr_root_mean(squares, values) : squares;
        total.counts[i] = values;
    }
    if (!is_last && i < count + window - 2 * run) {
        next.squares[i] = current.squares[i] + current.squares[i + run];
        next.counts[i] = current.counts[i] + current.counts[i + run];
    }
}

hr_status roll_in_passes(hr_stream *stream, hr_signal signal, hr_signal_rows rows, size_t recording,
                         uint32_t window, double *results, hr_error *error)
{
    size_t start = rows.starts[recording], end = rows.starts[recording + 1];
    size_t first = HR_MAX(start, rows.first);
    if (first >= HR_MIN(end, rows.end))
        return HR_OK;
    size_t count = HR_MIN(end, rows.end) - first, length = count + window - 1;
    hr_scratch<double> squares(stream);
    hr_scratch<int32_t> counts(stream);
    HR_TRY(squares.allocate(2 * length, error));
    HR_TRY(counts.allocate(2 * length + count, error));
    runs sides[2] = {{squares.get(), counts.get()},
                     {squares.get() + length, counts.get() + length}};
    runs total = {results + first, counts.get() + 2 * length};
    HR_TRY(hr_launch(stream, ACTION, hr_grid_over(length), error, load_runs, signal, first, length,
                     window, start, end, sides[0]));
    for (uint32_t run = 1, side = 0; run <= window; run *= 2, side ^= 1)
        HR_TRY(hr_launch(stream, ACTION, hr_grid_over(length), error, double_runs, sides[side],
                         sides[side ^ 1], total, count, window, run));
    return HR_OK;
}

constexpr unsigned MOST_SEARCHING_BLOCKS = 128, SEARCHED_PER_THREAD = 16;

/* Each warp leaves its own range, for the host to join. */
__global__ void find_ranges(hr_signal signal, size_t first, size_t end, hr_range valid,
                            hr_range *ranges)
{
    double least = INFINITY, greatest = -INFINITY;
    for (size_t row = first + hr_grid_index(); row < end; row += (size_t)gridDim.x * THREADS)
        hr_widen_range(hr_signal_at(signal, row), valid, &least, &greatest);
    for (int lanes = HR_WARP_SIZE / 2; lanes > 0; lanes /= 2) {
        double low = __shfl_xor_sync(HR_WHOLE_WARP, least, lanes);
        double high = __shfl_xor_sync(HR_WHOLE_WARP, greatest, lanes);
        least = HR_MIN(least, low);
        greatest = HR_MAX(greatest, high);
    }
    if (threadIdx.x % HR_WARP_SIZE == 0)
        ranges[hr_grid_index() / HR_WARP_SIZE] = {least, greatest};
}

} // namespace

hr_status hr_signal_formula_cuda(hr_stream *stream, const hr_formula *formula, hr_signal_rows rows,
                                 double *results, hr_error *error)
{
    void (*const kernels[])(hr_formula, size_t, size_t, double *) = {
        evaluate<HR_FORMULA_DISTANCE>, evaluate<HR_FORMULA_ANGLE>, evaluate<HR_FORMULA_PERCENTAGE>,
        evaluate<HR_FORMULA_CURVE>, evaluate<HR_FORMULA_PRODUCT>};
    return hr_launch(stream, ACTION, hr_grid_over(rows.end - rows.first), error,
                     kernels[formula->kind], *formula, rows.first, rows.end, results);
}

hr_status hr_signal_difference_cuda(hr_stream *stream, hr_signal signal, hr_signal_rows rows,
                                    double threshold, double *differences, uint8_t *flags,
                                    hr_error *error)
{
    return for_each_batch(rows, THREADS, [&](const batch &some, hr_grid grid) {
        return hr_launch(stream, ACTION, grid, error, subtract, signal, some, threshold,
                         differences, flags);
    });
}

hr_status hr_signal_rms_cuda(hr_stream *stream, hr_signal signal, hr_signal_rows rows,
                             uint32_t window, double *results, hr_error *error)
{
    if (window <= TILE)
        return for_each_batch(rows, TILE, [&](const batch &some, hr_grid grid) {
            return hr_launch(stream, ACTION, grid, error, roll_in_tiles, signal, some, window,
                             results);
        });
    for (size_t i = 0; i < rows.recordings; i++)
        HR_TRY(roll_in_passes(stream, signal, rows, i, window, results, error));
    return HR_OK;
}

hr_status hr_signal_range_cuda(hr_stream *stream, hr_signal signal, hr_signal_rows rows,
                               hr_range valid, hr_range *found, hr_error *error)
{
    constexpr unsigned WARPS = THREADS / HR_WARP_SIZE;
    size_t wanted = (rows.end - rows.first) / (THREADS * SEARCHED_PER_THREAD) + 1;
    unsigned blocks = (unsigned)HR_MIN(wanted, (size_t)MOST_SEARCHING_BLOCKS);
    hr_scratch<hr_range> ranges(stream);
    hr_range on_host[MOST_SEARCHING_BLOCKS * WARPS];
    HR_TRY(ranges.allocate(blocks * WARPS, error));
    HR_TRY(hr_launch(stream, ACTION, hr_grid{dim3(blocks), dim3(THREADS)}, error, find_ranges,
                     signal, rows.first, rows.end, valid, ranges.get()));
    HR_TRY(hr_download(stream, on_host, ranges.get(), blocks * WARPS * sizeof *on_host, error));
    *found = {INFINITY, -INFINITY};
    for (unsigned i = 0; i < blocks * WARPS; i++) {
        found->least = HR_MIN(found->least, on_host[i].least + 0.0);
        found->greatest = HR_MAX(found->greatest, on_host[i].greatest + 0.0);
    }
    return HR_OK;
}
