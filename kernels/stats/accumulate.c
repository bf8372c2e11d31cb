/* hr_moments_add, and its driver for the CPU: a subtotal for every place, so that the speed does
 * not depend on the spread of the values. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "kernels/stats/narrow.h"

enum { BLOCK_ROWS = HR_MOST_NARROW_VALUES };

typedef struct {
    const void *values;
    hr_type type;
    size_t rows;
    uint32_t width;
    hr_isa isa;
    hr_moments *moments;
    pthread_mutex_t lock; /* of `moments` */
} accumulation;

static void add_subtotal(const hr_subtotal *subtotal, uint32_t place, hr_moments *moments)
{
    hr_addend addend = hr_subtotal_addend(subtotal, place);
    for (uint32_t digit = 0; digit < HR_SUBTOTAL_SUM_DIGITS; digit++)
        moments->sum[addend.sum_at + digit] += addend.sum[digit];
    for (uint32_t digit = 0; digit < HR_SUBTOTAL_SQUARES_DIGITS; digit++)
        moments->squares[addend.squares_at + digit] += addend.squares[digit];
}

static void add_subtotals(const hr_subtotal *subtotals, hr_moments *moments)
{
    for (uint32_t i = 0; i < HR_PLACES; i++)
        if (!hr_subtotal_is_zero(&subtotals[i]))
            add_subtotal(&subtotals[i], i * HR_PLACE_STEP, moments);
}

/* Takes every `stride`th value from `first` to before `end`. Inlined once for each type. */
HR_INLINE void accumulate(const void *values, hr_type type, size_t first, size_t end, size_t stride,
                          hr_moments *moments)
{
    hr_subtotal subtotals[HR_PLACES] = {{0}};
    uint64_t count = 0;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (size_t at = first; at < end; at += stride) {
        hr_term term = hr_term_at(values, type, at);
        if (term.is_nan)
            continue;
        count++;
        least = HR_MIN(least, term.key);
        greatest = HR_MAX(greatest, term.key);
        hr_subtotal_add(&subtotals[term.place / HR_PLACE_STEP], term);
    }
    *moments = (hr_moments){.count = count, .inverted_least = ~least, .greatest = greatest};
    add_subtotals(subtotals, moments);
}

/* Most values are float32, and a block of those needs less: for each sign and exponent, single
 * words hold the sums of the fractions and of their squares. */
enum { FRACTION_BITS = 23, BINADES = 1 << (32 - FRACTION_BITS), COUNT_SHIFT = 40 };
_Static_assert(BLOCK_ROWS <= 1 << 16, "a block's squares must fit a word");

typedef struct {
    uint64_t count_and_sum, squares;
} binade;

static hr_term term_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return hr_float32_term(value);
}

/* Each of its terms is base + step × fraction. Returns their number. */
static uint64_t add_binade(const binade *sums, uint32_t index, hr_subtotal *subtotals)
{
    uint64_t count = sums->count_and_sum >> COUNT_SHIFT;
    uint64_t fractions = sums->count_and_sum - (count << COUNT_SHIFT);
    hr_term first = term_of_bits(index << FRACTION_BITS);
    hr_u128 base = first.size;
    hr_u128 step = term_of_bits(index << FRACTION_BITS | 1).size - first.size;
    hr_u128 sum = count * base + step * fractions;
    hr_subtotal *subtotal = &subtotals[first.place / HR_PLACE_STEP];
    subtotal->sum += first.negative ? 0 - sum : sum;
    subtotal->squares += base * (sum + step * fractions) + step * step * sums->squares;
    return count;
}

static void accumulate_binades(const float *values, size_t count, hr_moments *moments)
{
    binade binades[BINADES] = {{0}};
    int32_t least = INT32_MAX;
    int32_t greatest = INT32_MIN;
    for (size_t at = 0; at < count; at++) {
        if (isnan(values[at]))
            continue;
        uint32_t bits;
        memcpy(&bits, &values[at], sizeof bits);
        int32_t order = (int32_t)hr_flip_negative(bits);
        least = HR_MIN(least, order);
        greatest = HR_MAX(greatest, order);
        uint64_t fraction = bits & ((1U << FRACTION_BITS) - 1);
        binade *sums = &binades[bits >> FRACTION_BITS];
        sums->count_and_sum += (uint64_t)1 << COUNT_SHIFT | fraction;
        sums->squares += fraction * fraction;
    }
    if (least > greatest)
        return;
    moments->inverted_least = ~term_of_bits(hr_flip_negative((uint32_t)least)).key;
    moments->greatest = term_of_bits(hr_flip_negative((uint32_t)greatest)).key;
    hr_subtotal subtotals[HR_PLACES] = {{0}};
    for (uint32_t i = 0; i < BINADES; i++)
        if (binades[i].count_and_sum != 0)
            moments->count += add_binade(&binades[i], i, subtotals);
    add_subtotals(subtotals, moments);
}

/* Takes float32 or float16, from `first` to before `end` in steps of a row. */
static void accumulate_floats(const accumulation *all, size_t first, size_t end,
                              hr_moments *moments)
{
    float gathered[BLOCK_ROWS];
    gathered[0] = 0; /* gcc cannot tell that a block is never empty */
    const float *values = gathered;
    size_t stride = all->width, count = HR_DIVIDE_UP(end - first, stride);
    if (all->type == HR_F16)
        for (size_t i = 0; i < count; i++)
            gathered[i] = hr_widen_half(((const uint16_t *)all->values)[first + i * stride]);
    else if (stride > 1)
        for (size_t i = 0; i < count; i++)
            gathered[i] = ((const float *)all->values)[first + i * stride];
    else
        values = (const float *)all->values + first;

    hr_narrow_sums sums;
    if (!hr_sum_narrow(all->isa, values, count, &sums)) {
        accumulate_binades(values, count, moments);
        return;
    }
    moments->count = count;
    moments->inverted_least = ~hr_float32_term(sums.least).key;
    moments->greatest = hr_float32_term(sums.greatest).key;
    add_subtotal(&sums.subtotal, sums.place, moments);
}

