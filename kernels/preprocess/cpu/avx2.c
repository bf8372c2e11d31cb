/* A weight has 23 bits, so it is cut in two, and each half meets a pair of 16-bit levels in one
 * multiply-add. AVX-512 machines run this too: the stores to the tensor set the pace. */
#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#include "kernels/preprocess/cpu/rows.h"

#define AVX2 __attribute__((target("avx2,f16c,fma")))
#define AVX2_INLINE AVX2 static inline __attribute__((always_inline))

enum { LOW_BITS = 11, GROUP = 8, WINDOW = 16, SLACK = 64 };

static inline int16_t low_part(int32_t weight)
{
    return (int16_t)(weight & ((1 << LOW_BITS) - 1));
}

static inline int16_t high_part(int32_t weight)
{
    return (int16_t)(weight >> LOW_BITS);
}

AVX2_INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

AVX2_INLINE __m256i load_halves(const void *low, const void *high)
{
    return _mm256_loadu2_m128i(high, low);
}

AVX2_INLINE __m256i whole_levels(__m256i high, __m256i low)
{
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_slli_epi32(high, LOW_BITS), low),
                             HR_WEIGHT_BITS);
}

/* Shuffles between 16 RGB pixels, which are three parts of 16 bytes, and their three planes. */
#define EACH_BYTE(F, a, b)                                                                         \
    F(a, b, 0), F(a, b, 1), F(a, b, 2), F(a, b, 3), F(a, b, 4), F(a, b, 5), F(a, b, 6),            \
        F(a, b, 7), F(a, b, 8), F(a, b, 9), F(a, b, 10), F(a, b, 11), F(a, b, 12), F(a, b, 13),    \
        F(a, b, 14), F(a, b, 15)
#define OF_PLANE(plane, row, i)                                                                    \
    ((row) == 0 ? (3 * (i) + (plane)) % 16 : ((row) + (i)) % 3 == (plane) ? -1 : 0)
#define FROM_PLANE(part, plane, i)                                                                 \
    ((16 * (part) + (i)) % 3 == (plane) ? (16 * (part) + (i)) / 3 : -1)
#define SHUFFLES(F, a)                                                                             \
    {                                                                                              \
        {EACH_BYTE(F, a, 0)}, {EACH_BYTE(F, a, 1)},                                                \
        {                                                                                          \
            EACH_BYTE(F, a, 2)                                                                     \
        }                                                                                          \
    }
/* No two parts have a plane's bytes at the same place. So for each plane: the order of its bytes
 * once the parts are blended, and then the masks that take them from the second and third. */
static const int8_t to_plane[3][3][16] = {SHUFFLES(OF_PLANE, 0), SHUFFLES(OF_PLANE, 1),
                                          SHUFFLES(OF_PLANE, 2)};
static const int8_t to_part[3][3][16] = {SHUFFLES(FROM_PLANE, 0), SHUFFLES(FROM_PLANE, 1),
                                         SHUFFLES(FROM_PLANE, 2)};

AVX2_INLINE __m256i load_twice(const int8_t bytes[16])
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)bytes));
}

AVX2_INLINE __m256i gather_three(const __m256i from[3], const int8_t shuffles[3][16])
{
    __m256i all = _mm256_setzero_si256();
    for (int i = 0; i < 3; i++)
        all |= _mm256_shuffle_epi8(from[i], load_twice(shuffles[i]));
    return all;
}

AVX2_INLINE void split_32(const uint8_t *rgb, uint8_t *planes, size_t pitch)
{
    __m256i parts[3];
    for (size_t i = 0; i < 3; i++)
        parts[i] = load_halves(rgb + 16 * i, rgb + 48 + 16 * i);
    for (size_t c = 0; c < 3; c++) {
        __m256i plane = parts[0];
        for (size_t i = 1; i < 3; i++)
            plane = _mm256_blendv_epi8(plane, parts[i], load_twice(to_plane[c][i]));
        _mm256_storeu_si256((void *)(planes + c * pitch),
                            _mm256_shuffle_epi8(plane, load_twice(to_plane[c][0])));
    }
}

