/* LAZ's chunk table, which LASzip's interface does not show. Each entry is the difference from the
 * one before, in an adaptive arithmetic code: first its length in bits, then those bits. */
#include <stdlib.h>

#include "formats/las/laz.h"
#include "formats/las/laz_coder.h"

enum { BIT_PRECISION = 13, LENGTHS = 33 };

typedef struct {
    hr_cursor input;
    uint32_t value, range;
} decoder;

typedef struct {
    uint32_t zeros, total, zero_share, interval, until_update;
} bit_model;

typedef struct {
    hr_laz_model rows_length, size_length, leading_bits[LENGTHS];
    bit_model zero_or_one;
} table_model;

static void shift_in_byte(decoder *coder)
{
    unsigned char byte;
    HR_TAKE(&coder->input, byte);
    coder->value = coder->value << 8 | byte;
}

static void narrow(decoder *coder, uint32_t low, uint32_t high)
{
    coder->value -= low;
    for (coder->range = high - low; coder->range < 1U << 24; coder->range <<= 8)
        shift_in_byte(coder);
}

static uint32_t decode_symbol(decoder *coder, hr_laz_model *model)
{
    uint32_t unit = coder->range >> HR_LAZ_SYMBOL_PRECISION, symbol = 0, last = model->symbols - 1;
    while (symbol < last && model->starts[symbol + 1] * unit <= coder->value)
        symbol++;
    narrow(coder, model->starts[symbol] * unit,
           symbol == last ? coder->range : model->starts[symbol + 1] * unit);
    hr_laz_count_symbol(model, symbol);
    return symbol;
}

static void update_bit(bit_model *model)
{
    if (model->total > 1U << BIT_PRECISION) {
        model->total = (model->total + 1) / 2;
        model->zeros = (model->zeros + 1) / 2;
        model->total += model->zeros == model->total;
    }
    model->zero_share = (0x80000000U / model->total * model->zeros) >> (31 - BIT_PRECISION);
    model->until_update = model->interval = HR_MIN(model->interval * 5 / 4, 64);
}

static void count_bit(bit_model *model, bool bit)
{
    model->zeros += !bit;
    model->total++;
    if (--model->until_update == 0)
        update_bit(model);
}

static uint32_t decode_bit(decoder *coder, bit_model *model)
{
    uint32_t split = model->zero_share * (coder->range >> BIT_PRECISION);
    bool bit = coder->value >= split;
    narrow(coder, bit ? split : 0, bit ? coder->range : split);
    count_bit(model, bit);
    return bit;
}

static uint32_t decode_uniform(decoder *coder, uint32_t bits)
{
    uint32_t unit = coder->range >> bits, value = coder->value / unit;
    narrow(coder, value * unit, value * unit + unit);
    return value;
}

static uint32_t decode_plain_bits(decoder *coder, uint32_t bits)
{
    if (bits < 20)
        return decode_uniform(coder, bits);
    uint32_t low = decode_uniform(coder, 16);
    return decode_uniform(coder, bits - 16) << 16 | low;
}

/* Modulo 2^32. */
static uint32_t decode_difference(decoder *coder, table_model *model, hr_laz_model *lengths)
{
    uint32_t length = decode_symbol(coder, lengths);
    if (length == 0)
        return decode_bit(coder, &model->zero_or_one);
    if (length >= 32)
        return 0x80000000U;
    uint32_t bits = decode_symbol(coder, &model->leading_bits[length]);
    if (length > HR_LAZ_MODELLED_BITS)
        bits = bits << (length - HR_LAZ_MODELLED_BITS) |
               decode_plain_bits(coder, length - HR_LAZ_MODELLED_BITS);
    return bits >= 1U << (length - 1) ? bits + 1 : bits + 1 - (1U << length);
}

static table_model *start_model(void)
{
    table_model *model = HR_NEW(table_model, 1);
    hr_laz_start_symbols(&model->rows_length, LENGTHS);
    hr_laz_start_symbols(&model->size_length, LENGTHS);
    for (uint32_t length = 1; length < LENGTHS; length++)
        hr_laz_start_symbols(&model->leading_bits[length],
                             1U << HR_MIN(length, HR_LAZ_MODELLED_BITS));
    model->zero_or_one = (bit_model){1, 2, 1U << (BIT_PRECISION - 1), 4, 4};
    return model;
}

bool hr_laz_decode_table(const unsigned char *coded, size_t size, bool variable,
                         hr_laz_chunk *chunks, size_t count)
{
    table_model *model = start_model();
    decoder coder = {.input = {coded, size, false}, .range = UINT32_MAX};
    for (int i = 0; i < 4; i++)
        shift_in_byte(&coder);
    uint32_t rows = 0, bytes = 0;
    for (size_t i = 0; i < count && !coder.input.overrun; i++) {
        if (variable)
            rows += decode_difference(&coder, model, &model->rows_length);
        bytes += decode_difference(&coder, model, &model->size_length);
        chunks[i] = (hr_laz_chunk){.size = bytes, .rows = rows};
    }
    free(model);
    return !coder.input.overrun;
}

static void encode_bit(hr_laz_encoder *coder, bit_model *model, bool bit)
{
    uint32_t split = model->zero_share * (coder->range >> BIT_PRECISION);
    hr_laz_encode_range(coder, bit ? split : 0, bit ? coder->range : split);
    count_bit(model, bit);
}

/* Takes the lowest `bits` of the value. */
static void encode_uniform(hr_laz_encoder *coder, uint32_t bits, uint32_t value)
{
    uint32_t unit = coder->range >> bits, low = (value & ((1U << bits) - 1)) * unit;
    hr_laz_encode_range(coder, low, low + unit);
}

static void encode_difference(hr_laz_encoder *coder, table_model *model, hr_laz_model *lengths,
                              int64_t difference)
{
    uint32_t length = 0;
    for (int64_t rest = difference > 0 ? difference - 1 : -difference; rest; rest >>= 1)
        length++;
    hr_laz_encode_symbol(coder, lengths, length);
    if (length == 0) {
        encode_bit(coder, &model->zero_or_one, difference);
        return;
    }
    uint32_t bits = (uint32_t)(difference - 1 + (difference < 0 ? (int64_t)1 << length : 0));
    uint32_t plain = length - HR_MIN(length, HR_LAZ_MODELLED_BITS);
    hr_laz_encode_symbol(coder, &model->leading_bits[length], bits >> plain);
    if (plain >= 20) {
        encode_uniform(coder, 16, bits);
        encode_uniform(coder, plain - 16, bits >> 16);
    } else if (plain > 0) {
        encode_uniform(coder, plain, bits);
    }
}

void hr_laz_encode_table(const hr_laz_chunk *chunks, size_t count, bool variable, hr_bytes *coded)
{
    table_model *model = start_model();
    /* An entry is two differences, of up to four ranges each. */
    hr_laz_encoder coder =
        hr_laz_start_encoder(HR_NEW(uint16_t, 8 * HR_LAZ_MOST_DIGITS * (count + 1)));
    hr_laz_chunk last = {0};
    for (size_t i = 0; i < count; last = chunks[i++]) {
        if (variable)
            encode_difference(&coder, model, &model->rows_length,
                              (int64_t)(chunks[i].rows - last.rows));
        encode_difference(&coder, model, &model->size_length,
                          (int64_t)(chunks[i].size - last.size));
    }
    for (int i = 0; i < 4 && count > 0; i++)
        hr_laz_encode_range(&coder, 0, 1U << 23);
    hr_laz_put_digits(&coder, coded);
    free(coder.digits);
    free(model);
}
