/* hr_stereo, and its stages on the CPU. Each pair of a batch takes one thread. */
#include <stdlib.h>
#include <string.h>

#include "kernels/flow/frames.h"
#include "kernels/stereo/rows.h"

enum { MARGIN = HR_STEREO_MARGIN, ALIGNMENT = 64 };

static size_t aligned(size_t bytes)
{
    return HR_DIVIDE_UP(bytes, ALIGNMENT) * ALIGNMENT;
}

static size_t stride_of(hr_picture size)
{
    return HR_DIVIDE_UP(size.width, HR_MEDIAN_LANES) * HR_MEDIAN_LANES + 2 * MARGIN;
}

static size_t plane_size(hr_picture size)
{
    return aligned(stride_of(size) * (size.height + 2 * MARGIN));
}

size_t hr_stereo_bytes(hr_picture size)
{
    return plane_size(size) * (2 + 2 * sizeof(int16_t));
}

hr_stereo_pair hr_lay_out_pair(const hr_picture_view *pairs, size_t index,
                               const hr_stereo_args *args, void *memory)
{
    hr_picture left = pairs->each[index];
    size_t plane = plane_size(left), first = MARGIN * stride_of(left) + MARGIN;
    size_t earlier = index * left.height * left.width;
    hr_stereo_pair pair = {
        .height = (int)left.height,
        .width = (int)left.width,
        .stride = (ptrdiff_t)stride_of(left),
        .rgb = {pairs->pixels + left.offset, pairs->pixels + hr_right_picture(left).offset},
        .grey = {(uint8_t *)memory + first, (uint8_t *)memory + plane + first},
        .matched = (int16_t *)memory + plane + first,
        .kept = (int16_t *)memory + 2 * plane + first,
        .args = *args};
    pair.args.disparity = args->disparity ? args->disparity + earlier : NULL;
    pair.args.valid = args->valid ? args->valid + earlier : NULL;
    pair.args.depth = args->depth ? args->depth + earlier : NULL;
    return pair;
}

HR_INLINE void make_grey(const hr_stereo_pair *pair, const uint8_t *restrict rgb,
                         uint8_t *restrict grey)
{
    const ptrdiff_t width = pair->width, stride = pair->stride;
    uint8_t *row = grey;
    for (int y = 0; y < pair->height; y++, row += stride, rgb += 3 * width) {
        for (ptrdiff_t x = 0; x < width; x++)
            row[x] = hr_stereo_grey(rgb + 3 * x);
        memset(row - MARGIN, row[0], MARGIN);
        memset(row + width, row[width - 1], MARGIN);
    }
    for (int y = 0; y < MARGIN; y++) {
        memcpy(grey - MARGIN - (y + 1) * stride, grey - MARGIN, (size_t)stride);
        memcpy(row - MARGIN + y * stride, row - MARGIN - stride, (size_t)stride);
    }
}

HR_INLINE void find_penalties(const uint8_t *restrict grey, ptrdiff_t before, int count,
                              uint8_t *restrict penalties)
{
    for (ptrdiff_t x = 0; x < count; x++)
        penalties[x] = hr_jump_penalty(grey[x], grey[x - before]);
}

HR_INLINE void find_centres(const uint8_t *restrict grey, ptrdiff_t stride, int count,
                            uint8_t *restrict centres)
{
    for (ptrdiff_t x = 0; x < count; x++)
        centres[x] = hr_census_centre(grey + x, stride);
}

/* `right_keys` has room for HR_MOST_DISPARITIES before it. */
HR_INLINE void check_row(const hr_stereo_row *row, uint16_t *restrict right_keys,
                         uint16_t *restrict rivals, int16_t *restrict matched)
{
    const int width = row->width, disparities = row->disparities;
    const uint16_t *keys = row->keys;
    const uint8_t *before = row->totals_before, *after = row->totals_after;
    for (int x = 0; x < width; x++)
        matched[x] = hr_refine_match(keys[x], before[x], after[x], disparities);
    memset(right_keys, 0xff, (size_t)width * sizeof *right_keys);
    /* Only the two lookups cannot be vectorised, so they have loops of their own. */
    for (ptrdiff_t x = 0; x < width; x++) {
        uint16_t *other = right_keys + x - (keys[x] & 255);
        *other = HR_MIN(*other, keys[x]);
    }
    for (ptrdiff_t x = 0; x < width; x++)
        rivals[x] = right_keys[x - (keys[x] & 255)];
    for (int x = 0; x < width; x++) {
        bool stays = ((keys[x] & 255) <= x) & hr_is_mutual(keys[x], rivals[x]);
        matched[x] = stays ? matched[x] : (int16_t)HR_NO_MATCH;
    }
}