/* Reads at most 45 bytes past the row, which a batch of pictures allows. */
AVX2 static void split(const uint8_t *rgb, size_t pixels, uint8_t *planes, size_t pitch)
{
    size_t x = 0;
    for (; x + 16 < pixels; x += 32)
        split_32(rgb + 3 * x, planes + x, pitch);
    if (x < pixels) {
        uint8_t last[96] = {0};
        memcpy(last, rgb + 3 * x, 48);
        split_32(last, planes + x, pitch);
    }
}

AVX2 static void interleave(const uint8_t *const planes[3], size_t pixels, uint8_t *levels)
{
    for (size_t x = 0; x < pixels; x += 32) {
        __m256i from[3] = {load(planes[0] + x), load(planes[1] + x), load(planes[2] + x)};
        for (size_t i = 0; i < 3; i++)
            _mm256_storeu2_m128i((void *)(levels + 3 * x + 48 + 16 * i),
                                 (void *)(levels + 3 * x + 16 * i), gather_three(from, to_part[i]));
    }
}

/* Eight outputs, where each four find a pair of taps within 16 bytes of a plane. */
typedef struct {
    int8_t pairs[32];
    uint32_t starts[2];
} group;

typedef struct {
    int16_t high[WINDOW], low[WINDOW];
} halves;

/* In groups, `weights` has one entry for each group and pair of taps. A picture that shrinks more
 * than about four times has no groups, but an entry for each output and 16 taps. */
typedef struct {
    bool in_groups;
    size_t first, pixels; /* of the source row, those that are needed */
    size_t pitch, steps;
    uint8_t *planes;
    group *groups;
    halves *weights;
} packed_table;

static bool fits_groups(const hr_axis *axis)
{
    return 3 * (uint64_t)axis->source <= (WINDOW - 3) * (uint64_t)axis->resized;
}

/* Whether even eight outputs find their taps within 16 bytes. */
static bool is_close(const hr_axis *axis)
{
    return axis->filter == HR_FILTER_PLAIN_BILINEAR &&
           7 * (uint64_t)axis->source <= (WINDOW - 3) * (uint64_t)axis->resized;
}

/* resize_plain packs two groups into one vector, which takes four lanes from each in turn. */
static size_t output_at(const hr_axis *axis, size_t index, size_t lane)
{
    size_t x = axis->filter == HR_FILTER_PLAIN_BILINEAR
                   ? index / 2 * 2 * GROUP + lane / 4 * GROUP + index % 2 * 4 + lane % 4
                   : index * GROUP + lane;
    return HR_MIN(x, axis->count - 1);
}

static void set_weight(halves *to, size_t lane, int32_t weight)
{
    to->high[lane] = high_part(weight);
    to->low[lane] = low_part(weight);
}

static void pack_group(const hr_row_resizer *resizer, size_t index, packed_table *packed)
{
    const hr_axis *axis = resizer->axis;
    group *into = &packed->groups[index];
    halves *weights = &packed->weights[index * packed->steps];
    for (size_t lane = 0; lane < GROUP; lane++) {
        size_t x = output_at(axis, index, lane);
        uint32_t first = hr_clamp_tap(resizer->table[x], axis->source) - (uint32_t)packed->first;
        uint32_t second = first + 1;
        if (axis->filter == HR_FILTER_PLAIN_BILINEAR)
            second = hr_clamp_tap(resizer->table[x] + 1, axis->source) - (uint32_t)packed->first;
        if (lane % 4 == 0)
            into->starts[lane / 4] =
                index % 2 && is_close(axis) ? into[-1].starts[lane / 4] : first;
        uint32_t start = into->starts[lane / 4];
        const int8_t pair[4] = {(int8_t)(first - start), -1, (int8_t)(second - start), -1};
        memcpy(&into->pairs[4 * lane], pair, sizeof pair);
        for (size_t tap = 0; tap < axis->taps; tap++) {
            int32_t weight = resizer->table[(tap + 1) * axis->count + x];
            if (axis->filter == HR_FILTER_PLAIN_BILINEAR)
                weights->low[2 * lane + tap] = (int16_t)weight;
            else
                set_weight(&weights[tap / 2], 2 * lane + tap % 2, weight);
        }
    }
}

