/* The CPU's driver. A thread takes a band of an output's rows. It keeps the last few source rows,
 * already resized along their length, in a ring, so that nothing but the tensor leaves the cache.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/preprocess/cpu/rows.h"

enum {
    LEAST_BAND_ROWS = 32,
    CACHE_LINE = 64,
    /* A larger output would not stay in a core's cache, and fetching its lines first would take as
     * long as all the arithmetic. */
    MOST_CACHED_BYTES = 2 << 20,
};

typedef struct {
    const hr_preprocess_plan *plan;
    const hr_row_path *path;
    const int32_t *tables;
    const uint8_t *pixels;
    unsigned char *tensor;
    uint8_t *mask;
    size_t value_bytes, bands; /* to a picture */
    pthread_mutex_t lock;      /* of the two below */
    hr_status status;
    hr_error *error;
} batch;

typedef struct {
    const batch *all;
    const hr_picture_plan *picture;
    hr_row_resizer resizer;
    bool is_plain, passes_cache;
    size_t row_bytes;
    uint32_t next_row; /* the first of the source that has not been in the ring */
    uint8_t *ring, *blended, *interleaved;
    const uint8_t **rows;
    int32_t *weights;
} band;

static const uint8_t *source_row(const band *work, uint32_t y)
{
    return work->all->pixels + work->picture->input + (size_t)y * work->picture->along.source * 3;
}

/* No row asked for lies as many rows as there are taps before the latest. */
static const uint8_t *resized_row(band *work, uint32_t y)
{
    uint8_t *row = work->ring + y % work->picture->down.taps * work->row_bytes;
    if (y < work->next_row)
        return row;
    work->next_row = y + 1;
    if (work->is_plain)
        work->all->path->resize_plain(&work->resizer, source_row(work, y), (int16_t *)row);
    else
        work->all->path->resize(&work->resizer, source_row(work, y), row);
    return row;
}

/* The planes of a shown row. */
static const uint8_t *levels_of_row(band *work, uint32_t shown)
{
    const hr_axis *down = &work->picture->down;
    const int32_t *table = work->all->tables + down->table + shown;
    for (uint32_t tap = 0; tap < down->taps; tap++) {
        work->rows[tap] = resized_row(work, hr_clamp_tap(table[0] + (int32_t)tap, down->source));
        work->weights[tap] = table[(size_t)(tap + 1) * down->count];
    }
    if (down->taps == 1)
        return work->rows[0];
    size_t count = 3 * work->resizer.pitch;
    if (work->is_plain) {
        work->all->path->blend_plain((const int16_t *)work->rows[0], (const int16_t *)work->rows[1],
                                     work->weights, count, work->blended);
    } else {
        work->rows[down->taps] = work->rows[0];
        work->weights[down->taps] = 0;
        work->all->path->blend(work->rows, work->weights, (down->taps + 1) & ~1U, count,
                               work->blended);
    }
    return work->blended;
}

static void *value_at(const band *work, int channel, uint32_t y, uint32_t x)
{
    const hr_picture_plan *picture = work->picture;
    size_t pixel = (size_t)y * picture->width + x;
    size_t index = work->all->plan->format->channels_last
                       ? pixel * 3 + (size_t)channel
                       : (size_t)channel * picture->height * picture->width + pixel;
    return work->all->tensor + (picture->output * 3 + index) * work->all->value_bytes;
}

static void store_levels(const band *work, int channel, const uint8_t *levels, size_t count,
                         void *values)
{
    if (work->all->value_bytes == 1)
        memcpy(values, levels, count);
    else if (work->passes_cache && (uintptr_t)values % CACHE_LINE == 0)
        work->all->path->convert_past_cache(work->all->plan, channel, levels, count, values);
    else
        work->all->path->convert(work->all->plan, channel, levels, count, values);
}

static void write_shown(band *work, uint32_t y)
{
    const hr_picture_plan *picture = work->picture;
    const hr_tensor_format *format = work->all->plan->format;
    uint32_t shown = y - picture->top;
    size_t pixels = picture->along.count;
    if (format->channels_last && !format->bgr && picture->along.source == picture->along.resized &&
        picture->down.source == picture->down.resized) {
        const uint8_t *rgb = source_row(work, picture->down.skipped + shown);
        store_levels(work, HR_INTERLEAVED, rgb + 3 * (size_t)picture->along.skipped, 3 * pixels,
                     value_at(work, 0, y, picture->left));
        return;
    }
    const uint8_t *levels = levels_of_row(work, shown);
    const uint8_t *planes[3];
    for (size_t c = 0; c < 3; c++)
        planes[c] = levels + (format->bgr ? 2 - c : c) * work->resizer.pitch;
    if (format->channels_last) {
        work->all->path->interleave(planes, pixels, work->interleaved);
        store_levels(work, HR_INTERLEAVED, work->interleaved, 3 * pixels,
                     value_at(work, 0, y, picture->left));
        return;
    }
    for (int c = 0; c < 3; c++)
        store_levels(work, c, planes[c], pixels, value_at(work, c, y, picture->left));
}

/* Fills `bytes` with copies of the first `period`. */
static void repeat(unsigned char *start, size_t period, size_t bytes)
{
    for (size_t done = period; done < bytes; done *= 2)
        memcpy(start + done, start, HR_MIN(done, bytes - done));
}

