#include "kernels/slam/features.h"

#include <string.h>

#include "kernels/flow/frames.h"
#include "kernels/slam/align.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { FEATURES_PER_TASK = 64 };

static void sample_plain(hr_plane plane, const hr_fixed_warp *warp, int16_t *values)
{
    hr_sample_patch(plane, warp, values);
}

#ifdef __x86_64__
typedef int32_t lanes __attribute__((vector_size(32)));

HR_FOR_AVX2 static inline lanes clamp_lanes(lanes places, int32_t side)
{
    return (lanes)_mm256_min_epi32(_mm256_max_epi32((__m256i)places, _mm256_setzero_si256()),
                                   _mm256_set1_epi32(((side - 1) << 16) - 1));
}

/* Loads two neighbours for each lane, and weighs them. Zen's gathers are slower than this. */
HR_FOR_AVX2 static inline lanes blend_row(const uint8_t *pixels, const int32_t at[8], lanes weights)
{
    uint16_t two[8];
    for (int lane = 0; lane < 8; lane++)
        memcpy(&two[lane], pixels + at[lane], sizeof *two);
    __m128i packed = _mm_setr_epi16((short)two[0], (short)two[1], (short)two[2], (short)two[3],
                                    (short)two[4], (short)two[5], (short)two[6], (short)two[7]);
    return (lanes)_mm256_madd_epi16(_mm256_cvtepu8_epi16(packed), (__m256i)weights);
}

typedef uint16_t row_lanes __attribute__((vector_size(32)));

HR_FOR_AVX2 static inline __m256i blend_across(const uint8_t *pixels, uint16_t right)
{
    row_lanes own = (row_lanes)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)pixels));
    row_lanes next =
        (row_lanes)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(pixels + 1)));
    return (__m256i)((own << 8) + (next - own) * right - 0x8000); /* signed, to be multiplied */
}

/* A patch that is only shifted has the same weights all over. False if it is not such, or is near
 * an edge. */
HR_FOR_AVX2 static inline bool sample_shifted(hr_plane plane, const hr_fixed_warp *warp,
                                              int16_t *values)
{
    int32_t x = (warp->x >> 16) + hr_slot_u(0), y = (warp->y >> 16) + hr_slot_v(0);
    if (warp->xx != 1 << 16 || warp->yy != 1 << 16 || warp->xy != 0 || warp->yx != 0 ||
        HR_MIN(x, y) < 0 || x + 16 >= plane.width || y + HR_INNER_SIDE >= plane.height)
        return false;
    const uint8_t *pixels = plane.pixels + y * plane.width + x;
    const int32_t right = warp->x >> 8 & 255, down = warp->y >> 8 & 255;
    const __m256i weights = _mm256_set1_epi32(down << 16 | (256 - down));
    const int32_t lift = 0x8000 * 256 + 2048;
    __m256i upper = blend_across(pixels, (uint16_t)right);
    for (ptrdiff_t row = 0; row < HR_INNER_SIDE; row++) {
        __m256i lower = blend_across(pixels + (row + 1) * plane.width, (uint16_t)right);
        lanes low = (lanes)_mm256_madd_epi16(_mm256_unpacklo_epi16(upper, lower), weights);
        lanes high = (lanes)_mm256_madd_epi16(_mm256_unpackhi_epi16(upper, lower), weights);
        _mm256_storeu_si256(
            (__m256i *)(values + row * HR_INNER_SIDE),
            _mm256_packs_epi32((__m256i)((low + lift) >> 12), (__m256i)((high + lift) >> 12)));
        upper = lower;
    }
    return true;
}

HR_FOR_AVX2 static inline void sample_stretched(hr_plane plane, const hr_fixed_warp *warp,
                                                int16_t *values)
{
    int32_t at[HR_PATCH_SLOTS];
    lanes across[HR_PATCH_SLOTS / 8], down[HR_PATCH_SLOTS / 8];
    lanes u = (lanes){0, 1, 2, 3, 4, 5, 6, 7} + hr_slot_u(0), v = (lanes){0} + hr_slot_v(0);
    for (int i = 0; i < HR_PATCH_SLOTS / 8; i++) {
        lanes x = clamp_lanes(warp->x + warp->xx * u + warp->xy * v, plane.width);
        lanes y = clamp_lanes(warp->y + warp->yx * u + warp->yy * v, plane.height);
        lanes index = (y >> 16) * plane.width + (x >> 16), right = x >> 8 & 255;
        memcpy(at + 8 * i, &index, sizeof index);
        across[i] = right << 16 | (256 - right);
        down[i] = y >> 8 & 255;
        lanes wraps = u + 8 > HR_INNER_SIDE / 2;
        u += 8 - (wraps & HR_INNER_SIDE);
        v -= wraps;
    }
    for (int i = 0; i < HR_PATCH_SLOTS / 8; i++) {
        lanes upper = blend_row(plane.pixels, at + 8 * i, across[i]);
        lanes lower = blend_row(plane.pixels + plane.width, at + 8 * i, across[i]);
        __m256i blended = (__m256i)(((upper << 8) + (lower - upper) * down[i] + 2048) >> 12);
        _mm_storeu_si128(
            (__m128i *)values + i,
            _mm_packs_epi32(_mm256_castsi256_si128(blended), _mm256_extracti128_si256(blended, 1)));
    }
}

HR_FOR_AVX2 static void sample_avx2(hr_plane plane, const hr_fixed_warp *warp, int16_t *values)
{
    if (!sample_shifted(plane, warp, values))
        sample_stretched(plane, warp, values);
    memset(values + HR_INNER_PIXELS, 0, (HR_PATCH_SLOTS - HR_INNER_PIXELS) * sizeof *values);
}
#else
#define sample_avx2 sample_plain
#endif