static void pack_windows(const hr_row_resizer *resizer, packed_table *packed)
{
    const hr_axis *axis = resizer->axis;
    for (size_t x = 0; x < axis->count; x++)
        for (size_t tap = 0; tap < axis->taps; tap++)
            set_weight(&packed->weights[x * packed->steps + tap / WINDOW], tap % WINDOW,
                       resizer->table[(tap + 1) * axis->count + x]);
}

static bool is_copy(const hr_axis *axis)
{
    return axis->source == axis->resized && axis->filter != HR_FILTER_PLAIN_BILINEAR;
}

static hr_status pack(hr_row_resizer *resizer, hr_error *error)
{
    const hr_axis *axis = resizer->axis;
    packed_table packed = {.in_groups = fits_groups(axis)};
    if (is_copy(axis) || (!packed.in_groups && axis->taps <= 2))
        return HR_OK;
    packed.first = hr_clamp_tap(resizer->table[0], axis->source);
    packed.pixels =
        hr_clamp_tap(resizer->table[axis->count - 1] + (int32_t)axis->taps - 1, axis->source) + 1 -
        packed.first;
    packed.pitch = packed.pixels + SLACK;
    packed.steps = HR_DIVIDE_UP(axis->taps, packed.in_groups ? 2 : WINDOW);
    size_t groups = 2 * HR_DIVIDE_UP(axis->count, 2 * GROUP); /* resize_plain takes pairs */
    size_t entries = packed.steps * (packed.in_groups ? groups : axis->count);
    size_t bytes = (1 + entries) * sizeof(halves) + groups * sizeof(group) + 3 * packed.pitch;
    _Static_assert(sizeof packed <= sizeof(halves), "it takes the place of the first entry");
    if (!(resizer->packed = hr_alloc_data(bytes, 1, error)))
        return HR_NO_MEMORY;
    memset(resizer->packed, 0, bytes);
    packed.weights = (halves *)resizer->packed + 1;
    packed.groups = (group *)(packed.weights + entries);
    packed.planes = (uint8_t *)(packed.groups + groups);
    for (size_t i = 0; i < groups && packed.in_groups; i++)
        pack_group(resizer, i, &packed);
    if (!packed.in_groups)
        pack_windows(resizer, &packed);
    *(packed_table *)resizer->packed = packed;
    return HR_OK;
}

AVX2_INLINE __m256i load_pairs(const uint8_t *plane, const group *of)
{
    return _mm256_shuffle_epi8(load_halves(plane + of->starts[0], plane + of->starts[1]),
                               load(of->pairs));
}

AVX2_INLINE void resize_groups(packed_table packed, size_t steps, size_t count, uint8_t *planes,
                               size_t pitch)
{
    for (size_t x = 0; x < count; x += GROUP, packed.groups++, packed.weights += steps) {
        __m256i high[3] = {{0}}, low[3];
        low[0] = low[1] = low[2] = _mm256_set1_epi32(HR_HALF_LEVEL);
        for (size_t step = 0; step < steps; step++)
            for (size_t c = 0; c < 3; c++) {
                __m256i pairs =
                    load_pairs(packed.planes + c * packed.pitch + 2 * step, packed.groups);
                const halves *weights = &packed.weights[step];
                high[c] = _mm256_add_epi32(high[c], _mm256_madd_epi16(pairs, load(weights->high)));
                low[c] = _mm256_add_epi32(low[c], _mm256_madd_epi16(pairs, load(weights->low)));
            }
        __m256i blue = whole_levels(high[2], low[2]);
        __m256i bytes = _mm256_packus_epi16(
            _mm256_packs_epi32(whole_levels(high[0], low[0]), whole_levels(high[1], low[1])),
            _mm256_packs_epi32(blue, blue));
        bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        __m128i red_green = _mm256_castsi256_si128(bytes);
        _mm_storel_epi64((void *)(planes + x), red_green);
        _mm_storel_epi64((void *)(planes + pitch + x), _mm_srli_si128(red_green, 8));
        _mm_storel_epi64((void *)(planes + 2 * pitch + x), _mm256_extracti128_si256(bytes, 1));
    }
}

