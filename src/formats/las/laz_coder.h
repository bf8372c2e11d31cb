/* LAZ's adaptive arithmetic code: its odds for symbols, and its encoder. For this folder only. */
#pragma once

#include "base/bytes.h"

enum { HR_LAZ_SYMBOL_PRECISION = 15, HR_LAZ_MODELLED_BITS = 8 };

/* Odds are recomputed from the counts at growing intervals. */
typedef struct {
    uint32_t symbols, interval, until_update;
    uint32_t counts[1 << HR_LAZ_MODELLED_BITS], starts[(1 << HR_LAZ_MODELLED_BITS) + 1];
} hr_laz_model;

static inline void hr_laz_update_symbols(hr_laz_model *model, uint32_t next_interval)
{
    uint32_t total = 0, below = 0;
    for (uint32_t i = 0; i < model->symbols; i++)
        total += model->counts[i];
    if (total > 1U << HR_LAZ_SYMBOL_PRECISION) {
        total = 0;
        for (uint32_t i = 0; i < model->symbols; i++)
            total += model->counts[i] = (model->counts[i] + 1) / 2;
    }
    for (uint32_t i = 0; i < model->symbols; i++) {
        model->starts[i] = (0x80000000U / total * below) >> (31 - HR_LAZ_SYMBOL_PRECISION);
        below += model->counts[i];
    }
    model->until_update = model->interval = HR_MIN(next_interval, (model->symbols + 6) * 8);
}

static inline void hr_laz_start_symbols(hr_laz_model *model, uint32_t symbols)
{
    model->symbols = symbols;
    model->starts[symbols] = 1U << HR_LAZ_SYMBOL_PRECISION;
    for (uint32_t i = 0; i < symbols; i++)
        model->counts[i] = 1;
    hr_laz_update_symbols(model, (symbols + 6) / 2);
}

static inline void hr_laz_count_symbol(hr_laz_model *model, uint32_t symbol)
{
    model->counts[symbol]++;
    if (--model->until_update == 0)
        hr_laz_update_symbols(model, model->interval * 5 / 4);
}

/* A digit is a byte of the code, below a carry into the one before. Leaving the carries for the
 * end spares the encoder every branch on the data. */
typedef struct {
    uint16_t *digits;
    size_t count;
    uint64_t base;
    uint32_t range;
} hr_laz_encoder;

/* That one range writes. */
enum { HR_LAZ_MOST_DIGITS = 3 };

static inline hr_laz_encoder hr_laz_start_encoder(uint16_t *digits)
{
    return (hr_laz_encoder){digits, 0, 0, UINT32_MAX};
}

static inline void hr_laz_encode_range(hr_laz_encoder *coder, uint32_t low, uint32_t high)
{
    const uint64_t base = coder->base + low;
    const uint32_t range = high - low;
    const int bytes = (range < 1U << 24) + (range < 1U << 16) + (range < 1U << 8);
    uint16_t *next = coder->digits + coder->count;
    next[0] = (uint16_t)(base >> 24);
    next[1] = (uint8_t)(base >> 16);
    next[2] = (uint8_t)(base >> 8);
    coder->count += (size_t)bytes;
    coder->base = base << 8 * bytes & (UINT32_MAX | (uint64_t)(bytes == 0) << 32);
    coder->range = range << 8 * bytes;
}

static inline void hr_laz_encode_symbol(hr_laz_encoder *coder, hr_laz_model *model, uint32_t symbol)
{
    const uint32_t unit = coder->range >> HR_LAZ_SYMBOL_PRECISION;
    /* The last symbol also takes what rounding left over. */
    const uint32_t rest =
        coder->range & (symbol == model->symbols - 1) * ((1U << HR_LAZ_SYMBOL_PRECISION) - 1);
    hr_laz_encode_range(coder, model->starts[symbol] * unit,
                        model->starts[symbol + 1] * unit + rest);
    hr_laz_count_symbol(model, symbol);
}

/* Adds the code so far to `coded`. The last range must have given a digit. */
static inline void hr_laz_put_digits(const hr_laz_encoder *coder, hr_bytes *coded)
{
    coded->items = hr_grow(coded->items, &coded->capacity, coded->count + coder->count, 1);
    unsigned char *bytes = coded->items + coded->count;
    for (size_t i = coder->count, sum = 0; i > 0; i--, sum >>= 8) {
        sum += coder->digits[i - 1];
        bytes[i - 1] = (unsigned char)sum;
    }
    coded->count += coder->count;
}
