/* Checks the runtime, the library wrappers and the intrinsics against plain loops. It is built for
 * the simulator and for a card, so that passing on both shows that the two agree. */
#include "kernels/device/launch.cuh"

#include "kernels/device/primitives.cuh"
#include "kernels/device/solver.cuh"

extern "C" {
#include "base/random.h"
}

#include <algorithm>
#include <numeric>
#include <stdio.h>
#include <vector>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return HR_FAIL(error, HR_BAD_INPUT, "line %d: %s", __LINE__, #condition);              \
    } while (0)

namespace
{

constexpr int EXIT_NO_GPU = 77;

template <typename T>
std::vector<T> random_values(size_t count, uint64_t seed)
{
    hr_random random = {seed};
    std::vector<T> values(count);
    for (T &value : values)
        value = (T)hr_random_bits(&random);
    return values;
}

template <typename T>
struct array : hr_scratch<T> {
    hr_stream *stream;

    explicit array(hr_stream *on) : hr_scratch<T>(on), stream(on)
    {
    }

    hr_status put(const std::vector<T> &values, hr_error *error)
    {
        HR_TRY(this->allocate(values.size(), error));
        return hr_upload(stream, this->get(), values.data(), values.size() * sizeof(T), error);
    }

    hr_status take(std::vector<T> &values, hr_error *error)
    {
        return hr_download(stream, values.data(), this->get(), values.size() * sizeof(T), error);
    }

