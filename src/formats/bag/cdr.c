#include "formats/bag/cdr.h"

#include <endian.h>

#include "formats/bag/wire.h"

enum { PREFIX_BYTES = 4, PLAIN = 0, PLAIN_VERSION_2 = 6, LITTLE = 1 };

hr_cdr hr_cdr_over(hr_span message)
{
    hr_cdr cdr = {.cursor = hr_cursor_on(message.data, message.size)};
    uint64_t kind = hr_take_number(&cdr.cursor, 2, true), version = kind & ~(uint64_t)LITTLE;
    hr_take_span(&cdr.cursor, version == PLAIN || version == PLAIN_VERSION_2 ? 2 : UINT64_MAX);
    cdr.size = cdr.cursor.left;
    cdr.widest_alignment = version == PLAIN ? 8 : 4;
    cdr.big_endian = !(kind & LITTLE);
    return cdr;
}

uint64_t hr_cdr_number(hr_cdr *cdr, size_t size)
{
    hr_take_span(&cdr->cursor,
                 (cdr->cursor.left - cdr->size) % HR_MIN(size, cdr->widest_alignment));
    return hr_take_number(&cdr->cursor, size, cdr->big_endian);
}

void hr_cdr_doubles(hr_cdr *cdr, double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = hr_cdr_number(cdr, 8);
        memcpy(&values[i], &bits, 8);
    }
}

hr_span hr_cdr_bytes(hr_cdr *cdr)
{
    return hr_take_span(&cdr->cursor, hr_cdr_number(cdr, 4));
}

hr_span hr_cdr_text(hr_cdr *cdr)
{
    hr_span text = hr_cdr_bytes(cdr);
    text.size = strnlen((const char *)text.data, text.size);
    return text;
}

void hr_cdr_begin(hr_bytes *message)
{
    message->count = 0;
    hr_put(message, (const uint8_t[PREFIX_BYTES]){0, PLAIN | LITTLE}, PREFIX_BYTES);
}

static void align(hr_bytes *message, size_t size)
{
    hr_put_little(message, 0, (PREFIX_BYTES - message->count) % size);
}

void hr_cdr_put_number(hr_bytes *message, uint64_t value, size_t size)
{
    align(message, size);
    hr_put_little(message, value, size);
}

void hr_cdr_put_floats(hr_bytes *message, const float *values, size_t count)
{
    align(message, 4);
    hr_put(message, values, 4 * count);
    uint8_t *end = message->items + message->count;
    for (uint8_t *next = end - 4 * count; next < end; next += 4) {
        uint32_t bits;
        memcpy(&bits, next, 4);
        bits = htole32(bits);
        memcpy(next, &bits, 4);
    }
}

void hr_cdr_put_doubles(hr_bytes *message, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        if (values)
            memcpy(&bits, &values[i], 8);
        hr_cdr_put_number(message, bits, 8);
    }
}

void hr_cdr_put_text(hr_bytes *message, const char *text)
{
    hr_cdr_put_number(message, 0, 4);
    size_t start = message->count;
    hr_put_as_utf8(message, text);
    uint32_t length = htole32((uint32_t)(message->count - start));
    memcpy(message->items + start - 4, &length, 4);
}
