/* hr_stereo on the device. A warp follows one path, with a few consecutive disparities in each
 * lane's registers, and the three directions run in one launch. Their costs are kept, a byte each,
 * for a band of rows at a time. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/stereo/arithmetic.h"
}

namespace
{

constexpr char ACTION[] = "match a stereo pair";
constexpr int MARGIN = HR_STEREO_MARGIN, WARP = HR_WARP_SIZE;
constexpr int WARPS = 4; /* in a block */
constexpr int MOST_BAND_ROWS = 512;
constexpr int STEPS_AT_ONCE = 4; /* whose loads are in flight together */

enum { FROM_LEFT, FROM_RIGHT, FROM_ABOVE, PATHS };

struct workspace {
    hr_stereo_pair pair;
    uint32_t *codes[2], *clear; /* height × width, as are the next two */
    unsigned *keys, *right_keys;
    uint8_t *paths; /* PATHS × band_rows × width × a warp's disparities */
    int band_rows;
};

struct band {
    int top, rows;
};

/* One load or store. */
template <int OWN>
struct alignas(OWN) lane_bytes {
    uint8_t at[OWN];
};

__device__ __forceinline__ unsigned least_in_warp(unsigned value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(HR_WHOLE_WARP, value);
#else
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2)
        value = min(value, __shfl_xor_sync(HR_WHOLE_WARP, value, lanes));
    return value;
#endif
}

template <int OWN>
__device__ __forceinline__ lane_bytes<OWN> *stored_costs(const workspace &work, int path, int row,
                                                         int x)
{
    size_t pixel = ((size_t)path * work.band_rows + row) * work.pair.width + x;
    return reinterpret_cast<lane_bytes<OWN> *>(work.paths) + pixel * WARP;
}

/* Grids over pixels have a warp along each row. */
__device__ __forceinline__ int own_column()
{
    return (int)(blockIdx.x * WARP + threadIdx.x);
}

__device__ __forceinline__ int own_row()
{
    return (int)(blockIdx.y * WARPS + threadIdx.y);
}

hr_grid grid_over(int rows, int columns)
{
    return {dim3(HR_DIVIDE_UP(columns, WARP), HR_DIVIDE_UP(rows, WARPS)), dim3(WARP, WARPS)};
}

__global__ void make_grey(const hr_stereo_pair pair)
{
    int x = own_column() - MARGIN, y = own_row() - MARGIN;
    if (x >= pair.width + MARGIN || y >= pair.height + MARGIN)
        return;
    size_t nearest =
        (size_t)min(max(y, 0), pair.height - 1) * pair.width + min(max(x, 0), pair.width - 1);
    for (int eye = 0; eye < 2; eye++)
        pair.grey[eye][y * pair.stride + x] = hr_stereo_grey(pair.rgb[eye] + 3 * nearest);
}

__global__ void find_codes(const workspace work)
{
    const hr_stereo_pair &pair = work.pair;
    int x = own_column(), y = own_row();
    if (x >= pair.width || y >= pair.height)
        return;
#pragma unroll
    for (int eye = 0; eye < 2; eye++) {
        const uint8_t *grey = pair.grey[eye] + y * pair.stride + x;
        uint8_t centre = hr_census_centre(grey, pair.stride);
        uint32_t darker = 0, clear = 0;
#pragma unroll
        for (int byte = 0; byte < HR_CENSUS_BYTES; byte++) {
            hr_census_bits bits = hr_census_byte(grey, pair.stride, centre, byte);
            darker = darker << 8 | bits.darker;
            clear = clear << 8 | bits.clear;
        }
        work.codes[eye][y * pair.width + x] = darker;
        if (eye == 0)
            work.clear[y * pair.width + x] = clear;
    }
    work.right_keys[y * pair.width + x] = UINT32_MAX;
}