    hr_status expect(const std::vector<T> &expected, hr_error *error)
    {
        std::vector<T> found(expected.size());
        HR_TRY(take(found, error));
        size_t at =
            std::mismatch(found.begin(), found.end(), expected.begin()).first - found.begin();
        if (at < found.size())
            return HR_FAIL(error, HR_BAD_INPUT, "item %zu of %zu is %llx, not %llx", at,
                           found.size(), (unsigned long long)found[at],
                           (unsigned long long)expected[at]);
        return HR_OK;
    }
};

/* Sizes on each side of one, two and several staging buffers. */
hr_status check_copies(hr_stream *stream, hr_error *error)
{
    constexpr size_t MIB = 1 << 20;
    for (size_t bytes :
         {0 * MIB, MIB / MIB, 2 * MIB - 1, 2 * MIB, 2 * MIB + 1, 4 * MIB, 9 * MIB + 3}) {
        std::vector<uint8_t> expected = random_values<uint8_t>(bytes, bytes);
        std::vector<uint8_t> given = expected;
        array<uint8_t> first(stream), second(stream);
        HR_TRY(first.put(given, error));
        std::fill(given.begin(), given.end(), 0);
        HR_TRY(second.put(given, error));
        HR_TRY(hr_device_copy(stream, second.get(), first.get(), bytes, error));
        HR_TRY(hr_device_fill(stream, first.get(), 9, bytes, error));
        HR_TRY(second.expect(expected, error));
        HR_TRY(first.expect(std::vector<uint8_t>(bytes, 9), error));
    }
    return HR_OK;
}

hr_status check_exhaustion(hr_stream *stream, hr_error *error)
{
    hr_scratch<uint64_t> huge(stream);
    EXPECT(huge.allocate(SIZE_MAX / 4, error) == HR_DEVICE_NO_MEMORY);
    array<uint32_t> small(stream);
    HR_TRY(small.put({1, 2, 3}, error));
    return small.expect({1, 2, 3}, error);
}

template <typename Key>
hr_status check_sort_of(hr_stream *stream, size_t count, int begin, int end, hr_error *error)
{
    std::vector<Key> keys = random_values<Key>(count, count);
    std::vector<uint32_t> rows(count);
    std::iota(rows.begin(), rows.end(), 0);
    array<Key> keys_in(stream), keys_out(stream);
    array<uint32_t> rows_in(stream), rows_out(stream);
    HR_TRY(keys_in.put(keys, error));
    HR_TRY(rows_in.put(rows, error));
    HR_TRY(keys_out.allocate(count, error));
    HR_TRY(rows_out.allocate(count, error));
    HR_TRY(hr_sort_pairs(stream, keys_in.get(), keys_out.get(), rows_in.get(), rows_out.get(),
                         count, begin, end, error));

    auto digits = [&](uint32_t row) {
        return (uint64_t)keys[row] << (64 - end) >> (64 - end) >> begin;
    };
    std::stable_sort(rows.begin(), rows.end(),
                     [&](uint32_t a, uint32_t b) { return digits(a) < digits(b); });
    std::vector<Key> sorted(count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = keys[rows[i]];
    HR_TRY(rows_out.expect(rows, error));
    return keys_out.expect(sorted, error);
}

hr_status check_sort(hr_stream *stream, hr_error *error)
{
    for (size_t count : {0, 1, 33, 30011}) {
        HR_TRY(check_sort_of<uint32_t>(stream, count, 0, 32, error));
        HR_TRY(check_sort_of<uint32_t>(stream, count, 3, 9, error));
        HR_TRY(check_sort_of<uint32_t>(stream, count, 5, 5, error));
        HR_TRY(check_sort_of<uint64_t>(stream, count, 0, 64, error));
        HR_TRY(check_sort_of<uint64_t>(stream, count, 29, 40, error));
    }
    return HR_OK;
}

hr_status check_scan(hr_stream *stream, hr_error *error)
{
    for (size_t count : {0, 1, 100003}) {
        std::vector<uint32_t> values = random_values<uint32_t>(count, 7);
        std::vector<uint32_t> expected(count);
        array<uint32_t> in(stream), out(stream);
        HR_TRY(in.put(values, error));
        HR_TRY(out.allocate(count, error));
        HR_TRY(hr_inclusive_sum(stream, in.get(), out.get(), count, error));
        HR_TRY(hr_exclusive_sum(stream, in.get(), in.get(), count, error));
        std::partial_sum(values.begin(), values.end(), expected.begin());
        HR_TRY(out.expect(expected, error));
        for (size_t i = 0; i < count; i++)
            expected[i] -= values[i];
        HR_TRY(in.expect(expected, error));
    }
    return HR_OK;
}

/* Matrices made from known eigenvalues, some equal or zero, and the axes of a reflection. There are
 * more than cuSOLVER takes at once. */
hr_status check_solver(hr_stream *stream, hr_error *error)
{
    constexpr size_t COUNT = 40000;
    std::vector<double> matrices(9 * COUNT), known(3 * COUNT), values(3 * COUNT), axes(9 * COUNT);
    hr_random random = {3};
    for (size_t i = 0; i < COUNT; i++) {
        double scale = pow(10, hr_random_between(&random, -6, 18));
        double u[3], length = 0, sum = 0;
        for (int k = 0; k < 3; k++) {
            u[k] = hr_random_between(&random, -1, 1);
            length += u[k] * u[k];
            known[3 * i + k] = sum += scale * (double)hr_random_below(&random, 4);
        }
        for (int k = 0; k < 3; k++) {
            double *axis = &axes[9 * i + 3 * k];
            for (int j = 0; j < 3; j++)
                axis[j] = (j == k) - 2 * u[j] * u[k] / length;
            for (int j = 0; j < 9; j++)
                matrices[9 * i + j] += known[3 * i + k] * (axis[j / 3] * axis[j % 3]);
        }
    }
    array<double> device_matrices(stream), device_values(stream);
    HR_TRY(device_matrices.put(matrices, error));
    HR_TRY(device_values.allocate(values.size(), error));
    HR_TRY(hr_solve_symmetric3(stream, device_matrices.get(), device_values.get(), COUNT, error));
    HR_TRY(device_matrices.take(matrices, error));
    HR_TRY(device_values.take(values, error));
    for (size_t i = 0; i < COUNT; i++) {
        const double *v = &matrices[9 * i], *axis = &axes[9 * i];
        for (size_t k = 3 * i; k < 3 * i + 3; k++)
            EXPECT(fabs(values[k] - known[k]) <= 1e-10 * known[3 * i + 2]);
        if (known[3 * i] < known[3 * i + 1])
            EXPECT(fabs(v[0] * axis[0] + v[1] * axis[1] + v[2] * axis[2]) > 1 - 1e-9);
    }
    return HR_OK;
}

constexpr unsigned WARP_RESULTS = 13;

__global__ void use_warp(const uint32_t *values, uint32_t *results)
{
    unsigned lane = threadIdx.x % HR_WARP_SIZE;
    uint32_t value = values[threadIdx.x];
    uint32_t *out = results + threadIdx.x * WARP_RESULTS;
    *out++ = __shfl_sync(HR_WHOLE_WARP, value, 35);
    *out++ = __shfl_sync(HR_WHOLE_WARP, value, 1, 8);
    *out++ = __shfl_up_sync(HR_WHOLE_WARP, value, 3, 16);
    *out++ = __shfl_down_sync(HR_WHOLE_WARP, value, 5, 16);
    *out++ = __shfl_xor_sync(HR_WHOLE_WARP, value, 9, 8);
    *out++ = (uint32_t)(__shfl_xor_sync(HR_WHOLE_WARP, (long long)value << 24, 1) >> 24);
    *out++ = __ballot_sync(HR_WHOLE_WARP, value & 1);
    *out++ = __match_any_sync(HR_WHOLE_WARP, value % 3);
    *out++ = lane < 16 ? __any_sync(0xffff, lane == 20) : __all_sync(0xffff0000, lane > 15);
    *out++ = __syncthreads_count(value & 1);
#if __CUDA_ARCH__ >= 800
    *out++ = __reduce_add_sync(HR_WHOLE_WARP, value);
    *out++ = __reduce_min_sync(HR_WHOLE_WARP, (int)value);
#else
    uint32_t sum = 0;
    int least = INT32_MAX;
    for (int i = 0; i < 32; i++) {
        sum += __shfl_sync(HR_WHOLE_WARP, value, i);
        least = min(least, __shfl_sync(HR_WHOLE_WARP, (int)value, i));
    }
    *out++ = sum;
    *out++ = least;
#endif
    *out++ = __popc(lane) + 100 * __ffs(lane) + 10000 * __clz(lane);
}

hr_status check_warps(hr_stream *stream, hr_error *error)
{
    constexpr unsigned THREADS = 96;
    std::vector<uint32_t> values = random_values<uint32_t>(THREADS, 5);
    uint32_t odd_in_block = 0;
    for (uint32_t value : values)
        odd_in_block += value & 1;
    std::vector<uint32_t> expected;
    for (unsigned thread = 0; thread < THREADS; thread++) {
        unsigned lane = thread % 32;
        const uint32_t *v = &values[thread - lane];
        uint32_t odd = 0, alike = 0, sum = 0;
        int32_t least = INT32_MAX;
        for (unsigned i = 0; i < 32; i++) {
            odd |= (v[i] & 1) << i;
            alike |= (uint32_t)(v[i] % 3 == v[lane] % 3) << i;
            sum += v[i];
            least = std::min(least, (int32_t)v[i]);
        }
        uint32_t bits = __builtin_popcount(lane) + 100 * __builtin_ffs(lane) +
                        10000 * (lane ? __builtin_clz(lane) : 32);
        expected.insert(expected.end(),
                        {v[3], v[lane / 8 * 8 + 1], v[lane % 16 < 3 ? lane : lane - 3],
                         v[lane % 16 < 11 ? lane + 5 : lane], v[lane & 8 ? lane ^ 9 : lane],
                         v[lane ^ 1], odd, alike, lane >= 16, odd_in_block, sum, (uint32_t)least,
                         bits});
    }
    array<uint32_t> in(stream), out(stream);
    HR_TRY(in.put(values, error));
    HR_TRY(out.allocate(expected.size(), error));
    HR_TRY(hr_launch(stream, "use a warp", {1, THREADS}, error, use_warp, in.get(), out.get()));
    return out.expect(expected, error);
}

/* More than the default limit on shared memory. */
constexpr unsigned BINS = 13000;

__global__ void count_threads(uint32_t *totals)
{
    uint32_t *bins = hr_dynamic_shared<uint32_t>();
    unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    for (unsigned i = thread; i < BINS; i += threads)
        bins[i] = 0;
    __syncthreads();
    atomicAdd(&bins[BINS - 1 - thread / 2], block + 1);
    __syncthreads();
    for (unsigned i = thread; i < BINS; i += threads)
        atomicAdd(&totals[i], bins[i]);
}

hr_status check_blocks(hr_stream *stream, hr_error *error)
{
    std::vector<uint32_t> expected(BINS);
    array<uint32_t> totals(stream);
    HR_TRY(totals.put(expected, error));
    hr_grid grid = {dim3(2, 3, 4), dim3(5, 7, 2), BINS * sizeof(uint32_t)};
    HR_TRY(hr_launch(stream, "count threads", grid, error, count_threads, totals.get()));
    std::fill_n(expected.rbegin(), 5 * 7, 2 * (24 * 25 / 2));
    return totals.expect(expected, error);
}

/* A product that is fused with the sum after it would round differently. */
__global__ void calculate(double *values, size_t count)
{
    size_t i = hr_grid_index();
    if (i >= count)
        return;
    float narrow = (float)values[i];
    values[i] = sqrt(values[i] * values[i] + 0.1) / 3 + sqrtf(narrow * narrow + 0.1F) / 7;
}

hr_status check_rounding(hr_stream *stream, hr_error *error)
{
    std::vector<double> values(5000), found(values.size());
    hr_random random = {11};
    for (double &value : values)
        value = hr_random_between(&random, -2, 2);
    array<double> device(stream);
    HR_TRY(device.put(values, error));
    HR_TRY(hr_launch(stream, "calculate", hr_grid_over(values.size()), error, calculate,
                     device.get(), values.size()));
    HR_TRY(device.take(found, error));
    for (size_t i = 0; i < values.size(); i++) {
        float narrow = (float)values[i];
        EXPECT(found[i] ==
               sqrt(values[i] * values[i] + 0.1) / 3 + sqrtf(narrow * narrow + 0.1F) / 7);
    }
    return HR_OK;
}

struct check {
    const char *name;
    hr_status (*run)(hr_stream *stream, hr_error *error);
    bool pin_memory;
};

const check checks[] = {
    {"pinned copies", check_copies, true},
    {"unpinned copies", check_copies, false},
    {"out of memory", check_exhaustion, true},
    {"warp intrinsics", check_warps, true},
    {"blocks and atomics", check_blocks, true},
    {"rounding", check_rounding, true},
    {"CUB sort", check_sort, true},
    {"CUB scan", check_scan, true},
    {"cuSOLVER", check_solver, true},
};

hr_status run(const check &one, hr_error *error)
{
    hr_device_settings settings = {0.5, one.pin_memory, 1};
    hr_device *device = nullptr;
    HR_TRY(hr_device_open(0, &settings, &device, error));
    hr_stream *stream = hr_stream_acquire(device);
    hr_trace_begin(one.name);
    hr_status status = one.run(stream, error);
    hr_trace_end();
    if (status == HR_OK && hr_device_allocated(device) != 0)
        status = HR_FAIL(error, HR_BAD_INPUT, "device memory was not freed");
    hr_stream_release(stream);
    hr_device_close(device);
    return status;
}

} // namespace

int main()
{
    hr_error error;
    hr_device_info info;
    if (hr_device_count(&error) == 0 || hr_device_describe(0, &info, &error) != HR_OK) {
        puts(error.text);
        return EXIT_NO_GPU;
    }
    printf("on %s, compute capability %d.%d\n", info.name, info.major, info.minor);
    int failures = 0;
    for (const check &one : checks) {
        if (run(one, &error) == HR_OK) {
            printf("ok %s\n", one.name);
        } else {
            printf("FAILED %s: %s\n", one.name, error.text);
            failures++;
        }
        fflush(stdout);
    }
    return failures > 0;
}
