#include "formats/csv/number.h"

#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/memory.h"
#include "formats/csv/short_numbers.h"

enum {
    LONGEST_NUMBER = 1100, /* characters, which holds any double in full */
    MOST_DIGITS = 19,      /* in a uint64_t */
    EXACT_DIGITS = 15,     /* in a double */
};

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

typedef struct {
    uint64_t value, reciprocal; /* 2^127 / (value << shift), rounded down */
    int shift;                  /* that sets the value's top bit */
} power;

#define POWER(n)                                                                                   \
    {                                                                                              \
        (n), (uint64_t)((((unsigned __int128)1 << 127) - 1) / ((n) << __builtin_clzll(n))),        \
            __builtin_clzll(n)                                                                     \
    }
#define FOUR_POWERS(n) POWER(n), POWER(5 * (n)), POWER(25 * (n)), POWER(125 * (n))

static const power powers_of_five[] = {FOUR_POWERS(1ULL),
                                       FOUR_POWERS(625ULL),
                                       FOUR_POWERS(390625ULL),
                                       FOUR_POWERS(244140625ULL),
                                       FOUR_POWERS(152587890625ULL),
                                       FOUR_POWERS(95367431640625ULL),
                                       FOUR_POWERS(59604644775390625ULL)};

static bool is_digit(char letter)
{
    return (unsigned char)(letter - '0') < 10;
}

/* Too many digits wrap around. */
static inline const char *take_digits(const char *at, const char *end, uint64_t *digits)
{
    for (; at < end && is_digit(*at); at++)
        *digits = 10 * *digits + (uint64_t)(*at - '0');
    return at;
}

static inline uint64_t eight_bytes(const char *at)
{
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return le64toh(bytes) ^ 0x3030303030303030U;
}

static inline bool are_digits(uint64_t bytes)
{
    return (((bytes + 0x7676767676767676U) | bytes) & 0x8080808080808080U) == 0;
}

/* Joins neighbours into pairs, fours and then all eight. */
static inline uint64_t value_of(uint64_t digits)
{
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffU;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffffU;
    return (digits * 10000 + (digits >> 32)) & 0xffffffffU;
}

static inline const char *take_fraction(const char *at, const char *end, uint64_t *digits)
{
    for (; end - at >= 8 && are_digits(eight_bytes(at)); at += 8)
        *digits = *digits * 100000000 + value_of(eight_bytes(at));
    return take_digits(at, end, digits);
}

/* digits / 10^places. A quotient of 62 bits, made odd if there is a remainder, rounds as the exact
 * one does. The reciprocal gives twice that, short by less than 2, which is as good unless a
 * multiple of 512, and so perhaps a tie, is that near. */
static inline double exact_quotient(uint64_t digits, int places)
{
    const power *five = &powers_of_five[places];
    int up = __builtin_clzll(digits);
    unsigned __int128 wide = digits << up;
    uint64_t estimate = (uint64_t)(wide * five->reciprocal >> 64), quotient = estimate >> 1 | 1;
    if (__builtin_expect((estimate + 2) % 512 <= 2, 0)) {
        uint64_t divisor = five->value << five->shift;
        quotient = (uint64_t)((wide << 62) / divisor);
        quotient |= quotient * divisor != (uint64_t)(wide << 62);
    }
    uint64_t bits = (uint64_t)(1023 + five->shift - up - 62 - places) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return (double)(int64_t)quotient * scale;
}

static __attribute__((noinline)) bool parse_in_full(hr_csv_cell cell, double *value)
{
    char text[LONGEST_NUMBER + 1];
    size_t length = (size_t)(cell.end - cell.begin);
    if (length > LONGEST_NUMBER)
        return false;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(cell.begin[i] == ',' ? '.' : cell.begin[i]);
    text[length] = '\0';
    *value = strtod(text, NULL);
    return true;
}

static bool take_exponent(const char *at, const char *end, ptrdiff_t *places)
{
    if (*at != 'e' && *at != 'E')
        return false;
    bool is_negative = ++at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    uint64_t size = 0;
    if (at == end || take_digits(at, end, &size) != end)
        return false;
    *places = end - at > 9 ? PTRDIFF_MAX : *places + (is_negative ? 1 : -1) * (ptrdiff_t)size;
    return true;
}

static ptrdiff_t leading_zeros(const char *at, const char *end, char mark)
{
    ptrdiff_t zeros = 0;
    for (; at < end && (*at == '0' || *at == mark); at++)
        zeros += *at == '0';
    return zeros;
}

