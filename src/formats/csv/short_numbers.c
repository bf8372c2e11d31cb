#include "formats/csv/short_numbers.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx2")))

/* So that the digits, and the power of ten that divides them, are exact in a double. */
enum { LONGEST = 15 };

/* Stands in for a mark that is not yet known. A cell has it only within quotes. */
static const char NEVER_IN_A_NUMBER = '\n';

/* Two cells, one in each half of a vector. */
typedef struct {
    __m256i fours;  /* of digits, the first first */
    __m256i places; /* in both of a half's words, as the next two are */
    __m256i signs;  /* not 0 for a minus */
    __m256i is_number;
} pair;

static WIDE inline __m256i swapped(__m256i words)
{
    return _mm256_shuffle_epi32(words, 0x4e);
}

/* Of each half's bytes. */
static WIDE inline __m256i sum_of(__m256i bytes)
{
    __m256i sums = _mm256_sad_epu8(bytes, _mm256_setzero_si256());
    return _mm256_add_epi64(sums, swapped(sums));
}

static WIDE inline __m256i equals(__m256i bytes, char letter)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(letter));
}

/* A half holds the 16 bytes that end its cell. Those before the cell, and its sign, become zeros,
 * and the digits before the mark move up to close the gap. A second mark stays, and is no digit. */
static WIDE inline pair read_pair(const hr_csv_cell *cells, char mark)
{
    const __m256i zero = _mm256_setzero_si256();
    const __m256i from_1 = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16));
    const __m256i from_0 = _mm256_sub_epi8(from_1, _mm256_set1_epi8(1));
    const __m256i to_end = _mm256_sub_epi8(_mm256_set1_epi8(16), from_0);
    __m256i bounds = _mm256_loadu_si256((const __m256i *)cells);
    __m256i length = _mm256_shuffle_epi32(_mm256_sub_epi64(swapped(bounds), bounds), 0x44);
    __m256i lengths = _mm256_shuffle_epi8(length, zero);
    __m256i text = _mm256_loadu2_m128i((const __m128i *)(cells[1].end - 16),
                                       (const __m128i *)(cells[0].end - 16));
    __m256i sign = equals(text, '-') & _mm256_cmpeq_epi8(to_end, lengths);
    __m256i blank = _mm256_cmpgt_epi8(to_end, lengths) | sign;
    __m256i marks = _mm256_andnot_si256(blank, equals(text, mark));
    __m256i moving = sum_of(marks & from_1);
    __m256i digits = _mm256_andnot_si256(blank, text ^ _mm256_set1_epi8('0'));
    digits = _mm256_blendv_epi8(digits, _mm256_slli_si256(digits, 1),
                                _mm256_cmpgt_epi8(_mm256_shuffle_epi8(moving, zero), from_0));
    __m256i faults =
        _mm256_subs_epu8(digits, _mm256_set1_epi8(9)) | ((blank | marks) & equals(to_end, 1));
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return (pair){_mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100)),
                  _mm256_sub_epi64(zero, moving) & _mm256_set1_epi64x(15), sign | swapped(sign),
                  _mm256_andnot_si256(_mm256_cmpgt_epi64(length, _mm256_set1_epi64x(LONGEST)),
                                      _mm256_cmpeq_epi64(faults | swapped(faults), zero))};
}

/* A word for each of the four cells, in their order. */
static WIDE inline __m256i in_order(__m256i first, __m256i second)
{
    return _mm256_permute4x64_epi64(_mm256_unpacklo_epi64(first, second), 0xd8);
}

static WIDE uint64_t read_fours(const hr_csv_cell *cells, size_t count, char mark, double *values)
{
    static const double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    uint64_t parsed = 0;
    for (size_t i = 0; i + 4 <= count; i += 4) {
        pair a = read_pair(cells + i, mark), b = read_pair(cells + i + 2, mark);
        __m256i eights = _mm256_madd_epi16(_mm256_packus_epi32(a.fours, b.fours),
                                           _mm256_set1_epi32(1 << 16 | 10000));
        eights = _mm256_permutevar8x32_epi32(eights, _mm256_setr_epi32(0, 4, 2, 6, 1, 5, 3, 7));
        __m256d digits = _mm256_cvtepi32_pd(_mm256_castsi256_si128(eights)) * 1e8 +
                         _mm256_cvtepi32_pd(_mm256_extracti128_si256(eights, 1));
        __m256i places = in_order(a.places, b.places);
        __m256d powers = {powers_of_ten[places[0]], powers_of_ten[places[1]],
                          powers_of_ten[places[2]], powers_of_ten[places[3]]};
        __m256i is_positive =
            _mm256_cmpeq_epi64(in_order(a.signs, b.signs), _mm256_setzero_si256());
        __m256d sign = _mm256_andnot_pd((__m256d)is_positive, _mm256_set1_pd(-0.0));
        _mm256_storeu_pd(values + i, _mm256_or_pd(digits / powers, sign));
        parsed |= (uint64_t)_mm256_movemask_pd((__m256d)in_order(a.is_number, b.is_number)) << i;
    }
    return parsed;
}
#endif

uint64_t hr_csv_short_numbers(const hr_csv_cell *cells, size_t count, char mark, double *values)
{
#ifdef __x86_64__
    /* A column's numbers are much alike, so long ones need not all be tried. */
    if (count > 0 && __builtin_cpu_supports("avx2") &&
        (cells[0].end - cells[0].begin <= LONGEST ||
         cells[count - 1].end - cells[count - 1].begin <= LONGEST))
        return read_fours(cells, count, mark ? mark : NEVER_IN_A_NUMBER, values);
#endif
    (void)cells, (void)count, (void)mark, (void)values;
    return 0;
}