static void accumulate_block(void *context, size_t index)
{
    accumulation *all = context;
    size_t component = index % all->width;
    size_t first_row = index / all->width * BLOCK_ROWS;
    size_t first = first_row * all->width + component;
    size_t end = HR_MIN(first_row + BLOCK_ROWS, all->rows) * all->width;
    hr_moments part = {0};
#define FOR_TYPE(type)                                                                             \
    case type:                                                                                     \
        accumulate(all->values, type, first, end, all->width, &part);                              \
        break
    switch (all->type) {
        FOR_TYPE(HR_U8);
        FOR_TYPE(HR_I8);
        FOR_TYPE(HR_U16);
        FOR_TYPE(HR_I16);
        FOR_TYPE(HR_U32);
        FOR_TYPE(HR_I32);
        FOR_TYPE(HR_U64);
        FOR_TYPE(HR_I64);
        FOR_TYPE(HR_F64);
    case HR_F32:
    case HR_F16:
        accumulate_floats(all, first, end, &part);
        break;
    default:
        break;
    }
#undef FOR_TYPE
    pthread_mutex_lock(&all->lock);
    hr_moments_merge(&all->moments[component], &part);
    pthread_mutex_unlock(&all->lock);
}

/* Pixels are bytes in rows of a few channels. Lanes of any such width keep to one component, and
 * the compiler makes vectors of them. */
enum { LANES = 48, BYTE_BLOCK = LANES * 8192 };

typedef struct {
    uint32_t sums[LANES], squares[LANES];
    uint8_t least[LANES], greatest[LANES];
} byte_lanes;

static inline void add_to_lanes(byte_lanes *lanes, const uint8_t *restrict bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        lanes->sums[i] += bytes[i];
        lanes->squares[i] += (uint16_t)(bytes[i] * bytes[i]);
        lanes->least[i] = HR_MIN(lanes->least[i], bytes[i]);
        lanes->greatest[i] = HR_MAX(lanes->greatest[i], bytes[i]);
    }
}

static void accumulate_bytes(void *context, size_t index)
{
    accumulation *all = context;
    const uint8_t *bytes = (const uint8_t *)all->values + index * BYTE_BLOCK;
    size_t count = HR_MIN(all->rows * all->width - index * BYTE_BLOCK, BYTE_BLOCK);
    byte_lanes lanes = {0};
    memset(lanes.least, UINT8_MAX, sizeof lanes.least);
    for (size_t at = 0; at + LANES <= count; at += LANES)
        add_to_lanes(&lanes, bytes + at, LANES);
    add_to_lanes(&lanes, bytes + count - count % LANES, count % LANES);

    for (uint32_t component = 0; component < all->width; component++) {
        hr_moments part = {.count = count / all->width};
        hr_subtotal subtotal = {0};
        for (size_t i = component; i < LANES; i += all->width) {
            subtotal.sum += lanes.sums[i];
            subtotal.squares += lanes.squares[i];
            part.inverted_least = HR_MAX(part.inverted_least, ~(uint64_t)lanes.least[i]);
            part.greatest = HR_MAX(part.greatest, lanes.greatest[i]);
        }
        add_subtotal(&subtotal, HR_MOMENTS_POINT, &part);
        pthread_mutex_lock(&all->lock);
        hr_moments_merge(&all->moments[component], &part);
        pthread_mutex_unlock(&all->lock);
    }
}

static hr_status add_on_device(hr_stream *stream, const accumulation *all, hr_error *error)
{
    hr_moments *parts = hr_alloc_data(all->width, sizeof *parts, error);
    hr_status status = parts ? HR_OK : HR_NO_MEMORY;
    size_t row_bytes = hr_type_size(all->type) * all->width;
    for (size_t row = 0; row < all->rows && status == HR_OK; row += HR_MOST_ROWS_UNCARRIED) {
        status = hr_moments_on_device(stream, (const char *)all->values + row * row_bytes,
                                      all->type, HR_MIN(all->rows - row, HR_MOST_ROWS_UNCARRIED),
                                      all->width, parts, error);
        for (uint32_t i = 0; i < all->width && status == HR_OK; i++)
            hr_moments_merge(&all->moments[i], &parts[i]);
    }
    free(parts);
    return status;
}

hr_status hr_moments_add(const hr_exec *exec, const void *values, hr_type type, size_t rows,
                         uint32_t width, hr_moments *moments, hr_error *error)
{
    accumulation all = {values, type, rows, width, exec->isa, moments, PTHREAD_MUTEX_INITIALIZER};
    if (exec->stream)
        return add_on_device(exec->stream, &all, error);
    if (type == HR_U8 && LANES % width == 0)
        hr_parallel_for(exec->pool, HR_DIVIDE_UP(rows * width, BYTE_BLOCK), accumulate_bytes, &all);
    else
        hr_parallel_for(rows < BLOCK_ROWS / 4 ? NULL : exec->pool,
                        HR_DIVIDE_UP(rows, BLOCK_ROWS) * width, accumulate_block, &all);
    pthread_mutex_destroy(&all.lock);
    return HR_OK;
}