AVX2 static void resize_windows(const hr_row_resizer *resizer, packed_table packed, uint8_t *planes)
{
    for (size_t x = 0; x < resizer->axis->count; x++, packed.weights += packed.steps) {
        const uint8_t *window = packed.planes + ((size_t)resizer->table[x] - packed.first);
        __m256i sums[3] = {{0}};
        for (size_t step = 0; step < packed.steps; step++)
            for (size_t c = 0; c < 3; c++) {
                __m256i taps = _mm256_cvtepu8_epi16(
                    _mm_loadu_si128((const void *)(window + c * packed.pitch + WINDOW * step)));
                __m256i high = _mm256_madd_epi16(taps, load(packed.weights[step].high));
                __m256i low = _mm256_madd_epi16(taps, load(packed.weights[step].low));
                sums[c] = _mm256_add_epi32(_mm256_add_epi32(sums[c], low),
                                           _mm256_slli_epi32(high, LOW_BITS));
            }
        __m256i both = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]),
                                         _mm256_hadd_epi32(sums[2], sums[2]));
        __m128i all =
            _mm_add_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
        all = _mm_srai_epi32(_mm_add_epi32(all, _mm_set1_epi32(HR_HALF_LEVEL)), HR_WEIGHT_BITS);
        all = _mm_packs_epi32(all, all);
        uint32_t pixel = (uint32_t)_mm_cvtsi128_si32(_mm_packus_epi16(all, all));
        for (size_t c = 0; c < 3; c++)
            planes[c * resizer->pitch + x] = (uint8_t)(pixel >> (8 * c));
    }
}

AVX2 static void resize(const hr_row_resizer *resizer, const uint8_t *rgb, uint8_t *planes)
{
    const hr_axis *axis = resizer->axis;
    const packed_table *packed = resizer->packed;
    if (is_copy(axis)) {
        split(rgb + 3 * (size_t)axis->skipped, axis->count, planes, resizer->pitch);
    } else if (!packed) {
        hr_rows_plain.resize(resizer, rgb, planes);
    } else {
        split(rgb + 3 * packed->first, packed->pixels, packed->planes, packed->pitch);
        if (!packed->in_groups)
            resize_windows(resizer, *packed, planes);
        else if (packed->steps == 1)
            resize_groups(*packed, 1, axis->count, planes, resizer->pitch);
        else if (packed->steps == 2)
            resize_groups(*packed, 2, axis->count, planes, resizer->pitch);
        else
            resize_groups(*packed, packed->steps, axis->count, planes, resizer->pitch);
    }
}

AVX2_INLINE void resize_pairs(packed_table packed, bool share_starts, size_t count,
                              const uint8_t *next_row, int16_t *planes, size_t pitch)
{
    for (size_t x = 0; x < count; x += 2 * GROUP, packed.groups += 2, packed.weights += 2) {
        const group *pair = packed.groups;
        __m256i weights[2] = {load(packed.weights[0].low), load(packed.weights[1].low)};
        __m256i shuffles[2] = {load(pair[0].pairs), load(pair[1].pairs)}, sums[3][2];
        __builtin_prefetch(next_row + 3 * (size_t)pair->starts[0]);
        for (size_t c = 0; c < 3; c++)
            for (size_t i = 0; i < 2; i++) {
                const uint32_t *starts = pair[share_starts ? 0 : i].starts;
                const uint8_t *plane = packed.planes + c * packed.pitch;
                __m256i pairs = _mm256_shuffle_epi8(
                    load_halves(plane + starts[0], plane + starts[1]), shuffles[i]);
                sums[c][i] = _mm256_srai_epi32(_mm256_madd_epi16(pairs, weights[i]), 4);
            }
        for (size_t c = 0; c < 3; c++)
            _mm256_storeu_si256((void *)(planes + c * pitch + x),
                                _mm256_packs_epi32(sums[c][0], sums[c][1]));
    }
}