bool hr_csv_plain_number(hr_csv_cell cell, char mark, double *value)
{
    if (cell.begin == cell.end)
        return false;
    bool is_negative = *cell.begin == '-';
    uint64_t digits = 0;
    const char *first = cell.begin + (is_negative || *cell.begin == '+');
    const char *at = take_digits(first, cell.end, &digits);
    ptrdiff_t count = at - first, places = 0;
    if (at < cell.end && *at == mark && mark) {
        const char *fraction = at + 1;
        at = take_fraction(fraction, cell.end, &digits);
        places = at - fraction;
        count += places;
    }
    if (count == 0 || (at < cell.end && !take_exponent(at, cell.end, &places)))
        return false;
    if (count > MOST_DIGITS)
        count -= leading_zeros(first, at, mark);
    double size;
    if (count <= EXACT_DIGITS && places >= 0 && places < (ptrdiff_t)HR_COUNT_OF(powers_of_ten))
        size = (double)(int64_t)digits / powers_of_ten[places];
    else if (count <= MOST_DIGITS && places >= 0 && places < (ptrdiff_t)HR_COUNT_OF(powers_of_five))
        size = digits ? exact_quotient(digits, (int)places) : 0;
    else
        return parse_in_full(cell, value);
    *value = is_negative ? -size : size;
    return true;
}

/* The 1 to 16 digits before `end`; false if something else is among them. */
static inline bool take_last_digits(const char *end, size_t count, uint64_t *digits)
{
#if defined(__SSE2__) && defined(__x86_64__)
    static const int64_t masks[] = {0, 0, -1, -1};
    __m128i bytes = _mm_xor_si128(_mm_loadu_si128((const __m128i *)(end - 16)), _mm_set1_epi8('0'));
    bytes = _mm_and_si128(bytes, _mm_loadu_si128((const __m128i *)((const char *)masks + count)));
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(bytes, _mm_set1_epi16(10 << 8 | 1)), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    __m128i eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t halves = (uint64_t)_mm_cvtsi128_si64(eights);
    *digits = (halves & UINT32_MAX) * 100000000 + (halves >> 32);
    return _mm_movemask_epi8(_mm_adds_epu8(bytes, _mm_set1_epi8(0x76))) == 0;
#else
    *digits = 0;
    return take_fraction(end - count, end, digits) == end;
#endif
}

/* The usual number, with a mark and up to 16 digits after it, has nothing to mispredict there. */
static inline bool take_padded(hr_csv_cell cell, char mark, double *value)
{
    static const double signs[] = {1, -1};
    size_t is_negative = *cell.begin == '-';
    const char *first = cell.begin + is_negative, *at = first;
    uint64_t whole = 0, fraction;
    for (; is_digit(*at); at++)
        whole = 10 * whole + (uint64_t)(*at - '0');
    size_t places = (size_t)(cell.end - at - 1), count = (size_t)(cell.end - first - 1);
    if (*at != mark || !mark || places - 1 >= 16 || count > MOST_DIGITS ||
        !take_last_digits(cell.end, places, &fraction))
        return hr_csv_plain_number(cell, mark, value);
    uint64_t digits = (whole << places) * powers_of_five[places].value + fraction;
    /* Numbers of full length, which vary around EXACT_DIGITS, should all go one way. */
    bool is_short = count <= EXACT_DIGITS - 3 || digits == 0;
    *value = signs[is_negative] * (is_short ? (double)(int64_t)digits / powers_of_ten[places]
                                            : exact_quotient(digits, (int)places));
    return true;
}

uint64_t hr_csv_padded_numbers(const hr_csv_cell *cells, size_t count, char mark, double *values)
{
    uint64_t all = count > 0 ? UINT64_MAX >> (64 - count) : 0, left = 0;
    for (uint64_t due = all & ~hr_csv_short_numbers(cells, count, mark, values); due;
         due &= due - 1) {
        int i = __builtin_ctzll(due);
        values[i] = NAN;
        if (cells[i].begin == cells[i].end || take_padded(cells[i], mark, &values[i]))
            continue;
        hr_csv_cell cell = hr_csv_trim(cells[i]);
        if (!hr_csv_plain_number(cell, mark, &values[i]) && !hr_csv_is_missing(cell))
            left |= (uint64_t)1 << i;
    }
    return left;
}

