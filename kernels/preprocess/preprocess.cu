/* hr_preprocess on the device: one launch for the whole batch. A block makes a tile of one output.
 * It resizes the source rows under the tile into shared memory, some at a time, and each thread
 * blends those into four neighbouring pixels, which it stores with one instruction a channel. */
#include "kernels/device/launch.cuh"

#include <stdlib.h>
#include <string.h>
#include <vector>

extern "C" {
#include "kernels/preprocess/plan.h"
}

namespace
{

constexpr unsigned TILE_WIDTH = 64, TILE_HEIGHT = 16, RUN = 4;
constexpr unsigned THREADS = TILE_WIDTH * TILE_HEIGHT / RUN;
constexpr unsigned HELD_ROWS = 64;
constexpr unsigned ROWS_AT_ONCE = 4; /* which share each weight that is read */
constexpr size_t MOST_BLOCKS_DOWN = 65535;

struct arguments {
    const hr_picture_plan *pictures;
    const hr_level_values *values;
    const int32_t *tables;
    const uint8_t *pixels;
    void *tensor;
    uint8_t *mask;
    bool channels_last, bgr;
};

template <typename T>
struct alignas(RUN * sizeof(T)) run_of {
    T at[RUN];
};

/* A tile's corner and a thread's first pixel, counted from the first pixel shown. Those before it
 * wrap around, and so are beyond the axis's count like those after it. */
struct position {
    uint32_t tile_x, tile_y, x, y;
};

__global__ void weigh_axes(const hr_axis *axes, int32_t *tables)
{
    const hr_axis axis = axes[blockIdx.x];
    for (uint32_t i = blockIdx.y * blockDim.x + threadIdx.x; i < axis.count;
         i += gridDim.y * blockDim.x)
        hr_weigh(&axis, i, tables + axis.table);
}

/* Resizes source rows from `first` to before `end` into `held`, a pixel to a word. */
__device__ void hold_rows(const arguments &all, const hr_picture_plan &picture, uint32_t tile_x,
                          uint32_t first, uint32_t end, run_of<uint32_t> (*held)[TILE_WIDTH / RUN])
{
    const hr_axis &along = picture.along;
    uint32_t column = threadIdx.x % TILE_WIDTH;
    if (tile_x + column >= along.count)
        return;
    const int32_t *table = all.tables + along.table + (tile_x + column);
    const uint8_t *start = all.pixels + picture.input + (size_t)__ldg(table) * 3;
    for (uint32_t y = first + threadIdx.x / TILE_WIDTH * ROWS_AT_ONCE; y < end;
         y += THREADS / TILE_WIDTH * ROWS_AT_ONCE) {
        const uint8_t *rows[ROWS_AT_ONCE];
        int32_t sums[ROWS_AT_ONCE][3];
        for (uint32_t r = 0; r < ROWS_AT_ONCE; r++) {
            rows[r] = start + (size_t)HR_MIN(y + r, end - 1) * along.source * 3;
            sums[r][0] = sums[r][1] = sums[r][2] = HR_HALF_LEVEL;
        }
        for (uint32_t tap = 0; tap < along.taps; tap++) {
            int32_t weight = __ldg(table + (size_t)(tap + 1) * along.count);
            for (uint32_t r = 0; r < ROWS_AT_ONCE; r++)
                for (uint32_t c = 0; c < 3; c++)
                    sums[r][c] += __ldg(rows[r] + tap * 3 + c) * weight;
        }
        for (uint32_t r = 0; r < ROWS_AT_ONCE; r++)
            held[y + r - first][column / RUN].at[column % RUN] = hr_level_of_sum(sums[r][0]) |
                                                                 hr_level_of_sum(sums[r][1]) << 8 |
                                                                 hr_level_of_sum(sums[r][2]) << 16;
    }
}

/* Every thread of the block must call this. */
__device__ void resize_antialiased(const arguments &all, const hr_picture_plan &picture,
                                   position at, uint32_t (&levels)[RUN][3])
{
    __shared__ run_of<uint32_t> held[HELD_ROWS][TILE_WIDTH / RUN];
    const hr_axis &down = picture.down;
    const int32_t *table = all.tables + down.table;
    uint32_t top = (uint32_t)HR_MAX((int32_t)at.tile_y, 0);
    uint32_t bottom = HR_MIN(at.tile_y + TILE_HEIGHT, down.count) - 1;
    uint32_t tile_end = (uint32_t)__ldg(table + bottom) + down.taps;
    uint32_t own_first = at.y < down.count ? (uint32_t)__ldg(table + at.y) : tile_end;

    int32_t sums[RUN][3] = {};
    for (uint32_t first = (uint32_t)__ldg(table + top); first < tile_end; first += HELD_ROWS) {
        uint32_t end = HR_MIN(first + HELD_ROWS, tile_end);
        hold_rows(all, picture, at.tile_x, first, end, held);
        __syncthreads();
        for (uint32_t y = HR_MAX(first, own_first); y < HR_MIN(end, own_first + down.taps); y++) {
            int32_t weight = __ldg(table + (size_t)(y - own_first + 1) * down.count + at.y);
            const run_of<uint32_t> pixels = held[y - first][threadIdx.x % (TILE_WIDTH / RUN)];
            /* Columns of padding hold anything, so their sums may wrap. */
            for (uint32_t i = 0; i < RUN; i++)
                for (uint32_t c = 0; c < 3; c++)
                    sums[i][c] = (int32_t)((uint32_t)sums[i][c] +
                                           (pixels.at[i] >> (8 * c) & 255) * (uint32_t)weight);
        }
        if (end < tile_end)
            __syncthreads();
    }
    for (uint32_t i = 0; i < RUN; i++)
        for (uint32_t c = 0; c < 3; c++)
            if (at.y < down.count && at.x + i < picture.along.count)
                levels[i][c] = hr_level_of_sum(sums[i][c] + HR_HALF_LEVEL);
}

__device__ void resize_plain(const arguments &all, const hr_picture_plan &picture, position at,
                             uint32_t (&levels)[RUN][3])
{
    const hr_axis &along = picture.along, &down = picture.down;
    if (at.y >= down.count)
        return;
    const int32_t *of_row = all.tables + down.table + at.y;
    const uint8_t *rows[2];
    for (int32_t r = 0; r < 2; r++)
        rows[r] = all.pixels + picture.input +
                  (size_t)hr_clamp_tap(__ldg(of_row) + r, down.source) * along.source * 3;
    int32_t upper_weight = __ldg(of_row + down.count),
            lower_weight = __ldg(of_row + 2 * down.count);
    for (uint32_t i = 0; i < RUN; i++) {
        if (at.x + i >= along.count)
            continue;
        const int32_t *of_column = all.tables + along.table + (at.x + i);
        uint32_t left = hr_clamp_tap(__ldg(of_column), along.source) * 3;
        uint32_t right = hr_clamp_tap(__ldg(of_column) + 1, along.source) * 3;
        int32_t left_weight = __ldg(of_column + along.count);
        int32_t right_weight = __ldg(of_column + 2 * along.count);
        for (uint32_t c = 0; c < 3; c++) {
            int32_t resized[2];
            for (uint32_t r = 0; r < 2; r++)
                resized[r] = hr_plain_along(__ldg(rows[r] + left + c), __ldg(rows[r] + right + c),
                                            left_weight, right_weight);
            levels[i][c] = hr_plain_across(resized[0], resized[1], upper_weight, lower_weight);
        }
    }
}

/* Stores the first `count` of the values, or all. */
template <typename T>
__device__ void store(T *to, const run_of<T> &values, uint32_t count)
{
    if (count >= RUN && reinterpret_cast<uintptr_t>(to) % sizeof values == 0) {
        *reinterpret_cast<run_of<T> *>(to) = values;
        return;
    }
    for (uint32_t i = 0; i < RUN; i++)
        if (i < count)
            to[i] = values.at[i];
}

template <typename T>
__device__ void store_pixels(const arguments &all, const hr_picture_plan &picture, size_t pixel,
                             uint32_t count, const uint32_t (&levels)[RUN][3])
{
    T values[RUN][3];
    for (uint32_t i = 0; i < RUN; i++)
        for (uint32_t c = 0; c < 3; c++)
            values[i][c] =
                (T)__ldg(&all.values->bits[c][all.bgr ? levels[i][2 - c] : levels[i][c]]);
    T *output = static_cast<T *>(all.tensor) + picture.output * 3;
    for (uint32_t part = 0; part < 3; part++) {
        run_of<T> run;
        for (uint32_t i = 0; i < RUN; i++)
            run.at[i] = all.channels_last ? values[(part * RUN + i) / 3][(part * RUN + i) % 3]
                                          : values[i][part];
        if (!all.channels_last)
            store(output + (size_t)part * picture.height * picture.width + pixel, run, count);
        else if (part * RUN < 3 * count)
            store(output + pixel * 3 + part * RUN, run, 3 * count - part * RUN);
    }
}

/* T is as wide as the tensor's values. */
template <typename T>
__global__ void __launch_bounds__(THREADS) preprocess_tiles(arguments all)
{
    const hr_picture_plan picture = all.pictures[blockIdx.y];
    uint32_t tiles_along = HR_DIVIDE_UP(picture.width, TILE_WIDTH);
    uint32_t tile_x = blockIdx.x % tiles_along * TILE_WIDTH;
    uint32_t tile_y = blockIdx.x / tiles_along * TILE_HEIGHT;
    if (tile_y >= picture.height)
        return;
    uint32_t x = tile_x + threadIdx.x % (TILE_WIDTH / RUN) * RUN;
    uint32_t y = tile_y + threadIdx.x / (TILE_WIDTH / RUN);
    position at = {tile_x - picture.left, tile_y - picture.top, x - picture.left, y - picture.top};

    uint32_t levels[RUN][3];
    for (uint32_t i = 0; i < RUN; i++)
        levels[i][0] = levels[i][1] = levels[i][2] = HR_PADDING;
    bool shows_picture = picture.down.count > 0 && tile_x + TILE_WIDTH > picture.left &&
                         tile_y + TILE_HEIGHT > picture.top &&
                         tile_x < picture.left + picture.along.count &&
                         tile_y < picture.top + picture.down.count;
    if (shows_picture && picture.along.filter == HR_FILTER_PLAIN_BILINEAR)
        resize_plain(all, picture, at, levels);
    else if (shows_picture)
        resize_antialiased(all, picture, at, levels);

    if (x >= picture.width || y >= picture.height)
        return;
    size_t pixel = (size_t)y * picture.width + x;
    if (all.tensor)
        store_pixels<T>(all, picture, pixel, picture.width - x, levels);
    if (all.mask) {
        run_of<uint8_t> shown;
        for (uint32_t i = 0; i < RUN; i++)
            shown.at[i] = levels[i][0] != HR_PADDING;
        store(all.mask + picture.output + pixel, shown, picture.width - x);
    }
}

/* The device's sine is not the host's, and the nearest pixel is found by a running sum. */
bool needs_host_weights(hr_filter filter)
{
    return filter == HR_FILTER_LANCZOS || filter == HR_FILTER_HAMMING ||
           filter == HR_FILTER_NEAREST;
}

hr_status make_tables(hr_stream *stream, const hr_preprocess_plan *plan, const hr_axis *axes,
                      int32_t *tables, hr_error *error)
{
    if (!needs_host_weights(plan->format->filter))
        return hr_launch(stream, "weigh the pixels",
                         {dim3((unsigned)plan->axes.count, 4), dim3(THREADS)}, error, weigh_axes,
                         axes, tables);
    int32_t *on_host = hr_weigh_axes(plan, error);
    if (!on_host)
        return HR_NO_MEMORY;
    hr_status status =
        hr_upload(stream, tables, on_host, plan->table_entries * sizeof *tables, error);
    free(on_host);
    return status;
}

hr_status launch_tiles(hr_stream *stream, const hr_preprocess_plan *plan, arguments all,
                       hr_error *error)
{
    auto kernel = plan->format->type == HR_U8    ? preprocess_tiles<uint8_t>
                  : plan->format->type == HR_F16 ? preprocess_tiles<uint16_t>
                                                 : preprocess_tiles<uint32_t>;
    unsigned tiles = 0;
    for (size_t i = 0; i < plan->count; i++)
        tiles = HR_MAX(tiles, HR_DIVIDE_UP(plan->pictures[i].width, TILE_WIDTH) *
                                  HR_DIVIDE_UP(plan->pictures[i].height, TILE_HEIGHT));
    for (size_t first = 0; first < plan->count; first += MOST_BLOCKS_DOWN) {
        unsigned count = (unsigned)HR_MIN(plan->count - first, MOST_BLOCKS_DOWN);
        HR_TRY(hr_launch(stream, "preprocess pictures", {dim3(tiles, count), dim3(THREADS)}, error,
                         kernel, all));
        all.pictures += count;
    }
    return HR_OK;
}

} // namespace

