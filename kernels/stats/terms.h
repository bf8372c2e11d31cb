/* The arithmetic of hr_moments_add, for the CPU and the device. A value becomes an integer at one
 * of a few places in the fixed-point sum. Those at one place are added up in machine words, and
 * only that subtotal is cut into digits. */
#pragma once

#include <string.h>

#include "kernels/device/device.h"
#include "kernels/inline.h"
#include "kernels/stats/moments.h"

#define HR_TOP_BIT ((uint64_t)1 << 63)

enum {
    HR_PLACE_STEP = 8, /* places are multiples of this */
    HR_PLACES = 258,
    HR_MOST_ROWS_UNCARRIED = 1 << 30, /* each may add to a digit once */
};

/* The value is ±size × 2^(place - HR_MOMENTS_POINT); an infinity has size 0. */
typedef struct {
    bool is_nan, negative;
    uint32_t place;
    uint64_t size;
    uint64_t key; /* orders the values of one type, with -0 before 0 */
} hr_term;

HR_INLINE hr_term hr_unsigned_term(uint64_t value)
{
    hr_term term = {false, false, HR_MOMENTS_POINT, value, value};
    return term;
}

HR_INLINE hr_term hr_signed_term(int64_t value)
{
    uint64_t bits = (uint64_t)value;
    uint64_t sign = 0 - (bits >> 63);
    hr_term term = {false, value < 0, HR_MOMENTS_POINT, (bits ^ sign) - sign, bits ^ HR_TOP_BIT};
    return term;
}

/* `bits` starts at the top of the word. Exponents in one `span` share a place, as many as the word
 * has room for; float32's spans are laid so that one runs from 2^-25 to 2^7. */
HR_INLINE hr_term hr_float_term(uint64_t bits, uint32_t exponent_bits, uint32_t fraction_bits,
                                uint32_t span)
{
    uint32_t special = (1U << exponent_bits) - 1;
    uint32_t exponent = (uint32_t)(bits >> (63 - exponent_bits)) & special;
    uint64_t fraction = (bits << (1 + exponent_bits)) >> (64 - fraction_bits);
    uint64_t is_normal = exponent != 0;
    uint32_t last_bit =
        HR_MOMENTS_POINT + exponent + (uint32_t)(1 - is_normal) - special / 2 - fraction_bits;
    uint32_t shift = (last_bit + 16) % span;
    hr_term term = {false, (bits >> 63) != 0, last_bit - shift,
                    (fraction | is_normal << fraction_bits) << shift,
                    bits ^ ((0 - (bits >> 63)) | HR_TOP_BIT)};
    if (exponent == special) {
        term.is_nan = fraction != 0;
        term.size = 0;
    }
    return term;
}

HR_INLINE hr_term hr_float32_term(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return hr_float_term((uint64_t)bits << 32, 8, 23, 32);
}

/* A float16 counts as the float32 of the same value. */
HR_INLINE float hr_widen_half(uint16_t half)
{
    uint32_t size = half & 0x7fffU;
    uint32_t bits = (size << 13) + (size >= 0x7c00 ? (255U - 31) << 23 : (127U - 15) << 23);
    if (size < 0x400) {
        float subnormal = (float)size / (1 << 24);
        memcpy(&bits, &subnormal, sizeof bits);
    }
    bits |= (uint32_t)(half >> 15) << 31;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

HR_INLINE hr_term hr_float64_term(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return hr_float_term(bits, 11, 52, HR_PLACE_STEP);
}

HR_INLINE hr_term hr_term_at(const void *values, hr_type type, size_t at)
{
    switch (type) {
    case HR_U8:
        return hr_unsigned_term(((const uint8_t *)values)[at]);
    case HR_I8:
        return hr_signed_term(((const int8_t *)values)[at]);
    case HR_U16:
        return hr_unsigned_term(((const uint16_t *)values)[at]);
    case HR_I16:
        return hr_signed_term(((const int16_t *)values)[at]);
    case HR_U32:
        return hr_unsigned_term(((const uint32_t *)values)[at]);
    case HR_I32:
        return hr_signed_term(((const int32_t *)values)[at]);
    case HR_U64:
        return hr_unsigned_term(((const uint64_t *)values)[at]);
    case HR_I64:
        return hr_signed_term(((const int64_t *)values)[at]);
    case HR_F32:
        return hr_float32_term(((const float *)values)[at]);
    case HR_F16:
        return hr_float32_term(hr_widen_half(((const uint16_t *)values)[at]));
    default:
        return hr_float64_term(((const double *)values)[at]);
    }
}

typedef unsigned __int128 hr_u128;

/* Of terms at one place. */
typedef struct {
    hr_u128 sum; /* two's complement */
    hr_u128 squares;
    uint64_t squares_carried;
} hr_subtotal;

HR_INLINE void hr_subtotal_add(hr_subtotal *subtotal, hr_term term)
{
    uint64_t sign = 0 - (uint64_t)(term.negative & (term.size != 0));
    hr_u128 square = (hr_u128)term.size * term.size;
    subtotal->sum += (hr_u128)sign << 64 | ((term.size ^ sign) - sign);
    subtotal->squares += square;
    subtotal->squares_carried += subtotal->squares < square;
}

HR_INLINE bool hr_subtotal_is_zero(const hr_subtotal *subtotal)
{
    return subtotal->squares == 0 && subtotal->squares_carried == 0;
}

/* What a subtotal adds to the digits of hr_moments from `sum_at` and `squares_at` on. */
enum { HR_SUBTOTAL_SUM_DIGITS = 4, HR_SUBTOTAL_SQUARES_DIGITS = 6 };
typedef struct {
    uint32_t sum_at, squares_at;
    int64_t sum[HR_SUBTOTAL_SUM_DIGITS], squares[HR_SUBTOTAL_SQUARES_DIGITS];
} hr_addend;

/* The lowest digits of (high × 2^128 + low) × 2^shift. */
HR_INLINE void hr_cut_into_digits(hr_u128 low, uint64_t high, uint32_t shift, int64_t sign,
                                  int count, int64_t *digits)
{
    uint64_t carried = 0;
    for (int i = 0; i < count; i++) {
        carried |= (uint64_t)(uint32_t)low << shift;
        digits[i] = sign * (int64_t)(uint32_t)carried;
        carried >>= HR_DIGIT_BITS;
        low = low >> HR_DIGIT_BITS | (hr_u128)high << (128 - HR_DIGIT_BITS);
        high >>= HR_DIGIT_BITS;
    }
}

HR_INLINE hr_addend hr_subtotal_addend(const hr_subtotal *subtotal, uint32_t place)
{
    hr_addend addend;
    bool negative = (subtotal->sum >> 127) != 0;
    addend.sum_at = place / HR_DIGIT_BITS;
    hr_cut_into_digits(negative ? 0 - subtotal->sum : subtotal->sum, 0, place % HR_DIGIT_BITS,
                       negative ? -1 : 1, HR_SUBTOTAL_SUM_DIGITS, addend.sum);
    addend.squares_at = 2 * place / HR_DIGIT_BITS;
    hr_cut_into_digits(subtotal->squares, subtotal->squares_carried, 2 * place % HR_DIGIT_BITS, 1,
                       HR_SUBTOTAL_SQUARES_DIGITS, addend.squares);
    return addend;
}

/* The device's driver, for at most HR_MOST_ROWS_UNCARRIED rows. Sets `width` moments on the host,
 * without carrying. */
HR_CUDA_ENTRY hr_status hr_moments_on_device(hr_stream *stream, const void *values, hr_type type,
                                             size_t rows, uint32_t width, hr_moments *moments,
                                             hr_error *error);