static void *take(uint8_t **memory, size_t bytes)
{
    *memory += aligned(bytes);
    return *memory - aligned(bytes);
}

static size_t padded_disparities(const hr_stereo_args *args)
{
    return HR_DIVIDE_UP((size_t)args->disparities, HR_DISPARITY_LANES) * HR_DISPARITY_LANES;
}

static size_t row_bytes(size_t width, size_t padded)
{
    return 3 * aligned(width * padded) + 2 * aligned(HR_CODE_BYTES * (width + padded)) +
           6 * aligned(width + 1) + 3 * aligned(width * sizeof(uint16_t)) +
           HR_MOST_DISPARITIES * sizeof(uint16_t);
}

HR_INLINE void match_rows(const hr_stereo_pair *pair, uint8_t *memory,
                          void (*match_row)(const hr_stereo_row *))
{
    size_t width = (size_t)pair->width, padded = padded_disparities(&pair->args);
    memset(memory, 0, row_bytes(width, padded));
    uint8_t *across = take(&memory, width + 1), *down = take(&memory, width + 1);
    uint16_t *rivals = take(&memory, width * sizeof *rivals);
    take(&memory, HR_MOST_DISPARITIES * sizeof(uint16_t));
    uint16_t *right_keys = take(&memory, width * sizeof *right_keys);
    hr_stereo_row row = {pair->width,  pair->args.disparities, (int)padded,
                         pair->stride, .across = across,       .down = down};
    uint8_t *centres[2];
    for (int eye = 0; eye < 2; eye++) {
        row.centres[eye] = centres[eye] = take(&memory, width + 1);
        row.codes[eye] = take(&memory, HR_CODE_BYTES * (width + padded));
    }
    row.from_above = take(&memory, width * padded);
    row.costs = take(&memory, width * padded);
    row.totals = take(&memory, width * padded);
    row.keys = take(&memory, width * sizeof *row.keys);
    row.totals_before = take(&memory, width + 1);
    row.totals_after = take(&memory, width + 1);
    for (ptrdiff_t at = 0; at < pair->height * pair->stride; at += pair->stride) {
        for (int eye = 0; eye < 2; eye++) {
            row.grey[eye] = pair->grey[eye] + at;
            find_centres(row.grey[eye], pair->stride, pair->width, centres[eye]);
        }
        find_penalties(row.grey[0], 1, pair->width + 1, across);
        find_penalties(row.grey[0], pair->stride, pair->width, down);
        match_row(&row);
        check_row(&row, right_keys, rivals, pair->matched + at);
    }
}

HR_INLINE void keep_row(const int16_t *restrict matched, const uint8_t *restrict grey,
                        ptrdiff_t stride, int width, int16_t *restrict kept)
{
    HR_INDEPENDENT_LOOP
    for (ptrdiff_t x = 0; x < width; x++)
        kept[x] = hr_keep_match(matched + x, grey + x, stride);
}

HR_INLINE void fill_row(const int16_t *restrict kept, int width, int16_t *restrict filled)
{
    memcpy(filled, kept, (size_t)width * sizeof *filled);
    for (int x = 0; x < width; x++) {
        int end = x;
        while (end < width && kept[end] == HR_NO_MATCH)
            end++;
        for (int16_t farther = HR_MIN(kept[x - 1], kept[end]); x < end; x++)
            filled[x] = farther;
    }
}