template <int OWN>
__device__ __forceinline__ void find_costs(const workspace &work, int x, int y, int (&costs)[OWN])
{
    int at = y * work.pair.width + x;
    uint32_t own = __ldg(work.codes[0] + at), clear = __ldg(work.clear + at);
    int outside = hr_cost_outside(__popc(clear));
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        int d = (int)threadIdx.x * OWN + i;
        int bits = __popc((own ^ __ldg(work.codes[1] + at - min(d, x))) & clear);
        costs[i] = d >= work.pair.args.disparities ? HR_COST_CEILING : d > x ? outside : bits;
    }
}

template <int OWN>
__device__ __forceinline__ void advance(int (&path)[OWN], const int (&costs)[OWN], int jump_penalty)
{
    int least = path[0];
#pragma unroll
    for (int i = 1; i < OWN; i++)
        least = min(least, path[i]);
    least = (int)least_in_warp((unsigned)least);
    int before = __shfl_up_sync(HR_WHOLE_WARP, path[OWN - 1], 1);
    int beyond = __shfl_down_sync(HR_WHOLE_WARP, path[0], 1);
    before = threadIdx.x == 0 ? HR_COST_CEILING : before;
    beyond = threadIdx.x == WARP - 1 ? HR_COST_CEILING : beyond;
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        int same = path[i], after = i + 1 < OWN ? path[(i + 1) % OWN] : beyond;
        path[i] = hr_path_cost(costs[i], same, min(before, after), least, jump_penalty);
        before = same;
    }
}

/* The warps take the band's rows from the left, then from the right, then its columns, so that the
 * longest paths start first. */
template <int OWN>
__global__ void __launch_bounds__(WARP *WARPS) follow_paths(const workspace work, const band rows)
{
    const hr_stereo_pair &pair = work.pair;
    int number = (int)(blockIdx.x * WARPS + threadIdx.y);
    int kind = min(number / rows.rows, (int)FROM_ABOVE), line = number - kind * rows.rows;
    if (kind == FROM_ABOVE && line >= pair.width)
        return;
    const int dx = kind == FROM_LEFT ? 1 : kind == FROM_RIGHT ? -1 : 0, dy = kind == FROM_ABOVE;
    const int first_x = dy ? line : dx > 0 ? 0 : pair.width - 1, first_row = dy ? 0 : line;
    const int length = dy ? rows.rows : pair.width;
    int path[OWN] = {};
    if (dy && rows.top > 0) {
        lane_bytes<OWN> above =
            stored_costs<OWN>(work, kind, work.band_rows - 1, line)[threadIdx.x];
#pragma unroll
        for (int i = 0; i < OWN; i++)
            path[i] = above.at[i];
    }
    lane_bytes<OWN> *out = stored_costs<OWN>(work, kind, first_row, first_x) + threadIdx.x;
    const ptrdiff_t out_step = (ptrdiff_t)(dy * pair.width + dx) * WARP;
    for (int done = 0; done < length; done += STEPS_AT_ONCE) {
        int costs[STEPS_AT_ONCE][OWN], penalties[STEPS_AT_ONCE];
#pragma unroll
        for (int j = 0; j < STEPS_AT_ONCE; j++) {
            int step = min(done + j, length - 1);
            int x = first_x + step * dx, y = rows.top + first_row + step * dy;
            const uint8_t *grey = pair.grey[0] + y * pair.stride + x;
            find_costs(work, x, y, costs[j]);
            penalties[j] = hr_jump_penalty(__ldg(grey), __ldg(grey - dy * pair.stride - dx));
        }
#pragma unroll
        for (int j = 0; j < STEPS_AT_ONCE; j++) {
            if (done + j >= length)
                break;
            advance(path, costs[j], penalties[j]);
            lane_bytes<OWN> bytes;
#pragma unroll
            for (int i = 0; i < OWN; i++)
                bytes.at[i] = (uint8_t)path[i];
            out[(done + j) * out_step] = bytes;
        }
    }
}

template <int OWN>
__device__ __forceinline__ int total_at(const workspace &work, int row, int x, int disparity)
{
    int total = 0;
    for (int path = 0; path < PATHS; path++)
        total += stored_costs<OWN>(work, path, row, x)[disparity / OWN].at[disparity % OWN];
    return min(total, (int)HR_COST_CEILING);
}