AVX2 static void resize_plain(const hr_row_resizer *resizer, const uint8_t *rgb, int16_t *planes)
{
    if (!resizer->packed) {
        hr_rows_plain.resize_plain(resizer, rgb, planes);
        return;
    }
    const hr_axis *axis = resizer->axis;
    packed_table packed = *(const packed_table *)resizer->packed;
    split(rgb + 3 * packed.first, packed.pixels, packed.planes, packed.pitch);
    const uint8_t *next_row = rgb + 3 * (axis->source + packed.first);
    if (is_close(axis))
        resize_pairs(packed, true, axis->count, next_row, planes, resizer->pitch);
    else
        resize_pairs(packed, false, axis->count, next_row, planes, resizer->pitch);
}

AVX2_INLINE __m256i pair_of(int16_t first, int16_t second)
{
    return _mm256_set1_epi32((int32_t)((uint16_t)first | (uint32_t)(uint16_t)second << 16));
}

AVX2_INLINE void blend_taps(const uint8_t *const *restrict rows, const int32_t *restrict weights,
                            uint32_t taps, size_t count, uint8_t *restrict levels)
{
    const __m256i zero = _mm256_setzero_si256();
    for (size_t x = 0; x < count; x += 32) {
        __m256i high[4] = {{0}}, low[4];
        low[0] = low[1] = low[2] = low[3] = _mm256_set1_epi32(HR_HALF_LEVEL);
        for (uint32_t tap = 0; tap < taps; tap += 2) {
            __m256i highs = pair_of(high_part(weights[tap]), high_part(weights[tap + 1]));
            __m256i lows = pair_of(low_part(weights[tap]), low_part(weights[tap + 1]));
            __m256i upper = load(rows[tap] + x), lower = load(rows[tap + 1] + x);
            __m256i first = _mm256_unpacklo_epi8(upper, lower);
            __m256i second = _mm256_unpackhi_epi8(upper, lower);
            __m256i pairs[4] = {
                _mm256_unpacklo_epi8(first, zero), _mm256_unpackhi_epi8(first, zero),
                _mm256_unpacklo_epi8(second, zero), _mm256_unpackhi_epi8(second, zero)};
            for (int i = 0; i < 4; i++) {
                high[i] = _mm256_add_epi32(high[i], _mm256_madd_epi16(pairs[i], highs));
                low[i] = _mm256_add_epi32(low[i], _mm256_madd_epi16(pairs[i], lows));
            }
        }
        __m256i bytes = _mm256_packus_epi16(
            _mm256_packs_epi32(whole_levels(high[0], low[0]), whole_levels(high[1], low[1])),
            _mm256_packs_epi32(whole_levels(high[2], low[2]), whole_levels(high[3], low[3])));
        _mm256_storeu_si256((void *)(levels + x), bytes);
    }
}

/* With a constant number of taps, the weights stay in registers. */
AVX2 static void blend(const uint8_t *const *restrict rows, const int32_t *restrict weights,
                       uint32_t taps, size_t count, uint8_t *restrict levels)
{
    if (taps == 2)
        blend_taps(rows, weights, 2, count, levels);
    else if (taps == 4)
        blend_taps(rows, weights, 4, count, levels);
    else
        blend_taps(rows, weights, taps, count, levels);
}