HR_INLINE void refine_gaps(const int16_t *restrict filled, const uint8_t *restrict grey,
                           ptrdiff_t stride, int16_t *restrict kept)
{
    int16_t medians[HR_MEDIAN_LANES], greatest = 0;
    HR_LANE_LOOP
    for (int x = 0; x < HR_MEDIAN_LANES; x++)
        greatest = HR_MAX(greatest, kept[x]);
    if (greatest != HR_NO_MATCH)
        return;
    hr_guided_medians(filled, grey, stride, HR_MEDIAN_LANES, medians);
    HR_LANE_LOOP
    for (int x = 0; x < HR_MEDIAN_LANES; x++)
        kept[x] = kept[x] == HR_NO_MATCH ? medians[x] : kept[x];
}

HR_INLINE void finish_row(const hr_stereo_pair *pair, int y)
{
    const hr_stereo_args args = pair->args;
    const ptrdiff_t width = pair->width, at = y * pair->stride, first = y * width;
    int16_t *restrict kept = pair->kept + at;
    for (ptrdiff_t x = 0; args.valid && x < width; x++)
        args.valid[first + x] = kept[x] != HR_NO_MATCH;
    for (ptrdiff_t x = 0; args.fills && x < width; x += HR_MEDIAN_LANES)
        refine_gaps(pair->matched + at + x, pair->grey[0] + at + x, pair->stride, kept + x);
    for (ptrdiff_t x = 0; args.disparity && x < width; x++)
        args.disparity[first + x] = hr_disparity_of(kept[x], NAN);
    for (ptrdiff_t x = 0; args.depth && x < width; x++)
        args.depth[first + x] = hr_depth_of(kept[x], &args.camera, NAN);
}

typedef struct {
    const hr_picture_view *pairs;
    const hr_stereo_args *args;
    size_t workers, worker_bytes;
    uint8_t *memory;
} batch;

HR_INLINE void match_pairs(const batch *self, size_t worker,
                           void (*match_row)(const hr_stereo_row *))
{
    uint8_t *memory = self->memory + worker * self->worker_bytes;
    size_t planes = hr_stereo_bytes(*self->pairs->each);
    for (size_t i = worker; i < self->pairs->count; i += self->workers) {
        memset(memory, HR_NO_MATCH_BYTE, planes);
        const hr_stereo_pair pair = hr_lay_out_pair(self->pairs, i, self->args, memory);
        const ptrdiff_t stride = pair.stride, end = pair.height * stride;
        for (int eye = 0; eye < 2; eye++)
            make_grey(&pair, pair.rgb[eye], pair.grey[eye]);
        match_rows(&pair, memory + planes, match_row);
        for (ptrdiff_t at = 0; at < end; at += stride)
            keep_row(pair.matched + at, pair.grey[0] + at, stride, pair.width, pair.kept + at);
        for (ptrdiff_t at = 0; pair.args.fills && at < end; at += stride)
            fill_row(pair.kept + at, pair.width, pair.matched + at);
        for (int y = 0; y < pair.height; y++)
            finish_row(&pair, y);
    }
}

static void match_pairs_plain(void *context, size_t worker)
{
    match_pairs(context, worker, hr_match_row_plain);
}

HR_FOR_AVX2 static void match_pairs_avx2(void *context, size_t worker)
{
    match_pairs(context, worker, hr_match_row_avx2);
}

hr_status hr_stereo(const hr_exec *exec, const hr_picture_view *pairs, const hr_stereo_args *args,
                    hr_error *error)
{
    if (pairs->count == 0)
        return HR_OK;
    HR_TRY(hr_check_frames(pairs, error));
    if (exec->stream)
        return hr_stereo_cuda(exec->stream, pairs, args, error);
    batch work = {pairs, args, HR_MIN(pairs->count, (size_t)hr_pool_width(exec->pool)),
                  .worker_bytes = hr_stereo_bytes(*pairs->each) +
                                  row_bytes(pairs->each->width, padded_disparities(args))};
    if (!(work.memory = hr_alloc_data(work.workers, work.worker_bytes, error)))
        return HR_NO_MEMORY;
    hr_parallel_for(exec->pool, work.workers,
                    exec->isa == HR_ISA_PLAIN ? match_pairs_plain : match_pairs_avx2, &work);
    free(work.memory);
    return HR_OK;
}