/* A warp finds the least totals of its pixels together; each lane then finishes its own. */
template <int OWN>
__global__ void __launch_bounds__(WARP *WARPS) choose_matches(const workspace work, const band rows)
{
    const hr_stereo_pair &pair = work.pair;
    const int x = own_column(), row = own_row(), first = x - (int)threadIdx.x;
    if (row >= rows.rows)
        return;
    const int pixels = min(WARP, pair.width - first);
    unsigned key = 0;
#pragma unroll 4
    for (int pixel = 0; pixel < pixels; pixel++) {
        lane_bytes<OWN> own[PATHS];
        for (int path = 0; path < PATHS; path++)
            own[path] = stored_costs<OWN>(work, path, row, first + pixel)[threadIdx.x];
        unsigned least = UINT32_MAX;
#pragma unroll
        for (int i = 0; i < OWN; i++)
            least = min(least, hr_match_key(own[0].at[i] + own[1].at[i] + own[2].at[i],
                                            (int)threadIdx.x * OWN + i));
        least = least_in_warp(least);
        key = pixel == (int)threadIdx.x ? least : key;
    }
    if (x >= pair.width)
        return;
    const int y = rows.top + row, best = (int)(key & 255), count = pair.args.disparities;
    pair.matched[y * pair.stride + x] =
        hr_refine_match(key, total_at<OWN>(work, row, x, max(best - 1, 0)),
                        total_at<OWN>(work, row, x, min(best + 1, count - 1)), count);
    work.keys[y * pair.width + x] = key;
    if (best <= x)
        atomicMin(&work.right_keys[y * pair.width + x - best], key);
}

__global__ void check_matches(const workspace work)
{
    const hr_stereo_pair &pair = work.pair;
    int x = own_column(), y = own_row();
    if (x >= pair.width || y >= pair.height)
        return;
    unsigned key = work.keys[y * pair.width + x];
    int other = x - (int)(key & 255);
    if (other < 0 || !hr_is_mutual(key, work.right_keys[y * pair.width + other]))
        pair.matched[y * pair.stride + x] = HR_NO_MATCH;
}

__global__ void keep_matches(const hr_stereo_pair pair)
{
    ptrdiff_t at = own_row() * pair.stride + own_column();
    if (own_column() < pair.width && own_row() < pair.height)
        pair.kept[at] = hr_keep_match(pair.matched + at, pair.grey[0] + at, pair.stride);
}

/* A warp goes along its row and back, handing each pixel the last match that it has passed. */
__global__ void fill_rows(const hr_stereo_pair pair)
{
    if (own_row() >= pair.height)
        return;
    const int16_t *kept = pair.kept + own_row() * pair.stride;
    int16_t *filled = pair.matched + own_row() * pair.stride;
    for (int is_back = 0; is_back < 2; is_back++) {
        int carried = HR_NO_MATCH;
        for (int first = 0; first < pair.width; first += WARP) {
            int step = first + (int)threadIdx.x, x = is_back ? pair.width - 1 - step : step;
            int own = step < pair.width ? kept[x] : (int)HR_NO_MATCH;
            unsigned passed = __ballot_sync(HR_WHOLE_WARP, own != HR_NO_MATCH) &
                              HR_WHOLE_WARP >> (WARP - 1 - threadIdx.x);
            int last = __shfl_sync(HR_WHOLE_WARP, own, WARP - 1 - __clz((int)(passed | 1)));
            last = passed ? last : carried;
            carried = __shfl_sync(HR_WHOLE_WARP, last, WARP - 1);
            if (step < pair.width)
                filled[x] = (int16_t)(is_back ? min(last, (int)filled[x]) : last);
        }
        __syncwarp();
    }
}

__global__ void finish(const hr_stereo_pair pair, float unknown)
{
    int x = own_column(), y = own_row();
    if (x >= pair.width || y >= pair.height)
        return;
    const hr_stereo_args &args = pair.args;
    ptrdiff_t at = y * pair.stride + x, out = y * pair.width + x;
    int16_t steps = pair.kept[at];
    if (args.valid)
        args.valid[out] = steps != HR_NO_MATCH;
    if (args.fills && steps == HR_NO_MATCH)
        hr_guided_medians(pair.matched + at, pair.grey[0] + at, pair.stride, 1, &steps);
    if (args.disparity)
        args.disparity[out] = hr_disparity_of(steps, unknown);
    if (args.depth)
        args.depth[out] = hr_depth_of(steps, &args.camera, unknown);
}