/* The length of the first of the `choices` that the text begins with, or else 0. */
static size_t prefix_length(const char *at, const char *end, const char *const *choices)
{
    for (; *choices; choices++) {
        size_t length = strlen(*choices);
        if ((size_t)(end - at) >= length && memcmp(at, *choices, length) == 0)
            return length;
    }
    return 0;
}

#define NO_BREAK_SPACE "\xc2\xa0"

static hr_csv_cell without_spaces(hr_csv_cell cell)
{
    for (;;) {
        ptrdiff_t length = cell.end - cell.begin;
        if (length > 0 && (*cell.begin == ' ' || *cell.begin == '\t'))
            cell.begin++;
        else if (length > 0 && (cell.end[-1] == ' ' || cell.end[-1] == '\t'))
            cell.end--;
        else if (length > 1 && memcmp(cell.begin, NO_BREAK_SPACE, 2) == 0)
            cell.begin += 2;
        else if (length > 1 && memcmp(cell.end - 2, NO_BREAK_SPACE, 2) == 0)
            cell.end -= 2;
        else
            return cell;
    }
}

hr_csv_cell hr_csv_trim(hr_csv_cell cell)
{
    cell = without_spaces(cell);
    bool is_quoted = cell.end - cell.begin >= 2 && *cell.begin == '"' && cell.end[-1] == '"';
    return is_quoted ? without_spaces((hr_csv_cell){cell.begin + 1, cell.end - 1}) : cell;
}

bool hr_csv_cell_is(hr_csv_cell cell, const char *word)
{
    size_t length = (size_t)(cell.end - cell.begin);
    return strlen(word) == length && strncasecmp(cell.begin, word, length) == 0;
}

bool hr_csv_is_missing(hr_csv_cell cell)
{
    static const char *const words[] = {"",     "nan",  "na",   "n/a",       "#n/a", "null",
                                        "none", "<na>", "-nan", "-nan(ind)", "#na"};
    if (cell.begin < cell.end && is_digit(*cell.begin))
        return false;
    for (size_t i = 0; i < HR_COUNT_OF(words); i++)
        if (hr_csv_cell_is(cell, words[i]))
            return true;
    return false;
}

static bool is_word_for_number(hr_csv_cell cell, double *value)
{
    static const struct {
        const char *word;
        double value;
    } words[] = {
        {"inf", INFINITY},        {"+inf", INFINITY}, {"-inf", -INFINITY}, {"infinity", INFINITY},
        {"-infinity", -INFINITY}, {"true", 1},        {"false", 0}};
    if (cell.begin == cell.end || is_digit(cell.end[-1]))
        return false;
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        *value = words[i].value;
        if (hr_csv_cell_is(cell, words[i].word))
            return true;
    }
    return false;
}

static bool is_three_digits(const char *at, const char *end)
{
    uint64_t ignored = 0;
    return take_digits(at, end, &ignored) == at + 3;
}

bool hr_csv_any_number(hr_csv_cell cell, char mark, hr_csv_number *number)
{
    static const char *const signs[] = {"+", "-", "\u2212", NULL};
    const char *const separators[] = {
        mark == '.' ? "," : ".", " ", "'", NO_BREAK_SPACE, "\u202f", "\u2019", NULL};
    size_t size = (size_t)(cell.end - cell.begin);
    *number = (hr_csv_number){.has_mark = memchr(cell.begin, mark, size) != NULL};
    if (hr_csv_plain_number(cell, mark, &number->value) || is_word_for_number(cell, &number->value))
        return true;
    if (size > LONGEST_NUMBER || size == 0)
        return false;
    char plain[LONGEST_NUMBER + 1], *next = plain;
    const char *first = cell.begin + prefix_length(cell.begin, cell.end, signs);
    *next++ = first > cell.begin && *cell.begin != '+' ? '-' : '+';
    const char *at = first;
    while (at < cell.end && is_digit(*at))
        *next++ = *at++;
    bool may_be_grouped = at > first && at - first <= 3 && *first != '0';
    for (size_t gap; may_be_grouped && (gap = prefix_length(at, cell.end, separators)) > 0 &&
                     is_three_digits(at + gap, cell.end);
         at += gap + 3) {
        number->other_marks += *at == *separators[0];
        next = mempcpy(next, at + gap, 3);
    }
    next = mempcpy(next, at, (size_t)(cell.end - at));
    return hr_csv_plain_number((hr_csv_cell){plain, next}, mark, &number->value);
}

bool hr_csv_is_number(hr_csv_cell cell)
{
    hr_csv_number number;
    return hr_csv_any_number(cell, '.', &number) || hr_csv_any_number(cell, ',', &number);
}
