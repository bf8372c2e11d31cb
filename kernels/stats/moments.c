/* Merging, storing and concluding moments, in integers of any needed length. */
#include "kernels/stats/moments.h"

#include <float.h>
#include <math.h>

#include "kernels/stats/terms.h"

/* A whole number, least digit first, with room for the square of a sum. */
enum { NATURAL_DIGITS = 2 * HR_SUM_DIGITS };
typedef struct {
    uint32_t digits[NATURAL_DIGITS];
} natural;

/* total += sign × part, with carrying. */
static void add_digits(int64_t *total, const int64_t *part, int64_t sign, int count)
{
    int64_t carried = 0;
    for (int i = 0; i < count; i++) {
        carried += total[i] + sign * part[i];
        total[i] = i + 1 < count ? (uint32_t)carried : carried;
        carried >>= HR_DIGIT_BITS;
    }
}

void hr_moments_merge(hr_moments *total, const hr_moments *part)
{
    total->count += part->count;
    total->inverted_least = HR_MAX(total->inverted_least, part->inverted_least);
    total->greatest = HR_MAX(total->greatest, part->greatest);
    add_digits(total->sum, part->sum, 1, HR_SUM_DIGITS);
    add_digits(total->squares, part->squares, 1, HR_SQUARES_DIGITS);
}

static bool is_negative(const int64_t *digits, int count)
{
    return digits[count - 1] < 0;
}

static natural size_of(const int64_t *digits, int count)
{
    int64_t positive[NATURAL_DIGITS] = {0};
    add_digits(positive, digits, is_negative(digits, count) ? -1 : 1, count);
    natural size;
    for (int i = 0; i < NATURAL_DIGITS; i++)
        size.digits[i] = (uint32_t)positive[i];
    return size;
}

static int digit_count(const natural *number)
{
    int count = NATURAL_DIGITS;
    while (count > 0 && number->digits[count - 1] == 0)
        count--;
    return count;
}

/* A number is stored as its sign and the digits between the zeros at either end. */
typedef struct {
    uint8_t negative, first, count;
} number_head;

static void put_number(hr_bytes *bytes, const int64_t *digits, int count)
{
    natural size = size_of(digits, count);
    int end = digit_count(&size);
    int first = 0;
    while (first < end && size.digits[first] == 0)
        first++;
    number_head head = {is_negative(digits, count), (uint8_t)first, (uint8_t)(end - first)};
    HR_PUT(bytes, head);
    hr_put(bytes, size.digits + first, head.count * sizeof *size.digits);
}

static bool take_number(hr_cursor *cursor, int64_t *digits, int count)
{
    number_head head;
    HR_TAKE(cursor, head);
    if (head.negative > 1 || head.first + head.count >= count)
        return false;
    int64_t size[NATURAL_DIGITS] = {0};
    for (int i = 0; i < head.count; i++) {
        uint32_t digit;
        HR_TAKE(cursor, digit);
        size[head.first + i] = digit;
    }
    add_digits(digits, size, head.negative ? -1 : 1, count);
    return !cursor->overrun;
}

void hr_moments_put(hr_bytes *bytes, const hr_moments *moments)
{
    HR_PUT(bytes, moments->count);
    HR_PUT(bytes, moments->inverted_least);
    HR_PUT(bytes, moments->greatest);
    put_number(bytes, moments->sum, HR_SUM_DIGITS);
    put_number(bytes, moments->squares, HR_SQUARES_DIGITS);
}

bool hr_moments_take(hr_cursor *cursor, hr_moments *moments)
{
    *moments = (hr_moments){0};
    HR_TAKE(cursor, moments->count);
    HR_TAKE(cursor, moments->inverted_least);
    HR_TAKE(cursor, moments->greatest);
    return take_number(cursor, moments->sum, HR_SUM_DIGITS) &&
           take_number(cursor, moments->squares, HR_SQUARES_DIGITS) &&
           !is_negative(moments->squares, HR_SQUARES_DIGITS) &&
           (moments->count == 0 || ~moments->inverted_least <= moments->greatest);
}

static natural multiply(const natural *a, const natural *b)
{
    natural product = {{0}};
    for (int i = 0; i < NATURAL_DIGITS; i++) {
        uint64_t carried = 0;
        for (int j = 0; a->digits[i] != 0 && i + j < NATURAL_DIGITS; j++) {
            carried += (uint64_t)a->digits[i] * b->digits[j] + product.digits[i + j];
            product.digits[i + j] = (uint32_t)carried;
            carried >>= HR_DIGIT_BITS;
        }
    }
    return product;
}

