/* The reference takes each value apart with frexp and adds its bytes up as on paper. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/stats/moments.h"
#include "tests/kernels/check.h"

typedef enum { ANY_BITS, FINITE_BITS, CLUSTERED, EXTREMES, ALL_ONES, NARROW, FILLINGS } filling;

typedef struct {
    hr_type type;
    size_t rows;
    uint32_t width;
    unsigned char *values;
} stats_case;

static long double value_of_half(uint16_t half)
{
    int exponent = half >> 10 & 31, fraction = half & 1023;
    long double size = exponent == 31
                           ? (fraction ? NAN : INFINITY)
                           : ldexpl(fraction + (exponent ? 1024 : 0), HR_MAX(exponent, 1) - 25);
    return half >> 15 ? -size : size;
}

static long double value_at(const stats_case *data, size_t at)
{
    const void *values = data->values;
    switch (data->type) {
    case HR_U8:
        return ((const uint8_t *)values)[at];
    case HR_I8:
        return ((const int8_t *)values)[at];
    case HR_U16:
        return ((const uint16_t *)values)[at];
    case HR_I16:
        return ((const int16_t *)values)[at];
    case HR_U32:
        return ((const uint32_t *)values)[at];
    case HR_I32:
        return ((const int32_t *)values)[at];
    case HR_U64:
        return ((const uint64_t *)values)[at];
    case HR_I64:
        return ((const int64_t *)values)[at];
    case HR_F32:
        return ((const float *)values)[at];
    case HR_F16:
        return value_of_half(((const uint16_t *)values)[at]);
    default:
        return ((const double *)values)[at];
    }
}

static void fill_value(hr_random *random, const stats_case *data, filling kind, size_t at)
{
    static const unsigned char extremes[] = {0, 0, 0, 1, 0x7f, 0x80, 0xef, 0xf0, 0xff, 0xff};
    size_t size = hr_type_size(data->type);
    unsigned char *bytes = data->values + at * size;
    for (size_t i = 0; i < size; i++)
        bytes[i] = kind == ALL_ONES   ? 0xff
                   : kind == EXTREMES ? extremes[hr_random_below(random, sizeof extremes)]
                                      : (unsigned char)hr_random_bits(random);
    if (kind == CLUSTERED && data->type == HR_F32)
        ((float *)data->values)[at] = (float)hr_random_between(random, -1, 1);
    if (kind == CLUSTERED && data->type == HR_F64)
        ((double *)data->values)[at] = hr_random_between(random, 6e6, 6e6 + 1);
    /* Their exponents span 21 in every first component, which the short cut takes, and else 22. */
    if (kind == NARROW && data->type == HR_F32)
        ((float *)data->values)[at] =
            ldexpf((float)hr_random_between(random, 1, 1.999) *
                       (float)((int)hr_random_below(random, 3) - 1),
                   3 - (int)hr_random_below(random, at % data->width ? 23 : 22));
    if (kind == FINITE_BITS && !isfinite(value_at(data, at)))
        memset(bytes, 0, size);
}

/* Numbers in base 256, with eight places below the fixed point's lowest bit. */
enum { BELOW = 8, PLACES = 2 * BELOW + 4 * HR_SQUARES_DIGITS + 8 };

static void add_on_paper(long double value, int64_t *sum, int64_t *squares)
{
    int exponent = 0;
    uint64_t bits = (uint64_t)ldexpl(frexpl(fabsl(value), &exponent), 64);
    int lowest = exponent - 64 + HR_MOMENTS_POINT + 8 * BELOW;
    int64_t figures[8];
    for (int i = 0; i < 8; i++)
        figures[i] = (int64_t)((bits >> (8 * i)) & 255) << (lowest % 8);
    for (int i = 0; i < 8; i++) {
        sum[lowest / 8 + i] += value < 0 ? -figures[i] : figures[i];
        for (int j = 0; j < 8; j++)
            squares[2 * (lowest / 8) + i + j] += figures[i] * figures[j];
    }
}

/* As digits of hr_moments, the last of which keeps the sign. */
static void carry_into_digits(const int64_t *figures, int below, int64_t *digits, int count)
{
    int64_t carried = 0;
    for (int i = 0; i < below + 4 * count; i++) {
        carried += figures[i];
        if (i >= below)
            digits[(i - below) / 4] += (carried & 255) << (8 * ((i - below) % 4));
        carried >>= 8;
    }
    digits[count - 1] += carried * ((int64_t)1 << HR_DIGIT_BITS);
}