AVX2 static void blend_plain(const int16_t *upper, const int16_t *lower, const int32_t *weights,
                             size_t count, uint8_t *levels)
{
    __m256i upper_weight = _mm256_set1_epi16((int16_t)weights[0]);
    __m256i lower_weight = _mm256_set1_epi16((int16_t)weights[1]);
    for (size_t x = 0; x < count; x += 32) {
        __m256i parts[2];
        for (size_t i = 0; i < 2; i++) {
            __m256i sum =
                _mm256_add_epi16(_mm256_mulhi_epi16(load(upper + x + 16 * i), upper_weight),
                                 _mm256_mulhi_epi16(load(lower + x + 16 * i), lower_weight));
            parts[i] = _mm256_srai_epi16(_mm256_add_epi16(sum, _mm256_set1_epi16(2)), 2);
        }
        _mm256_storeu_si256(
            (void *)(levels + x),
            _mm256_permute4x64_epi64(_mm256_packus_epi16(parts[0], parts[1]), 0xd8));
    }
}

typedef enum { FLOATS, FLOATS_PAST_CACHE, HALVES } storing;

/* Takes 16 values at a time; interleaved channels repeat after 24. Returns how many it took. */
AVX2_INLINE size_t convert_runs(const hr_preprocess_plan *plan, int channel, bool normalises,
                                storing way, const uint8_t *levels, size_t count, void *values)
{
    float mean[24], deviation[24];
    for (int i = 0; i < 24 && normalises; i++) {
        mean[i] = plan->format->mean[channel == HR_INTERLEAVED ? i % 3 : channel];
        deviation[i] = plan->format->deviation[channel == HR_INTERLEAVED ? i % 3 : channel];
    }
    __m256 high = _mm256_set1_ps(plan->scale.high), low = _mm256_set1_ps(plan->scale.low);
    count -= channel == HR_INTERLEAVED ? count % 48 : 0;
    size_t done = 0;
    for (size_t i = 0; done + 16 <= count;) {
        /* The same place in the next row. */
        if (way != FLOATS_PAST_CACHE)
            __builtin_prefetch((char *)values + (count + done) * (way == HALVES ? 2 : 4), 1, 2);
#pragma GCC unroll 2
        for (int half = 0; half < 2; half++, done += 8, i = i == 16 ? 0 : i + 8) {
            __m256 value = _mm256_cvtepi32_ps(
                _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(levels + done))));
            value = _mm256_fmadd_ps(value, high, value * low); /* the first product is exact */
            if (normalises)
                value = (value - _mm256_loadu_ps(mean + i)) / _mm256_loadu_ps(deviation + i);
            if (way == HALVES)
                _mm_storeu_si128((void *)((uint16_t *)values + done),
                                 _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
            else if (way == FLOATS_PAST_CACHE)
                _mm256_stream_ps((float *)values + done, value);
            else
                _mm256_storeu_ps((float *)values + done, value);
        }
    }
    return done;
}

AVX2_INLINE void convert_as(const hr_preprocess_plan *plan, int channel, storing way,
                            const uint8_t *levels, size_t count, void *values)
{
    bool normalises = false;
    for (int c = 0; c < 3; c++)
        normalises |= plan->format->mean[c] != 0 || plan->format->deviation[c] != 1;
    size_t done = normalises ? convert_runs(plan, channel, true, way, levels, count, values)
                             : convert_runs(plan, channel, false, way, levels, count, values);
    if (done < count)
        hr_rows_plain.convert(plan, channel, levels + done, count - done,
                              (char *)values + done * (way == HALVES ? 2 : 4));
}

AVX2 static void convert(const hr_preprocess_plan *plan, int channel, const uint8_t *levels,
                         size_t count, void *values)
{
    if (plan->format->type == HR_F16)
        convert_as(plan, channel, HALVES, levels, count, values);
    else
        convert_as(plan, channel, FLOATS, levels, count, values);
}

AVX2 static void convert_past_cache(const hr_preprocess_plan *plan, int channel,
                                    const uint8_t *levels, size_t count, void *values)
{
    convert_as(plan, channel, FLOATS_PAST_CACHE, levels, count, values);
}

static void settle(void)
{
    _mm_sfence();
}

const hr_row_path hr_rows_avx2 = {pack,       resize,  resize_plain,       blend, blend_plain,
                                  interleave, convert, convert_past_cache, settle};
#endif