/* A bit for each of 64 values that is below its counterpart. */
HR_INLINE uint64_t compare_probes(const uint8_t *values, const uint8_t *others)
{
    uint8_t below[64];
    for (int i = 0; i < 64; i++)
        below[i] = values[i] < others[i];
    uint64_t bits = 0;
    for (int byte = 0; byte < 8; byte++) {
        uint64_t eight = 0;
        for (int i = 0; i < 8; i++)
            eight |= (uint64_t)below[8 * byte + i] << 8 * i;
        bits |= (eight * 0x0102040810204080U >> 56) << 8 * byte;
    }
    return bits;
}

HR_INLINE void describe(hr_plane plane, const hr_spot *spots, size_t count, hr_descriptor *out)
{
    int32_t xs[HR_PROBES], ys[HR_PROBES], steps[HR_PROBES];
    for (uint32_t probe = 0; probe < HR_PROBES; probe++) {
        xs[probe] = hr_probe_offset(probe, 0);
        ys[probe] = hr_probe_offset(probe, 1);
        steps[probe] = ys[probe] * plane.width + xs[probe];
    }
    for (size_t i = 0; i < count; i++) {
        int32_t x = hr_nearest_pixel(spots[i].x), y = hr_nearest_pixel(spots[i].y);
        uint8_t values[HR_PROBES + HR_FAR_PROBE];
        if (HR_MIN(x, y) >= HR_PROBE_REACH &&
            HR_MIN(plane.width - x, plane.height - y) > HR_PROBE_REACH)
            for (int probe = 0; probe < HR_PROBES; probe++)
                values[probe] = plane.pixels[y * plane.width + x + steps[probe]];
        else
            for (int probe = 0; probe < HR_PROBES; probe++)
                values[probe] = hr_pixel_near(plane, x + xs[probe], y + ys[probe]);
        memcpy(values + HR_PROBES, values, HR_FAR_PROBE);
        for (size_t word = 0; word < 4; word++) {
            const uint8_t *own = values + word % 2 * 64;
            out[i].bits[word] = compare_probes(own, own + (word < 2 ? 1 : HR_FAR_PROBE));
        }
    }
}

HR_INLINE void work_on(const hr_feature_work *work, size_t task, hr_patch_sampler *sampler)
{
    size_t first = task * FEATURES_PER_TASK, end = HR_MIN(first + FEATURES_PER_TASK, work->count);
    const hr_pyramid pyramid = work->pyramid;
    const hr_spot *spots = work->in;
    if (work->task == HR_DESCRIBE)
        describe(pyramid.soft, spots + first, end - first, (hr_descriptor *)work->out + first);
    for (size_t i = first; work->task == HR_CUT_LOOK && i < end; i++)
        hr_cut_look(&pyramid, spots[i], (hr_look *)work->out + i);
    for (size_t i = first; work->task == HR_PURSUE && i < end; i++)
        ((hr_warp *)work->out)[i] =
            hr_pursue_one(sampler, &pyramid, (const hr_pursuit *)work->in + i);
    for (size_t i = first; work->task == HR_FIND_DISPARITY && i < end; i++) {
        hr_row_search search = ((const hr_row_search *)work->in)[i];
        hr_patch patch;
        hr_cut_patch(pyramid.levels[0], search.spot, 0, 1, &patch);
        ((float *)work->out)[i] = hr_find_disparity(sampler, &patch, work->right, search);
    }
}

static void work_plain(void *context, size_t task)
{
    work_on(context, task, sample_plain);
}

HR_FOR_AVX2 static void work_avx2(void *context, size_t task)
{
    work_on(context, task, sample_avx2);
}

static hr_status run(const hr_exec *exec, hr_feature_work work, hr_error *error)
{
    if (exec->stream && work.count > 0)
        return hr_work_on_features_cuda(exec->stream, &work, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(work.count, FEATURES_PER_TASK),
                    exec->isa == HR_ISA_PLAIN ? work_plain : work_avx2, &work);
    return HR_OK;
}

#define WORK(task, pyramid, right, in, out)                                                        \
    (hr_feature_work)                                                                              \
    {                                                                                              \
        task, pyramid, right, in, out, count, sizeof *(in), sizeof *(out)                          \
    }

hr_status hr_describe_spots(const hr_exec *exec, const hr_pyramid *pyramid, const hr_spot *spots,
                            size_t count, hr_descriptor *descriptors, hr_error *error)
{
    return run(exec, WORK(HR_DESCRIBE, *pyramid, {0}, spots, descriptors), error);
}

hr_status hr_cut_looks(const hr_exec *exec, const hr_pyramid *pyramid, const hr_spot *spots,
                       size_t count, hr_look *looks, hr_error *error)
{
    return run(exec, WORK(HR_CUT_LOOK, *pyramid, {0}, spots, looks), error);
}

hr_status hr_pursue(const hr_exec *exec, const hr_pyramid *pyramid, const hr_pursuit *pursuits,
                    size_t count, hr_warp *found, hr_error *error)
{
    return run(exec, WORK(HR_PURSUE, *pyramid, {0}, pursuits, found), error);
}

hr_status hr_find_disparities(const hr_exec *exec, hr_plane left, hr_plane right,
                              const hr_row_search *searches, size_t count, float *disparities,
                              hr_error *error)
{
    hr_pyramid pyramid = {.levels = {left}};
    return run(exec, WORK(HR_FIND_DISPARITY, pyramid, right, searches, disparities), error);
}