/* Leaves the extremes of `moments` at zero. */
static hr_statistics reference(const stats_case *data, uint32_t component, hr_moments *moments)
{
    int64_t sum[PLACES] = {0}, squares[PLACES] = {0};
    hr_statistics expected = {NAN, NAN, NAN, NAN};
    for (size_t row = 0; row < data->rows; row++) {
        long double value = value_at(data, row * data->width + component);
        if (isnan(value))
            continue;
        moments->count++;
        expected.least = fmin(expected.least, (double)value);
        expected.greatest = fmax(expected.greatest, (double)value);
        if (isfinite(value))
            add_on_paper(value, sum, squares);
    }
    carry_into_digits(sum, BELOW, moments->sum, HR_SUM_DIGITS);
    carry_into_digits(squares, 2 * BELOW, moments->squares, HR_SQUARES_DIGITS);
    return expected;
}

/* Adds the rows in two calls, as the second must build on the first. */
static void check_on_path(checker *check, const check_path *path, const stats_case *data,
                          hr_moments *found)
{
    size_t row_bytes = data->width * hr_type_size(data->type);
    size_t cut = data->rows / 5;
    check_array values = check_array_make(path, data->values, data->rows * row_bytes);
    hr_error error = {""};
    hr_status status =
        hr_moments_add(&path->exec, values.data, data->type, cut, data->width, found, &error);
    if (status == HR_OK)
        status = hr_moments_add(&path->exec, (char *)values.data + cut * row_bytes, data->type,
                                data->rows - cut, data->width, found, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    check_array_fetch(check, &values);
    check_array_free(&values);
}

static void check_against_reference(checker *check, const stats_case *data, const hr_moments *found)
{
    for (uint32_t i = 0; i < data->width; i++) {
        hr_moments exact = {.inverted_least = found[i].inverted_least,
                            .greatest = found[i].greatest};
        hr_statistics expected = reference(data, i, &exact);
        hr_statistics got = hr_moments_conclude(&found[i], data->type);
        check_that(check, check->paths, memcmp(&exact, &found[i], sizeof exact) == 0,
                   "the count or the sums of component %u are wrong", i);
        check_that(check, check->paths,
                   check_is_near(got.least, expected.least, 0) &&
                       check_is_near(got.greatest, expected.greatest, 0),
                   "component %u spans %a to %a, not %a to %a", i, got.least, got.greatest,
                   expected.least, expected.greatest);
    }
}

static void check_filling(checker *check, hr_type type, filling kind, size_t rows, uint32_t width)
{
    check_case(check, "%s, filling %d, %zu rows of %u", hr_type_name(type), kind, rows, width);
    stats_case data = {type, rows, width, hr_alloc(rows * width, hr_type_size(type))};
    for (size_t at = 0; at < rows * width; at++)
        fill_value(&check->random, &data, kind, at);
    hr_moments *found = HR_NEW(hr_moments, (size_t)check->path_count * width);
    for (int p = 0; p < check->path_count; p++) {
        hr_moments *own = found + (size_t)p * width;
        check_on_path(check, &check->paths[p], &data, own);
        check_that(check, &check->paths[p], memcmp(own, found, width * sizeof *own) == 0,
                   "differs from the plain path");
    }
    check_against_reference(check, &data, found);
    free(found);
    free(data.values);
}

static void run(checker *check)
{
    for (int type = HR_U8; type <= HR_F16; type++) {
        check_filling(check, (hr_type)type, ANY_BITS, 0, 3);
        check_filling(check, (hr_type)type, ANY_BITS, 1, 1);
        for (int kind = 0; kind < FILLINGS; kind++)
            check_filling(check, (hr_type)type, (filling)kind, hr_random_below(&check->random, 700),
                          1 + (uint32_t)hr_random_below(&check->random, 4));
    }
    check_filling(check, HR_F32, EXTREMES, 5, 70);
    check_filling(check, HR_F32, CLUSTERED, 45001, 2);
    check_filling(check, HR_F32, NARROW, 21001, 2);
    check_filling(check, HR_F32, EXTREMES, 21001, 1);
    check_filling(check, HR_F64, CLUSTERED, 21001, 3);
    check_filling(check, HR_F64, FINITE_BITS, 21001, 1);
    check_filling(check, HR_U8, ALL_ONES, 170001, 3);
    check_filling(check, HR_U8, ANY_BITS, 301, 5);
    check_filling(check, HR_U64, ALL_ONES, 70001, 1);
}

const kernel_check check_stats = {
    .kernel = "stats",
    .cuda_files = (const char *const[]){"stats/accumulate.cu", NULL},
    .run = run,
};