template <int OWN>
hr_status match_pair(hr_stream *stream, const workspace &work, hr_error *error)
{
    const hr_stereo_pair &pair = work.pair;
    const hr_grid pixels = grid_over(pair.height, pair.width);
    HR_TRY(hr_launch(stream, ACTION, grid_over(pair.height + 2 * MARGIN, pair.width + 2 * MARGIN),
                     error, make_grey, pair));
    HR_TRY(hr_launch(stream, ACTION, pixels, error, find_codes, work));
    for (int top = 0; top < pair.height; top += work.band_rows) {
        band rows = {top, HR_MIN(work.band_rows, pair.height - top)};
        hr_grid paths = {dim3(HR_DIVIDE_UP(2 * rows.rows + pair.width, WARPS)), dim3(WARP, WARPS)};
        HR_TRY(hr_launch(stream, ACTION, paths, error, follow_paths<OWN>, work, rows));
        HR_TRY(hr_launch(stream, ACTION, grid_over(rows.rows, pair.width), error,
                         choose_matches<OWN>, work, rows));
    }
    HR_TRY(hr_launch(stream, ACTION, pixels, error, check_matches, work));
    HR_TRY(hr_launch(stream, ACTION, pixels, error, keep_matches, pair));
    if (pair.args.fills)
        HR_TRY(hr_launch(stream, ACTION, grid_over(pair.height, 1), error, fill_rows, pair));
    return hr_launch(stream, ACTION, pixels, error, finish, pair, (float)NAN);
}

/* A device that is short of memory gets narrower bands. */
hr_status allocate_bands(hr_scratch<uint8_t> &paths, size_t row_bytes, int *rows, hr_error *error)
{
    for (;; *rows = HR_DIVIDE_UP(*rows, 2)) {
        hr_status status = paths.allocate(PATHS * row_bytes * *rows, error);
        if (status != HR_DEVICE_NO_MEMORY || *rows <= WARP)
            return status;
    }
}

template <int OWN>
hr_status match_pairs(hr_stream *stream, const hr_picture_view *pairs, const hr_stereo_args *args,
                      hr_error *error)
{
    const hr_picture size = *pairs->each;
    const size_t pixels = (size_t)size.height * size.width;
    hr_scratch<uint8_t> planes(stream), paths(stream);
    hr_scratch<uint32_t> words(stream);
    int band_rows = HR_MIN((int)size.height, MOST_BAND_ROWS);
    HR_TRY(planes.allocate(hr_stereo_bytes(size), error));
    HR_TRY(words.allocate(5 * pixels, error));
    HR_TRY(allocate_bands(paths, (size_t)size.width * OWN * WARP, &band_rows, error));
    HR_TRY(hr_device_fill(stream, planes.get(), HR_NO_MATCH_BYTE, hr_stereo_bytes(size), error));
    for (size_t i = 0; i < pairs->count; i++) {
        uint32_t *next = words.get();
        workspace work = {hr_lay_out_pair(pairs, i, args, planes.get()),
                          {next, next + pixels},
                          next + 2 * pixels,
                          next + 3 * pixels,
                          next + 4 * pixels,
                          paths.get(),
                          band_rows};
        HR_TRY(match_pair<OWN>(stream, work, error));
    }
    return HR_OK;
}

} // namespace

hr_status hr_stereo_cuda(hr_stream *stream, const hr_picture_view *pairs,
                         const hr_stereo_args *args, hr_error *error)
{
    int own = HR_DIVIDE_UP(args->disparities, WARP);
    auto match = own > 4   ? match_pairs<8>
                 : own > 2 ? match_pairs<4>
                 : own > 1 ? match_pairs<2>
                           : match_pairs<1>;
    return match(stream, pairs, args, error);
}
