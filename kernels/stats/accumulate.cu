/* hr_moments_add on the device. A thread keeps one subtotal in registers for as long as its values
 * stay at one place, then adds it to its block's moments in shared memory; the block adds those to
 * the result. All atomics are on integers. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/stats/terms.h"
}

namespace
{

constexpr unsigned THREADS = 128;
constexpr size_t LEAST_ROWS_PER_THREAD = 32; /* to pay for the atomics at its end */
constexpr size_t BLOCKS_PER_MULTIPROCESSOR = 16;

using word = unsigned long long;

__device__ void add_digit(int64_t *digit, int64_t amount)
{
    if (amount != 0)
        atomicAdd(reinterpret_cast<word *>(digit), (word)amount);
}

__device__ void add_range(hr_moments *moments, uint64_t count, uint64_t inverted_least,
                          uint64_t greatest)
{
    atomicAdd(reinterpret_cast<word *>(&moments->count), (word)count);
    atomicMax(reinterpret_cast<word *>(&moments->inverted_least), (word)inverted_least);
    atomicMax(reinterpret_cast<word *>(&moments->greatest), (word)greatest);
}

__device__ void add_subtotal(hr_moments *moments, const hr_subtotal &subtotal, uint32_t place)
{
    if (hr_subtotal_is_zero(&subtotal))
        return;
    hr_addend addend = hr_subtotal_addend(&subtotal, place);
    for (uint32_t i = 0; i < HR_SUBTOTAL_SUM_DIGITS; i++)
        add_digit(&moments->sum[addend.sum_at + i], addend.sum[i]);
    for (uint32_t i = 0; i < HR_SUBTOTAL_SQUARES_DIGITS; i++)
        add_digit(&moments->squares[addend.squares_at + i], addend.squares[i]);
}

/* Takes every `stride`th value from `first` to before `end`. */
__device__ void accumulate(const void *values, hr_type type, size_t first, size_t end,
                           size_t stride, hr_moments *moments)
{
    hr_subtotal subtotal = {};
    uint32_t place = 0;
    uint64_t count = 0, least = UINT64_MAX, greatest = 0;
    for (size_t at = first; at < end; at += stride) {
        hr_term term = hr_term_at(values, type, at);
        if (term.is_nan)
            continue;
        count++;
        least = HR_MIN(least, term.key);
        greatest = HR_MAX(greatest, term.key);
        if (term.place != place && term.size != 0) {
            add_subtotal(moments, subtotal, place);
            subtotal = hr_subtotal{};
            place = term.place;
        }
        hr_subtotal_add(&subtotal, term);
    }
    add_subtotal(moments, subtotal, place);
    if (count > 0)
        add_range(moments, count, ~least, greatest);
}

/* A block takes one component. Neighbouring blocks take the same rows, and so share the cache. */
__global__ void accumulate_moments(const void *values, hr_type type, size_t rows, uint32_t width,
                                   hr_moments *moments)
{
    hr_moments *own = hr_dynamic_shared<hr_moments>();
    for (size_t i = threadIdx.x; i < sizeof *own / sizeof(uint64_t); i += blockDim.x)
        reinterpret_cast<uint64_t *>(own)[i] = 0;
    __syncthreads();

    uint32_t component = blockIdx.x % width;
    size_t first_row = (size_t)(blockIdx.x / width) * blockDim.x + threadIdx.x;
    accumulate(values, type, first_row * width + component, rows * width,
               (size_t)gridDim.x * blockDim.x, own);
    __syncthreads();

    hr_moments *total = &moments[component];
    for (unsigned i = threadIdx.x; i < HR_SUM_DIGITS; i += blockDim.x)
        add_digit(&total->sum[i], own->sum[i]);
    for (unsigned i = threadIdx.x; i < HR_SQUARES_DIGITS; i += blockDim.x)
        add_digit(&total->squares[i], own->squares[i]);
    if (threadIdx.x == 0)
        add_range(total, own->count, own->inverted_least, own->greatest);
}

} // namespace

hr_status hr_moments_on_device(hr_stream *stream, const void *values, hr_type type, size_t rows,
                               uint32_t width, hr_moments *moments, hr_error *error)
{
    size_t enough = (size_t)hr_multiprocessors(stream) * BLOCKS_PER_MULTIPROCESSOR;
    size_t blocks_per_component =
        HR_MIN(HR_DIVIDE_UP(rows, THREADS * LEAST_ROWS_PER_THREAD), HR_DIVIDE_UP(enough, width));
    hr_grid grid = {dim3((unsigned)(blocks_per_component * width)), dim3(THREADS),
                    sizeof(hr_moments)};
    hr_scratch<hr_moments> totals(stream);
    HR_TRY(totals.allocate(width, error));
    HR_TRY(hr_device_fill(stream, totals.get(), 0, width * sizeof(hr_moments), error));
    HR_TRY(hr_launch(stream, "sum a field", grid, error, accumulate_moments, values, type, rows,
                     width, totals.get()));
    return hr_download(stream, moments, totals.get(), width * sizeof(hr_moments), error);
}
