/* hr_colour_at for 32 pixels at once. Memory limits it, so it serves AVX-512 machines too. */
#include "base/memory.h"
#include "kernels/colour/pixel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_CODE HR_INLINE __attribute__((target("avx2")))

enum { PIXELS = 32 };

typedef enum { FULL_CHROMA, HALF_CHROMA, PAIRED_CHROMA } layout;

typedef struct {
    const uint8_t *rows[3], *further_rows[3]; /* the second are NULL unless rows are blended */
    __m128i widening;
    __m256i black, luma_gain, red_from_v, green_from_u, green_from_v, blue_from_u;
} span;

typedef struct {
    __m256i even, odd;
} halves;

typedef struct {
    __m256i channels[3];
} colours;

VECTOR_CODE __m256i load(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const __m256i *)bytes);
}

/* 16 widened samples. */
VECTOR_CODE __m256i load_plain(const span *in, int plane, size_t at, bool deep)
{
    if (deep) {
        __m256i own = _mm256_sll_epi16(load(in->rows[plane] + 2 * at), in->widening);
        if (plane == 0 || !in->further_rows[plane])
            return own;
        __m256i further = _mm256_sll_epi16(load(in->further_rows[plane] + 2 * at), in->widening);
        return _mm256_avg_epu16(own, _mm256_avg_epu16(own, further));
    }
    __m128i bytes = _mm_loadu_si128((const __m128i *)(in->rows[plane] + at));
    return _mm256_slli_epi16(_mm256_cvtepu8_epi16(bytes), 8);
}

/* 32 widened samples. Even and odd pixels are kept apart, as each set lines up with the chroma. */
VECTOR_CODE halves load_split(const span *in, int plane, size_t at, bool deep)
{
    if (!deep) {
        __m256i bytes = load(in->rows[plane] + at);
        return (halves){_mm256_slli_epi16(bytes, 8),
                        _mm256_and_si256(bytes, _mm256_set1_epi16(-256))};
    }
    __m256i a = load_plain(in, plane, at, true), b = load_plain(in, plane, at + 16, true);
    __m256i low = _mm256_permute2x128_si256(a, b, 0x20);
    __m256i high = _mm256_permute2x128_si256(a, b, 0x31), mask = _mm256_set1_epi32(0xffff);
    return (halves){_mm256_packus_epi32(_mm256_and_si256(low, mask), _mm256_and_si256(high, mask)),
                    _mm256_packus_epi32(_mm256_srli_epi32(low, 16), _mm256_srli_epi32(high, 16))};
}

VECTOR_CODE colours chroma_terms(const span *in, __m256i u, __m256i v)
{
    u = _mm256_xor_si256(u, _mm256_set1_epi16(INT16_MIN));
    v = _mm256_xor_si256(v, _mm256_set1_epi16(INT16_MIN));
    return (colours){{_mm256_mulhrs_epi16(v, in->red_from_v),
                      _mm256_add_epi16(_mm256_mulhrs_epi16(u, in->green_from_u),
                                       _mm256_mulhrs_epi16(v, in->green_from_v)),
                      _mm256_mulhrs_epi16(u, in->blue_from_u)}};
}

VECTOR_CODE __m256i luma_term(const span *in, __m256i y)
{
    __m256i above_black = _mm256_sub_epi16(_mm256_srli_epi16(y, 1), in->black);
    return _mm256_add_epi16(_mm256_mulhrs_epi16(above_black, in->luma_gain),
                            _mm256_set1_epi16(1 << (HR_COLOUR_FRACTION - 1)));
}

/* A sum that saturates is one that would be clamped anyway. */
VECTOR_CODE __m256i level(__m256i luma, __m256i chroma)
{
    return _mm256_srai_epi16(_mm256_adds_epi16(luma, chroma), HR_COLOUR_FRACTION);
}

/* Each 128-bit lane has 16 pixels of a channel, the even ones first, and gives 3 x 16 bytes of RGB.
 * Byte i of those is of channel i % 3, so the three parts want a channel at different places: one
 * shuffle puts it at all of them, and blends pick from there. */
#define PLACE(pixel) ((pixel) / 2 + (pixel) % 2 * 8)
#define PICK(channel, i) PLACE(((i) + 16 * (((channel) + 48 - (i)) % 3)) / 3)
#define THIRD(remainder, i) ((i) % 3 == (remainder) ? -1 : 0)
#define LANES(F, n)                                                                                \
    _mm256_broadcastsi128_si256(_mm_setr_epi8(                                                     \
        F(n, 0), F(n, 1), F(n, 2), F(n, 3), F(n, 4), F(n, 5), F(n, 6), F(n, 7), F(n, 8), F(n, 9),  \
        F(n, 10), F(n, 11), F(n, 12), F(n, 13), F(n, 14), F(n, 15)))