static void subtract(natural *from, const natural *amount)
{
    int64_t carried = 0;
    for (int i = 0; i < NATURAL_DIGITS; i++) {
        carried += (int64_t)from->digits[i] - amount->digits[i];
        from->digits[i] = (uint32_t)carried;
        carried >>= HR_DIGIT_BITS;
    }
}

/* Rounds down, and returns whether there was a remainder. */
static bool divide(natural *number, uint64_t divisor)
{
    hr_u128 remainder = 0;
    for (int i = digit_count(number) - 1; i >= 0; i--) {
        remainder = remainder << HR_DIGIT_BITS | number->digits[i];
        number->digits[i] = (uint32_t)(remainder / divisor);
        remainder %= divisor;
    }
    return remainder != 0;
}

/* bits × 2^exponent, and a little more if `inexact`. */
typedef struct {
    hr_u128 bits;
    int exponent;
    bool inexact;
} approximation;

/* As many of the leading bits as fit, at an even exponent. */
static approximation leading_bits(const natural *number, int exponent, bool inexact)
{
    approximation out = {0, exponent, inexact};
    for (int bit = digit_count(number) * HR_DIGIT_BITS - 2; bit >= 0; bit -= 2) {
        uint32_t pair = (number->digits[bit / HR_DIGIT_BITS] >> (bit % HR_DIGIT_BITS)) & 3;
        if (out.bits >> 124 == 0) {
            out.bits = out.bits << 2 | pair;
        } else {
            out.exponent += 2;
            out.inexact = out.inexact || pair != 0;
        }
    }
    return out;
}

static approximation square_root(approximation square)
{
    hr_u128 root = 0;
    for (hr_u128 bit = (hr_u128)1 << 62; bit > 0; bit >>= 1)
        if ((root | bit) * (root | bit) <= square.bits)
            root |= bit;
    return (approximation){root, square.exponent / 2, square.inexact || root * root != square.bits};
}

/* To nearest, ties to even. The fixed point has bits below the least float64, so at least one is
 * always dropped. */
static double round_to_double(approximation value)
{
    bool half = false;
    while (value.bits >> DBL_MANT_DIG != 0 || value.exponent < DBL_MIN_EXP - DBL_MANT_DIG) {
        value.inexact = value.inexact || half;
        half = value.bits & 1;
        value.bits >>= 1;
        value.exponent++;
    }
    bool up = half && (value.inexact || (value.bits & 1));
    return ldexp((double)((uint64_t)value.bits + up), value.exponent);
}

static double mean_of(const hr_moments *moments)
{
    natural size = size_of(moments->sum, HR_SUM_DIGITS);
    bool inexact = divide(&size, moments->count);
    double mean = round_to_double(leading_bits(&size, -HR_MOMENTS_POINT, inexact));
    return is_negative(moments->sum, HR_SUM_DIGITS) ? -mean : mean;
}

/* The root of (n Σx² - (Σx)²) / n². */
static double deviation_of(const hr_moments *moments)
{
    natural count = {{(uint32_t)moments->count, (uint32_t)(moments->count >> HR_DIGIT_BITS)}};
    natural sum = size_of(moments->sum, HR_SUM_DIGITS);
    natural squares = size_of(moments->squares, HR_SQUARES_DIGITS);
    natural variance = multiply(&count, &squares);
    natural squared_sum = multiply(&sum, &sum);
    subtract(&variance, &squared_sum);
    bool inexact = divide(&variance, moments->count);
    inexact = divide(&variance, moments->count) || inexact;
    return round_to_double(square_root(leading_bits(&variance, -2 * HR_MOMENTS_POINT, inexact)));
}

static double value_of_key(uint64_t key, hr_type type)
{
    uint64_t float_bits = key & HR_TOP_BIT ? key ^ HR_TOP_BIT : ~key;
    if (type == HR_F64) {
        double value;
        memcpy(&value, &float_bits, sizeof value);
        return value;
    }
    if (type == HR_F32 || type == HR_F16) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)(float_bits >> 32)}, sizeof value);
        return value;
    }
    bool is_signed = type == HR_I8 || type == HR_I16 || type == HR_I32 || type == HR_I64;
    return is_signed ? (double)(int64_t)(key ^ HR_TOP_BIT) : (double)key;
}

hr_statistics hr_moments_conclude(const hr_moments *moments, hr_type type)
{
    hr_statistics out = {NAN, NAN, NAN, NAN};
    if (moments->count == 0)
        return out;
    out.least = value_of_key(~moments->inverted_least, type);
    out.greatest = value_of_key(moments->greatest, type);
    if (isfinite(out.least) && isfinite(out.greatest)) {
        out.mean = mean_of(moments);
        out.deviation = deviation_of(moments);
    } else if (out.least > -INFINITY || out.greatest < INFINITY) {
        out.mean = isinf(out.least) ? out.least : out.greatest;
    }
    return out;
}