static void write_padding(const band *work, uint32_t y, uint32_t first, uint32_t end)
{
    if (first == end)
        return;
    size_t size = work->all->value_bytes;
    bool channels_last = work->all->plan->format->channels_last;
    for (int c = 0; c < 3; c++) {
        uint32_t word = work->all->plan->values.bits[c][HR_PADDING];
        uint16_t half = (uint16_t)word;
        uint8_t byte = (uint8_t)word;
        unsigned char *start = value_at(work, c, y, first);
        if (work->all->plan->format->pads_with_zero && !channels_last) {
            memset(start, 0, size * (end - first));
            continue;
        }
        memcpy(start, size == 4 ? (void *)&word : size == 2 ? (void *)&half : (void *)&byte, size);
        if (!channels_last)
            repeat(start, size, size * (end - first));
    }
    if (channels_last)
        repeat(value_at(work, 0, y, first), 3 * size, 3 * size * (end - first));
}

static void write_row(band *work, uint32_t y)
{
    const hr_picture_plan *picture = work->picture;
    bool is_shown = y >= picture->top && y - picture->top < picture->down.count;
    uint32_t first = is_shown ? picture->left : 0;
    uint32_t end = is_shown ? first + picture->along.count : 0;
    if (work->all->mask) {
        uint8_t *row = work->all->mask + picture->output + (size_t)y * picture->width;
        memset(row, 0, first);
        memset(row + first, 1, end - first);
        memset(row + end, 0, picture->width - end);
    }
    if (!work->all->tensor)
        return;
    write_padding(work, y, 0, first);
    if (is_shown)
        write_shown(work, y);
    write_padding(work, y, end, picture->width);
}

static hr_status open_band(band *work, hr_error *error)
{
    const hr_axis *along = &work->picture->along;
    size_t taps = work->picture->down.taps;
    size_t pitch = HR_DIVIDE_UP((size_t)along->count, 32) * 32;
    work->resizer = (hr_row_resizer){along, work->all->tables + along->table, pitch, NULL};
    work->is_plain = along->filter == HR_FILTER_PLAIN_BILINEAR;
    work->passes_cache =
        work->all->path->convert_past_cache && work->all->plan->format->type == HR_F32 &&
        3 * sizeof(float) * work->picture->height * work->picture->width > MOST_CACHED_BYTES;
    work->row_bytes = 3 * pitch * (work->is_plain ? sizeof(int16_t) : 1);
    work->rows = HR_NEW(const uint8_t *, taps + 1);
    work->weights = HR_NEW(int32_t, taps + 1);
    if (!(work->ring = hr_alloc_data(taps + 2, work->row_bytes, error)))
        return HR_NO_MEMORY;
    memset(work->ring, 0, (taps + 2) * work->row_bytes);
    work->blended = work->ring + taps * work->row_bytes;
    work->interleaved = work->blended + work->row_bytes;
    return work->all->path->pack && along->count > 0 ? work->all->path->pack(&work->resizer, error)
                                                     : HR_OK;
}

static void run_band(void *context, size_t index)
{
    batch *all = context;
    band work = {.all = all, .picture = &all->plan->pictures[index / all->bands]};
    size_t height = work.picture->height;
    size_t rows = HR_MAX(HR_DIVIDE_UP(height, all->bands), LEAST_BAND_ROWS);
    size_t first = index % all->bands * rows;
    if (first >= height)
        return;
    hr_error error;
    if (open_band(&work, &error) == HR_OK) {
        for (size_t y = first; y < HR_MIN(first + rows, height); y++)
            write_row(&work, (uint32_t)y);
        if (work.passes_cache)
            all->path->settle();
    } else {
        pthread_mutex_lock(&all->lock);
        all->status = HR_NO_MEMORY;
        *all->error = error;
        pthread_mutex_unlock(&all->lock);
    }
    free(work.resizer.packed);
    free(work.ring);
    free(work.rows);
    free(work.weights);
}

static const hr_row_path *path_for(hr_isa isa)
{
#ifdef __x86_64__
    if (isa != HR_ISA_PLAIN)
        return &hr_rows_avx2;
#endif
    (void)isa;
    return &hr_rows_plain;
}

hr_status hr_preprocess_on_cpu(const hr_exec *exec, const hr_preprocess_plan *plan,
                               const uint8_t *pixels, void *tensor, uint8_t *mask, hr_error *error)
{
    int32_t *tables = hr_weigh_axes(plan, error);
    if (!tables)
        return HR_NO_MEMORY;
    size_t threads = (size_t)hr_pool_width(exec->pool);
    batch all = {.plan = plan,
                 .path = path_for(exec->isa),
                 .tables = tables,
                 .pixels = pixels,
                 .tensor = tensor,
                 .value_bytes = hr_type_size(plan->format->type),
                 .bands = threads > 1 ? HR_DIVIDE_UP(2 * threads, plan->count) : 1,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .error = error};
    all.mask = mask;
    hr_parallel_for(exec->pool, plan->count * all.bands, run_band, &all);
    pthread_mutex_destroy(&all.lock);
    free(tables);
    return all.status;
}