hr_status hr_preprocess_on_device(hr_stream *stream, const hr_preprocess_plan *plan,
                                  const uint8_t *pixels, void *tensor, uint8_t *mask,
                                  hr_error *error)
{
    /* One copy takes the pictures, the axes and the values. The tables lie after them. */
    size_t axes_at = plan->count * sizeof(hr_picture_plan);
    size_t values_at = axes_at + plan->axes.count * sizeof(hr_axis);
    size_t tables_at = values_at + sizeof(hr_level_values);
    std::vector<unsigned char> description(tables_at);
    memcpy(&description[0], plan->pictures, axes_at);
    memcpy(&description[axes_at], plan->axes.items, values_at - axes_at);
    memcpy(&description[values_at], &plan->values, sizeof plan->values);

    hr_scratch<unsigned char> scratch(stream);
    HR_TRY(scratch.allocate(tables_at + plan->table_entries * sizeof(int32_t), error));
    unsigned char *base = scratch.get();
    int32_t *tables = reinterpret_cast<int32_t *>(base + tables_at);
    HR_TRY(hr_upload(stream, base, description.data(), tables_at, error));
    HR_TRY(make_tables(stream, plan, reinterpret_cast<hr_axis *>(base + axes_at), tables, error));
    return launch_tiles(stream, plan,
                        {reinterpret_cast<hr_picture_plan *>(base),
                         reinterpret_cast<hr_level_values *>(base + values_at), tables, pixels,
                         tensor, mask, plan->format->channels_last, plan->format->bgr},
                        error);
}
