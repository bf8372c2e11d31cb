/* A pixel's disparities are bytes in up to eight vectors. A path along the row stays in registers.
 * Its latency is the limit, so this serves AVX-512 machines too. */
#include "kernels/stereo/rows.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define VECTOR_CODE HR_INLINE AVX2
#define EACH_VECTOR _Pragma("GCC unroll 8") for (int v = 0; v < vectors; v++)

enum { LANES = HR_DISPARITY_LANES, MOST_VECTORS = HR_MOST_DISPARITIES / LANES };

#define BITS(n) (0x4332322132212110 >> 4 * (n)&15)
#define COST(i) BITS((i) >> 8 & ((i) >> 4 ^ (i)))
#define COSTS_4(i) COST(i), COST((i) + 1), COST((i) + 2), COST((i) + 3)
#define COSTS_16(i) COSTS_4(i), COSTS_4((i) + 4), COSTS_4((i) + 8), COSTS_4((i) + 12)
#define COSTS_64(i) COSTS_16(i), COSTS_16((i) + 16), COSTS_16((i) + 32), COSTS_16((i) + 48)
#define COSTS_256(i) COSTS_64(i), COSTS_64((i) + 64), COSTS_64((i) + 128), COSTS_64((i) + 192)
#define COSTS_1024(i) COSTS_256(i), COSTS_256((i) + 256), COSTS_256((i) + 512), COSTS_256((i) + 768)

/* At 256 m + 16 a + b, the bits of the nibble m in which the nibbles a and b differ. */
static _Alignas(64) const uint8_t distances[4096] = {COSTS_1024(0), COSTS_1024(1024),
                                                     COSTS_1024(2048), COSTS_1024(3072)};

VECTOR_CODE __m256i load(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const __m256i *)bytes);
}

VECTOR_CODE void store(uint8_t *bytes, __m256i vector)
{
    _mm256_storeu_si256((__m256i *)bytes, vector);
}

/* Which of a vector's disparities are above `limit`. */
VECTOR_CODE __m256i above(int v, int limit)
{
    const __m256i lanes =
        _mm256_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,
                         21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31);
    int own = HR_MIN(HR_MAX(limit - v * LANES, -1), LANES);
    return _mm256_cmpgt_epi8(lanes, _mm256_set1_epi8((char)own));
}

/* A plane for each nibble. The left one's choose a table, with their clear bits above them. The
 * right row is stored backwards, so that disparity rises with the address. */
AVX2 static void find_codes(const hr_stereo_row *row)
{
    const ptrdiff_t stride = row->stride, width = row->width, pitch = width + row->padded;
    const uint8_t *greys[] = {row->grey[0], row->grey[1]};
    const uint8_t *centres[] = {row->centres[0], row->centres[1]};
    _Pragma("GCC unroll 8") for (int byte = 0; byte < HR_CENSUS_BYTES; byte++)
    {
        uint8_t *own = row->codes[0] + 2 * byte * pitch;
        uint8_t *other = row->codes[1] + 2 * byte * pitch + width - 1;
        HR_INDEPENDENT_LOOP
        for (ptrdiff_t x = 0; x < width; x++) {
            hr_census_bits bits = hr_census_byte(greys[0] + x, stride, centres[0][x], byte);
            own[x] = (uint8_t)(bits.clear << 4) | (bits.darker & 15);
            own[pitch + x] = (bits.clear & 0xf0) | bits.darker >> 4;
        }
        HR_INDEPENDENT_LOOP
        for (ptrdiff_t x = 0; x < width; x++) {
            uint8_t bits = hr_census_byte(greys[1] + x, stride, centres[1][x], byte).darker;
            other[-x] = bits & 15;
            other[pitch - x] = bits >> 4;
        }
    }
}

VECTOR_CODE void find_costs(const hr_stereo_row *row, int x, int vectors, __m256i *costs)
{
    const ptrdiff_t pitch = row->width + vectors * LANES;
    const uint8_t *left = row->codes[0] + x, *right = row->codes[1] + row->width - 1 - x;
    _Pragma("GCC unroll 8") for (int plane = 0; plane < HR_CODE_BYTES; plane++)
    {
        __m256i table = _mm256_broadcastsi128_si256(
            _mm_load_si128((const __m128i *)(distances + 16 * (size_t)left[plane * pitch])));
        EACH_VECTOR
        {
            __m256i bits = _mm256_shuffle_epi8(table, load(right + plane * pitch + v * LANES));
            costs[v] = plane ? _mm256_add_epi8(costs[v], bits) : bits;
        }
    }
    if (x < vectors * LANES) {
        int clear_bits = 0;
        for (int plane = 0; plane < HR_CODE_BYTES; plane++)
            clear_bits += __builtin_popcount(left[plane * pitch] >> 4);
        __m256i outside = _mm256_set1_epi8((char)hr_cost_outside(clear_bits));
        EACH_VECTOR
        {
            costs[v] = _mm256_blendv_epi8(costs[v], outside, above(v, x));
        }
    }
}