VECTOR_CODE __m256i weave(__m256i at_0, __m256i at_1, __m256i at_2)
{
    return _mm256_blendv_epi8(_mm256_blendv_epi8(at_0, at_1, LANES(THIRD, 1)), at_2,
                              LANES(THIRD, 2));
}

VECTOR_CODE void store(colours bytes, uint8_t *rgb)
{
    __m256i red = _mm256_shuffle_epi8(bytes.channels[0], LANES(PICK, 0));
    __m256i green = _mm256_shuffle_epi8(bytes.channels[1], LANES(PICK, 1));
    __m256i blue = _mm256_shuffle_epi8(bytes.channels[2], LANES(PICK, 2));
    __m256i first = weave(red, green, blue), second = weave(green, blue, red);
    __m256i third = weave(blue, red, green);
    _mm256_storeu_si256((__m256i *)rgb, _mm256_permute2x128_si256(first, second, 0x20));
    _mm256_storeu_si256((__m256i *)rgb + 1, _mm256_permute2x128_si256(third, first, 0x30));
    _mm256_storeu_si256((__m256i *)rgb + 2, _mm256_permute2x128_si256(second, third, 0x31));
}

VECTOR_CODE void convert(const span *in, size_t x, bool deep, layout chroma, uint8_t *rgb)
{
    colours even, odd, bytes;
    if (chroma == FULL_CHROMA) {
        halves u = load_split(in, 1, x, deep), v = load_split(in, 2, x, deep);
        even = chroma_terms(in, u.even, v.even);
        odd = chroma_terms(in, u.odd, v.odd);
    } else if (chroma == PAIRED_CHROMA) {
        halves pairs = load_split(in, 1, x, deep);
        even = odd = chroma_terms(in, pairs.even, pairs.odd);
    } else {
        even = odd =
            chroma_terms(in, load_plain(in, 1, x / 2, deep), load_plain(in, 2, x / 2, deep));
    }
    halves y = load_split(in, 0, x, deep);
    y = (halves){luma_term(in, y.even), luma_term(in, y.odd)};
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++)
        bytes.channels[c] =
            _mm256_packus_epi16(level(y.even, even.channels[c]), level(y.odd, odd.channels[c]));
    store(bytes, rgb);
}

/* The last vector overlaps the one before. */
VECTOR_CODE void convert_all(const span *in, uint32_t first, uint32_t count, bool deep,
                             layout chroma, uint8_t *rgb)
{
    for (size_t next = 0; next < count; next += PIXELS) {
        size_t at = HR_MIN(next, count - PIXELS);
        convert(in, first + at, deep, chroma, rgb + 3 * at);
    }
}

VECTOR_CODE void convert_at_depth(const span *in, const hr_yuv *yuv, uint32_t first, uint32_t count,
                                  bool deep, uint8_t *rgb)
{
    if (yuv->interleaved)
        convert_all(in, first, count, deep, PAIRED_CHROMA, rgb);
    else if (yuv->chroma_shift_x)
        convert_all(in, first, count, deep, HALF_CHROMA, rgb);
    else
        convert_all(in, first, count, deep, FULL_CHROMA, rgb);
}

__attribute__((target("avx2"))) uint32_t hr_convert_span_avx2(const hr_conversion *how, uint32_t y,
                                                              uint32_t first, uint32_t count,
                                                              uint8_t *rgb)
{
    if (count < PIXELS)
        return 0;
    const hr_yuv *yuv = &how->yuv;
    const span in = {{hr_plane_row(yuv, 0, y), hr_plane_row(yuv, 1, y),
                      yuv->interleaved ? NULL : hr_plane_row(yuv, 2, y)},
                     {NULL, yuv->blends_rows ? hr_further_row(yuv, 1, y) : NULL,
                      yuv->blends_rows && !yuv->interleaved ? hr_further_row(yuv, 2, y) : NULL},
                     _mm_cvtsi32_si128(how->widening),
                     _mm256_set1_epi16(how->black),
                     _mm256_set1_epi16(how->luma_gain),
                     _mm256_set1_epi16(how->red_from_v),
                     _mm256_set1_epi16(how->green_from_u),
                     _mm256_set1_epi16(how->green_from_v),
                     _mm256_set1_epi16(how->blue_from_u)};
    count &= ~1U;
    if (yuv->depth > 8)
        convert_at_depth(&in, yuv, first, count, true, rgb);
    else
        convert_at_depth(&in, yuv, first, count, false, rgb);
    return count;
}
#endif