/* In the lowest byte. */
VECTOR_CODE __m128i least_of(const __m256i *values, int vectors)
{
    __m256i least = values[0];
    EACH_VECTOR
    {
        least = _mm256_min_epu8(least, values[v]);
    }
    __m128i half = _mm_min_epu8(_mm256_castsi256_si128(least), _mm256_extracti128_si256(least, 1));
    return _mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8)));
}

/* hr_path_cost. */
VECTOR_CODE void follow_path(__m256i *path, const __m256i *costs, int vectors, uint8_t jump_penalty)
{
    const __m256i ceiling = _mm256_set1_epi8(-1), slope = _mm256_set1_epi8(HR_SLOPE_PENALTY);
    const __m256i least = _mm256_broadcastb_epi8(least_of(path, vectors));
    const __m256i jump = _mm256_set1_epi8((char)jump_penalty);
    __m256i before = _mm256_permute2x128_si256(ceiling, path[0], 0x21);
    EACH_VECTOR
    {
        __m256i after =
            _mm256_permute2x128_si256(path[v], v + 1 < vectors ? path[v + 1] : ceiling, 0x21);
        __m256i beside = _mm256_min_epu8(_mm256_alignr_epi8(path[v], before, 15),
                                         _mm256_alignr_epi8(after, path[v], 1));
        __m256i best = _mm256_min_epu8(path[v], _mm256_adds_epu8(beside, slope));
        path[v] = _mm256_adds_epu8(costs[v], _mm256_min_epu8(_mm256_sub_epi8(best, least), jump));
        before = after;
    }
}

VECTOR_CODE void go_rightwards(const hr_stereo_row *row, int vectors)
{
    const __m256i untried = above(vectors - 1, row->disparities - 1);
    __m256i along[MOST_VECTORS] = {0}, costs[MOST_VECTORS];
    for (int x = 0; x < row->width; x++) {
        size_t at = (size_t)x * vectors * LANES;
        find_costs(row, x, vectors, costs);
        costs[vectors - 1] = _mm256_or_si256(costs[vectors - 1], untried);
        follow_path(along, costs, vectors, row->across[x]);
        EACH_VECTOR
        {
            store(row->costs + at + v * LANES, costs[v]);
            store(row->totals + at + v * LANES, along[v]);
        }
    }
}

VECTOR_CODE uint16_t least_key(const __m256i *totals, int vectors)
{
    __m128i least = least_of(totals, vectors);
    __m256i everywhere = _mm256_broadcastb_epi8(least);
    uint64_t hits[MOST_VECTORS / 2] = {0};
    EACH_VECTOR
    {
        uint32_t own = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(totals[v], everywhere));
        hits[v / 2] |= (uint64_t)own << v % 2 * LANES;
    }
    uint64_t first = hits[(vectors - 1) / 2];
    int base = (vectors - 1) / 2 * 64;
    _Pragma("GCC unroll 8") for (int i = (vectors - 1) / 2 - 1; i >= 0; i--)
    {
        base = hits[i] ? 64 * i : base;
        first = hits[i] ? hits[i] : first;
    }
    return (uint16_t)hr_match_key(_mm_cvtsi128_si32(least) & 255, base + __builtin_ctzll(first));
}

VECTOR_CODE void go_leftwards(const hr_stereo_row *row, int vectors)
{
    __m256i along[MOST_VECTORS] = {0}, down[MOST_VECTORS], costs[MOST_VECTORS],
            totals[MOST_VECTORS];
    _Alignas(64) uint8_t own[HR_MOST_DISPARITIES + 2 * LANES] = {0};
    for (int x = row->width - 1; x >= 0; x--) {
        size_t at = (size_t)x * vectors * LANES;
        EACH_VECTOR
        {
            costs[v] = load(row->costs + at + v * LANES);
            down[v] = load(row->from_above + at + v * LANES);
        }
        follow_path(down, costs, vectors, row->down[x]);
        EACH_VECTOR
        {
            store(row->from_above + at + v * LANES, down[v]);
            totals[v] = _mm256_adds_epu8(down[v], load(row->totals + at + v * LANES));
        }
        follow_path(along, costs, vectors, row->across[x + 1]);
        EACH_VECTOR
        {
            totals[v] = _mm256_adds_epu8(totals[v], along[v]);
            store(own + (v + 1) * LANES, totals[v]);
        }
        uint16_t key = row->keys[x] = least_key(totals, vectors);
        row->totals_before[x] = own[LANES + (key & 255) - 1];
        row->totals_after[x] = own[LANES + (key & 255) + 1];
    }
}

#define MATCH_WITH(vectors)                                                                        \
    case vectors:                                                                                  \
        go_rightwards(&own, vectors);                                                              \
        go_leftwards(&own, vectors);                                                               \
        break

AVX2 void hr_match_row_avx2(const hr_stereo_row *row)
{
    const hr_stereo_row own = *row; /* which no store of bytes can change */
    find_codes(row);
    switch (own.padded / LANES) {
        MATCH_WITH(1);
        MATCH_WITH(2);
        MATCH_WITH(3);
        MATCH_WITH(4);
        MATCH_WITH(5);
        MATCH_WITH(6);
        MATCH_WITH(7);
        MATCH_WITH(8);
    }
}

#else

void hr_match_row_avx2(const hr_stereo_row *row)
{
    hr_match_row_plain(row);
}

#endif
